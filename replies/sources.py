"""Where a reply's quotes stand: file, section and page."""

from collections.abc import Iterable
from typing import Any

from ..retrieval.outline import Outline
from ..text.units import HEADING
from .spans import DOCUMENT, Span


def sources_of(spans: Iterable[Span], outline: Outline) -> list[dict[str, Any]]:
    """One for each stretch of the document that was copied. Spans with only a line break between are one."""
    sources: list[dict[str, Any]] = []
    last_part = None
    for span in (span for span in spans if span["source"] == DOCUMENT):
        part, start, end = span.get("index", 0), span["start"], span["end"]
        if (
            part == last_part
            and sources[-1]["end"] <= start
            and _is_blank(outline, part, sources[-1]["end"], start)
        ):
            sources[-1]["end"] = end
            continue
        units, last_part = outline.overlapping(part, start, end), part
        entry = outline.units[units[0]]
        own_heading = [outline.text(units[0])] * (entry.kind == HEADING)
        place = {
            "name": outline.document.name(part),
            "section": [*entry.headings, *own_heading],
            "page": entry.page,
        }
        sources.append(place | {"start": start, "end": end})
    return sources


def _is_blank(outline: Outline, part: int, start: int, end: int) -> bool:
    """Whether no word stands there. A table's rule and a code fence are none."""
    return not any(map(str.isalnum, outline.document.parts[part][start:end]))
