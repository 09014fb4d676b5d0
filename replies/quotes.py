"""The quotes that a reply may be: runs of whole units that keep their meaning out of context.

1. A quote is a run of units in one section. A heading never starts one.
2. A list item follows its lead-in or else its heading, and a table row its header row.
3. A quote does not end on a lead-in, a header row or a question, or inside a short list item.
4. A quote that starts at a list's lead-in, or gives its first two items, goes on as far as the limit allows.
5. A quote of several items ends with a whole one.
"""

from collections.abc import Collection, Iterator

from ..retrieval.outline import Outline
from ..text.units import CODE, HEADER, HEADING, ITEM, ROW

Quote = tuple[int, ...]  # indices of the outline's units

MAX_UNITS = 20
_MAX_PROSE_WORDS = 90
_MAX_LIST_WORDS = 160
# A longer item is a paragraph with a mark, and its sentences can be quoted apart.
_WHOLE_ITEM_WORDS = 45
_LISTED = (ITEM, ROW)


def allowed_quotes(outline: Outline, read: Collection[int]) -> Iterator[Quote]:
    """Every quote that can be made of the units that were `read`, which include their lead-ins.

    A quote is what the decoder chooses, and `completed` is what the reply shows for it.
    """
    for first in sorted(read):
        starts_late = first - 1 in read and _inside_short_item(outline, first)
        if outline.units[first].kind not in (HEADING, HEADER) and not starts_late:
            yield from _quotes_from(outline, first, read)


def completed(outline: Outline, quote: Quote) -> Quote:
    """`quote` with the unread rest of its short items, and the lead-in of any list that it runs into."""
    leads = {lead for unit in quote for lead in outline.leads(unit)}
    body = {whole for unit in quote if unit not in leads for whole in _quoted_together(outline, unit)}
    return tuple(sorted(leads | body))


def list_goes_on(outline: Outline, quote: Quote) -> bool:
    """Whether the quote stops before the items that it leads into, or gives several and more follow."""
    following = quote[-1] + 1
    while outline.follows(following) and outline.units[following].kind == CODE:  # as between two steps
        following += 1
    if not outline.follows(following) or outline.units[following].kind not in _LISTED:
        return False
    return outline.units[following].lead == quote[-1] or _has_several_like(outline, quote, following)


def _quotes_from(outline: Outline, first: int, read: Collection[int]) -> Iterator[Quote]:
    quote = (*outline.leads(first), first)
    while len(quote) <= 2 * MAX_UNITS + 1:
        following = quote[-1] + 1
        can_go_on = following in read and outline.follows(following)
        if not (can_go_on and _inside_short_item(outline, following)):
            last = _quoted_together(outline, quote[-1])[-1]
            if not _needs_more(outline, last):
                can_go_on = can_go_on and _has_room(outline, quote, following)
                in_list = can_go_on and (
                    _is_introduced(outline, following, first) or _drops_items(outline, quote, first)
                )
                cuts_item = _inside_item(outline, last + 1) and _has_several_like(outline, quote, last)
                if not (in_list or cuts_item):
                    yield quote
        if not can_go_on:
            return
        quote += (following,)


def _has_room(outline: Outline, quote: Quote, unit: int) -> bool:
    limit = _MAX_LIST_WORDS if outline.units[unit].kind in _LISTED else _MAX_PROSE_WORDS
    return len(quote) < MAX_UNITS and outline.length([*quote, unit]) <= limit


def _needs_more(outline: Outline, unit: int) -> bool:
    """A lead-in with nothing after it in its section stands alone, as what it led to was a picture."""
    kind, ending = outline.units[unit].kind, outline.text(unit).rstrip("*_")[-1:]
    is_question = ending in ("?", "？")
    if kind == CODE:
        return False
    if is_question and kind != ITEM:
        return True
    if not outline.follows(unit + 1):
        return False
    is_lead = outline.units[unit + 1].lead == unit
    if kind == HEADER or ending in (":", "："):
        return True
    if kind == ITEM:  # An item that holds nothing but a question belongs to a list of questions.
        return is_question and (is_lead or _inside_item(outline, unit + 1))
    return is_lead


def _is_introduced(outline: Outline, unit: int, first: int) -> bool:
    """Whether `unit` belongs to a list whose lead-in the quote has passed through since `first`."""
    return any(first <= lead < unit - 1 for lead in outline.leads(unit))


def _drops_items(outline: Outline, quote: Quote, first: int) -> bool:
    """Whether the quote gives a list's first few items, from `first` on, and stops before the next."""
    entry, following = outline.units[first], quote[-1] + 1
    opens_list = entry.kind == ITEM and (entry.lead == first - 1 or not _is_item(outline, first - 1))
    return opens_list and _is_item(outline, following) and _has_several_like(outline, quote, following)


def _is_item(outline: Outline, unit: int) -> bool:
    return unit >= 0 and outline.units[unit].kind == ITEM


def _has_several_like(outline: Outline, quote: Quote, unit: int) -> bool:
    """Whether the quote has several items or rows of `unit`'s list, or of one that it is nested in."""
    listed = [entry for entry in map(outline.units.__getitem__, quote) if entry.kind in _LISTED]
    return any(
        len({entry.block for entry in listed if entry.lead == lead}) > 1
        for lead in (*outline.leads(unit), outline.units[unit].lead)
    )


def _quoted_together(outline: Outline, unit: int) -> range:
    """The sentences of `unit`'s list item if that is short, and else `unit` alone."""
    start, stop = unit, unit + 1
    while _inside_item(outline, start) and unit - start < MAX_UNITS:
        start -= 1
    while _inside_item(outline, stop) and stop - unit <= MAX_UNITS:
        stop += 1
    is_short = stop - start <= MAX_UNITS and outline.length(range(start, stop)) <= _WHOLE_ITEM_WORDS
    return range(start, stop) if is_short else range(unit, unit + 1)


def _inside_short_item(outline: Outline, unit: int) -> bool:
    return _inside_item(outline, unit) and unit - 1 in _quoted_together(outline, unit)


def _inside_item(outline: Outline, unit: int) -> bool:
    """Whether `unit` goes on with the list item of the unit before it."""
    return (
        outline.follows(unit)
        and outline.units[unit].kind == ITEM
        and outline.units[unit - 1].block == outline.units[unit].block
    )
