"""A quote as text, in spans that say where each piece stands in the document."""

import re
from itertools import groupby

from ..retrieval.outline import Outline
from ..text.units import CODE, HEADER, ITEM, SENTENCE
from ..text.words import single_spaced
from .quotes import Quote, completed, list_goes_on
from .spans import DOCUMENT, GENERATED, Span

ELLIPSIS = "…"
_CELL_EDGE = re.compile(r"(?<!\\)\|")


def quote_spans(outline: Outline, quote: Quote) -> list[Span]:
    """One line for each paragraph, item or row. It adds only layout, and "…" where more follows."""
    spans: list[Span] = []
    quote, joint = completed(outline, quote), ""
    for _, group in groupby(enumerate(quote), lambda pair: (pair[1] - pair[0], outline.units[pair[1]].block)):
        units = [unit for _, unit in group]
        entry, end = outline.units[units[0]], outline.units[units[-1]].end
        text = outline.document.parts[entry.part][entry.start : end]
        if spans and entry.kind == ITEM:
            joint += "  " * sum(outline.units[lead].kind == ITEM for lead in outline.leads(units[0]))
        joint += f"{ELLIPSIS} " * entry.cut_before
        spans += [{"text": joint, "source": GENERATED}] * bool(joint)
        index = {"index": entry.part} if outline.document.has_parts else {}
        shown = "\n".join(map(_with_indent, text.split("\n"))) if entry.kind == CODE else single_spaced(text)
        spans.append({"text": shown, "source": DOCUMENT, **index, "start": entry.start, "end": end})
        joint = "\n"
        if entry.kind == HEADER:
            joint = "\n|" + "---|" * max(1, len(_CELL_EDGE.findall(text)) - 1) + "\n"
    last = outline.units[quote[-1]]
    if last.cut_after or list_goes_on(outline, quote):
        spans.append({"text": (" " if last.kind == SENTENCE else "\n") + ELLIPSIS, "source": GENERATED})
    return spans


def _with_indent(line: str) -> str:
    return " " * (len(line.expandtabs(4)) - len(line.lstrip().expandtabs(4))) + single_spaced(line.lstrip())
