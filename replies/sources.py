"""Where a reply's quotes stand: file, section and page."""

from collections.abc import Iterable
from typing import Any

from ..retrieval.outline import Outline
from ..text.units import HEADING
from .spans import DOCUMENT, Span


def sources_of(spans: Iterable[Span], outline: Outline) -> list[dict[str, Any]]:
    """One for each stretch of the document that was copied. Spans with only layout between them are one."""
    sources: list[dict[str, Any]] = []
    last_part = None
    for span in (span for span in spans if span["source"] == DOCUMENT):
        part, start, end = span.get("index", 0), span["start"], span["end"]
        if part == last_part and _is_layout(outline, part, sources[-1]["end"], start):
            sources[-1]["end"] = end
        else:
            sources.append(_place(outline, part, start) | {"start": start, "end": end})
        last_part = part
    return sources


def _place(outline: Outline, part: int, start: int) -> dict[str, Any]:
    """A model that writes word by word can also copy marks that belong to no unit, such as a heading's."""
    text, section = outline.document.parts[part], []
    if (unit := outline.nearest(part, start)) is not None:
        entry = outline.units[unit]
        section = [*entry.headings, *[" ".join(outline.text(unit).split())] * (entry.kind == HEADING)]
    page = text.count("\f", 0, start) + 1 if "\f" in text else None
    return {"name": outline.document.name(part), "section": section, "page": page}


def _is_layout(outline: Outline, part: int, start: int, end: int) -> bool:
    """Whether neither a word nor a whole unit stands there. A table's rule and a code fence are layout."""
    if start > end or any(map(str.isalnum, outline.document.parts[part][start:end])):
        return False
    entries = map(outline.units.__getitem__, outline.overlapping(part, start, end))
    return not any(start <= entry.start and entry.end <= end for entry in entries)
