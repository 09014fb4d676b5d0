"""The quotes that a reply may be: runs of whole units that keep their meaning out of context.

1. A quote is a run of units in one section. A heading never starts one.
2. A list item follows its lead-in or else its heading, and a table row its header row.
3. A quote does not end on a lead-in, a header row or a question, or inside a short list item.
4. A quote that takes a list's lead-in for its own sake takes the whole list, as far as the limit allows.
"""

from collections.abc import Collection, Iterator

from ..retrieval.outline import Outline
from ..text.units import HEADER, HEADING, ITEM, ROW

Quote = tuple[int, ...]  # indices of the outline's units

MAX_UNITS = 20
_MAX_PROSE_WORDS = 90
_MAX_LIST_WORDS = 160
# A longer item is a paragraph with a mark, and its sentences can be quoted apart.
_WHOLE_ITEM_WORDS = 45


def allowed_quotes(outline: Outline, read: Collection[int]) -> Iterator[Quote]:
    """Every quote that can be made of the units that were `read`, which include their lead-ins."""
    for first in sorted(read):
        if outline.units[first].kind not in (HEADING, HEADER) and not _inside_short_item(outline, first):
            yield from _quotes_from(outline, first, read)


def list_goes_on(outline: Outline, quote: Quote) -> bool:
    """Whether the quote gives several items of a list or rows of a table, and more follow."""
    following = quote[-1] + 1
    if not outline.follows(following) or outline.units[following].kind not in (ITEM, ROW):
        return False
    entry = outline.units[following]
    same_list = {outline.units[unit].block for unit in quote if outline.units[unit].lead == entry.lead}
    return entry.lead == quote[-1] or len(same_list) > 1


def _quotes_from(outline: Outline, first: int, read: Collection[int]) -> Iterator[Quote]:
    quote = (*outline.leads(first), first)
    while True:
        following = quote[-1] + 1
        can_go_on = following in read and outline.follows(following)
        in_list = can_go_on and _is_introduced(outline, following, first)
        limit = (
            _MAX_LIST_WORDS
            if can_go_on and outline.units[following].kind in (ITEM, ROW)
            else _MAX_PROSE_WORDS
        )
        is_lead_in = _needs_more(outline, quote[-1])
        if can_go_on and not is_lead_in and not _inside_short_item(outline, following):
            can_go_on = len(quote) < MAX_UNITS and outline.length([*quote, following]) <= limit
        if not (is_lead_in or _inside_short_item(outline, following) or (in_list and can_go_on)):
            yield quote
        if not can_go_on or len(quote) > 2 * MAX_UNITS:
            return
        quote += (following,)


def _needs_more(outline: Outline, unit: int) -> bool:
    """A lead-in with nothing after it in its section stands alone, as what it led to was a picture."""
    text = outline.text(unit)
    if outline.units[unit].kind == HEADER or (text.endswith("?") and outline.units[unit].kind != ITEM):
        return outline.follows(unit + 1) or text.endswith("?")
    if not outline.follows(unit + 1):
        return False
    return text.endswith(":") or (outline.units[unit + 1].lead == unit and _is_unfinished(outline, unit))


def _is_unfinished(outline: Outline, unit: int) -> bool:
    return outline.units[unit].kind != ITEM and outline.text(unit)[-1] not in ".!"


def _is_introduced(outline: Outline, unit: int, first: int) -> bool:
    """Whether `unit` belongs to a list whose lead-in the quote has passed through since `first`."""
    return any(first <= lead < unit - 1 for lead in outline.leads(unit))


def _inside_short_item(outline: Outline, unit: int) -> bool:
    """Whether `unit` goes on with a list item that is quoted only whole."""
    if not outline.follows(unit) or outline.units[unit].kind != ITEM:
        return False
    block = outline.units[unit].block
    if outline.units[unit - 1].block != block:
        return False
    part, nearby = outline.units[unit].part, outline.units[max(0, unit - MAX_UNITS) : unit + MAX_UNITS]
    return (
        sum(entry.length for entry in nearby if (entry.part, entry.block) == (part, block))
        <= _WHOLE_ITEM_WORDS
    )
