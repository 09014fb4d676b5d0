"""The one splitter: a text's headings, sentences, list items, table rows and code, each in its context."""

import re
from bisect import bisect_right
from typing import NamedTuple

from .blocks import CODE, HEADER, HEADING, ITEM, PARAGRAPH, ROW, Block, split_blocks
from .boundaries import sentence_spans
from .headings import find_headings
from .lines import is_finished

__all__ = ["CODE", "HEADER", "HEADING", "ITEM", "ROW", "SENTENCE", "Unit", "split_units"]

SENTENCE = "sentence"

# With one of these words, a sentence leads into a list even if it ends in a full stop.
_POINTS_AHEAD = re.compile(r"\b(?:follow(?:ing|s)|below|these|steps|here (?:is|are)|here['’]s|list)\b", re.I)


class Unit(NamedTuple):
    """`text[start:end]`, which has no space at either end.

    A heading is without its `#` marks and code without its fences. An item's first sentence has its list
    mark, and a row has its pipes.
    """

    start: int
    end: int
    kind: str  # HEADING, SENTENCE, ITEM (any sentence of a list item), HEADER (of a table), ROW or CODE
    headings: tuple[str, ...]  # those above it, outermost first
    page: int | None  # where it starts, from 1; None if the text has no form feed
    block: int  # shared by the sentences of one paragraph or item
    lead: int | None  # the index of the unit that must stand before it in a quote


def split_units(text: str) -> list[Unit]:
    """The units of light Markdown, raw Markdown or plain text, in order.

    The `lead` of a unit is:

    - for an ITEM, its parent item's last sentence, or else the list's lead-in, or else the nearest heading;
    - for a ROW, the table's HEADER;
    - for a HEADER or CODE, the sentence before it, if that ends with a colon.
    """
    blocks = split_blocks(text)
    find_headings(text, blocks)
    splitter = _Splitter(text)
    for block in blocks:
        splitter.add(block)
    return splitter.units


class _OpenItem(NamedTuple):
    indent: int
    block: int
    lead: int | None
    last_sentence: int


class _Splitter:
    def __init__(self, text: str) -> None:
        self.text = text
        self.units: list[Unit] = []
        self.page_breaks = [match.start() for match in re.finditer("\f", text)]
        self.block_count = 0
        self.levels: list[float] = []
        self.headings: tuple[str, ...] = ()
        self.last_heading: int | None = None
        self.header: int | None = None
        self.items: list[_OpenItem] = []  # outermost first
        self.list_lead: int | None = None
        self.next_number = ""  # the mark that would carry the last list on after an interruption

    def add(self, block: Block) -> None:
        was_in_list = bool(self.items)
        while self.items and (block.kind == HEADING or block.indent <= self.items[-1].indent):
            self.items.pop()
        if block.kind != ROW or block.after_gap:
            self.header = None
        if block.kind == HEADING:
            self._add_heading(block)
        elif block.kind == ITEM:
            self._add_item(block, was_in_list)
        elif block.kind == PARAGRAPH and self.items:
            item = self.items[-1]
            self._add_sentences(block, ITEM, item.block, item.lead)
            self.items[-1] = item._replace(last_sentence=len(self.units) - 1)
        elif block.kind == PARAGRAPH:
            self._add_sentences(block, SENTENCE, self._new_block(), None)
        else:
            lead = self.header if block.kind == ROW else self._introduction()
            self._add_unit(block.start, block.end, block.kind, self._new_block(), lead)
            if block.kind == HEADER:
                self.header = len(self.units) - 1

    def _add_heading(self, block: Block) -> None:
        while self.levels and self.levels[-1] >= block.level:
            self.levels.pop()
        self.headings = self.headings[: len(self.levels)]
        self.last_heading, self.next_number = len(self.units), ""
        self._add_unit(block.start, block.end, HEADING, self._new_block(), None)
        self.levels.append(block.level)
        self.headings += (" ".join(self.text[block.start : block.end].split()),)

    def _add_item(self, block: Block, was_in_list: bool) -> None:
        if not self.items:
            number = block.mark.strip().strip("().")
            if not was_in_list and number != self.next_number:
                self.list_lead = self._lead_in()
            self.next_number = str(int(number) + 1) if number.isdecimal() else ""
        lead = self.items[-1].last_sentence if self.items else self.list_lead
        number_of_block = self._new_block()
        self._add_sentences(block, ITEM, number_of_block, lead)
        self.items.append(_OpenItem(block.indent, number_of_block, lead, len(self.units) - 1))

    def _add_sentences(self, block: Block, kind: str, number: int, lead: int | None) -> None:
        body = block.start + len(block.mark)
        for start, end in sentence_spans(self.text, body, block.end):
            self._add_unit(block.start if start == body else start, end, kind, number, lead)

    def _add_unit(self, start: int, end: int, kind: str, block: int, lead: int | None) -> None:
        page = bisect_right(self.page_breaks, start) + 1 if self.page_breaks else None
        self.units.append(Unit(start, end, kind, self.headings, page, block, lead))

    def _new_block(self) -> int:
        self.block_count += 1
        return self.block_count - 1

    def _last_sentence(self) -> str:
        """The last unit's text if it is a sentence, without closing emphasis marks."""
        if not self.units or self.units[-1].kind not in (SENTENCE, ITEM):
            return ""
        return self.text[self.units[-1].start : self.units[-1].end].rstrip("*_")

    def _introduction(self) -> int | None:
        return len(self.units) - 1 if self._last_sentence().endswith((":", "：")) else None

    def _lead_in(self) -> int | None:
        sentence = self._last_sentence()
        if sentence and (sentence[-1] in ":?" or not is_finished(sentence) or _POINTS_AHEAD.search(sentence)):
            return len(self.units) - 1
        return self.last_heading
