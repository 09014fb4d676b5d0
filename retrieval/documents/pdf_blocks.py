"""A PDF's lines to paragraphs, list items, code blocks and tables, which may run over columns and pages."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ...text.lines import CALLOUT
from .pdf_lines import LIST_MARK, SECTION_NUMBER, Line, unwrapped

PARAGRAPH, HEADING, ITEM, CODE, TABLE, NOTE = "paragraph", "heading", "item", "code", "table", "note"
ENDS_SENTENCE = re.compile(r"[.!?:。！？][\"'’”)\]]*$")
# A step down of this many usual steps starts a paragraph, as does type this many times larger or smaller.
_PARAGRAPH_STEP = 1.17
OTHER_SIZE = 1.12
_MAX_TERM_LENGTH = 30


class Column(NamedTuple):
    page: int
    lines: list[Line]
    notes: list[Line]
    left: float
    right: float


class Placed(NamedTuple):
    line: Line
    column: Column

    @property
    def indent(self) -> float:
        return self.line.left - self.column.left


@dataclass
class Block:
    """`level` is a heading's level, or the number of list items that the block stands in."""

    kind: str
    lines: list[Placed] = field(default_factory=list)
    level: int = 0

    @property
    def first(self) -> Line:
        return self.lines[0].line

    @property
    def page(self) -> int:
        return self.lines[0].column.page

    @cached_property
    def text(self) -> str:
        return unwrapped(placed.line.text for placed in self.lines)


def blocks_of(columns: list[Column], is_typewritten: bool) -> list[Block]:
    """The blocks of the body. In a typewritten document a monospaced font does not mean code."""
    steps = _usual_steps(columns)
    blocks: list[Block] = []
    for column in columns:
        for line, right in zip(column.lines, _right_margins(column, steps), strict=True):
            placed = Placed(line, column._replace(right=right))
            is_code = line.monospaced and not is_typewritten
            if line.rows:
                blocks.append(Block(TABLE, [placed]))
            elif not (blocks and _extended(blocks[-1], placed, is_code, steps)):
                blocks.append(Block(CODE if is_code else ITEM if list_mark(line) else PARAGRAPH, [placed]))
    return blocks


def _extended(block: Block, placed: Placed, is_code: bool, steps: dict[float, float]) -> bool:
    """Adds the line to the block if it belongs there."""
    at = _break(block.lines[-1], placed, steps)
    if _is_callout(block, is_code, at):
        at.above.text = at.above.text.rstrip(":") + ":"
    elif not _continues(block, placed, is_code, at):
        if not _defines(block, placed, is_code, at):
            return False
        block.kind = PARAGRAPH
    block.lines.append(placed)
    return True


def list_mark(line: Line) -> str:
    """The mark that the line opens with, as Markdown has it, or nothing."""
    if len(line.words) < 2:
        return ""
    mark, word = line.words[:2]
    if mark.text == "o" and mark.font.monospaced and not word.font.monospaced:
        return "-"
    is_apart = word.left - mark.right > 0.1 * line.size or (word.spaced and len(mark.text) > 2)
    if not (is_apart and (match := LIST_MARK.fullmatch(mark.text))):
        return ""
    return "-" if match["bullet"] else mark.text


def _usual_steps(columns: list[Column]) -> dict[float, float]:
    """For each type size, the step from a line to the next within a sentence."""
    counts: dict[float, Counter[float]] = defaultdict(Counter)
    for column in columns:
        for above, below in pairwise(column.lines):
            step = below.baseline - above.baseline
            runs_on = below.text[:1].islower() and len(above.text) > 25 and not above.monospaced
            if runs_on and above.size == below.size and 0.9 < step / below.size < 2.6:
                counts[below.size][round(step, 1)] += 1
    return {size: min(steps, key=lambda step: (-steps[step], step)) for size, steps in counts.items()}


def _is_next_line(above: Line, below: Line, steps: dict[float, float]) -> bool:
    size = max(above.size, below.size)
    return below.baseline - above.baseline < _PARAGRAPH_STEP * steps.get(size, 1.22 * size)


def _right_margins(column: Column, steps: dict[float, float]) -> list[float]:
    """The column's margin for each line, or that of the narrower paragraph that it is in."""
    runs: list[list[Line]] = []
    for line in column.lines:
        if runs and _is_next_line(runs[-1][-1], line, steps):
            runs[-1].append(line)
        else:
            runs.append([line])
    margins = []
    for run in runs:
        right = max(line.right for line in run)
        runs_on = sum(line.text[:1].islower() and not line.monospaced for line in run[1:])
        is_narrow = runs_on > max(1, 0.4 * len(run)) and right - run[0].left > 18 * run[0].size
        margins += [min(right, column.right) if is_narrow else column.right] * len(run)
    return margins


def _is_full(above: Placed, below: Line) -> bool:
    """Whether the next line's first word would not have fitted."""
    end = next((index for index, word in enumerate(below.words) if index and word.spaced), len(below.words))
    width = below.words[end - 1].right - below.left
    is_hyphenated = re.search(r"[^\W\d][-‐\xad]$", above.line.text[-2:]) and not above.line.monospaced
    return bool(is_hyphenated) or above.line.right + width + 1.2 * below.size > above.column.right


class _Break(NamedTuple):
    """What the layout shows between a block's last line and the next line."""

    above: Line
    below: Line
    same_column: bool
    is_next: bool  # the step down is no longer than within a paragraph
    is_full: bool  # the line above had no room for another word
    is_open: bool  # and it ends no sentence
    shift: float  # how far the line below is indented against it, in ems

    @property
    def step(self) -> float:
        return (self.below.baseline - self.above.baseline) / self.below.size

    @property
    def runs_on(self) -> bool:
        return self.is_open and self.below.text[:1].islower()


def _break(last: Placed, placed: Placed, steps: dict[float, float]) -> _Break:
    above, below = last.line, placed.line
    same_column = last.column.lines is placed.column.lines
    return _Break(
        above,
        below,
        same_column,
        is_next=same_column and _is_next_line(above, below, steps),
        is_full=_is_full(last, below),
        is_open=not ENDS_SENTENCE.search(above.text[-8:]),
        shift=(placed.indent - last.indent) / below.size,
    )


def _continues(block: Block, placed: Placed, is_code: bool, at: _Break) -> bool:
    above, line = at.above, at.below
    if block.kind == TABLE or line.spans[0].starts_note:
        return False
    if block.kind == CODE:
        return _continues_code(block, placed, is_code, at)
    if any(span.is_field for span in above.spans + line.spans) or _is_set_off(at, is_code):
        return False
    if list_mark(line):
        return _is_wrapped_mark(block, placed, at)
    if is_code:
        return at.is_next and at.is_full and at.is_open and (abs(at.shift) < 0.2 or len(block.lines) == 1)
    # A sentence that goes on in lower case after a line of some length was wrapped, wherever the margin is.
    is_wrapped = at.is_full or (at.runs_on and len(above.text) > 30)
    if not at.same_column:
        is_term = len(line.spans) > 1 or (line.words[0].font.monospaced and at.shift < -3)
        return at.is_open and is_wrapped and not is_term and (abs(at.shift) < 3 or at.runs_on)
    both_bold = line.bold and above.bold
    if both_bold and not at.is_full and SECTION_NUMBER.fullmatch(line.words[0].text):
        return False
    is_centred = abs(line.left + line.right - above.left - above.right) < line.size and abs(at.shift) > 1
    if abs(at.shift) > 0.5 and not is_centred:
        return _continues_at_other_indent(block, at)
    if len(line.spans) > 1 and len(above.spans) > 1 and abs(line.spans[1].left - above.spans[1].left) < 1:
        return False
    # Headings are wrapped well before the margin.
    is_long = above.right - above.left > 0.6 * (block.lines[-1].column.right - above.left)
    return is_wrapped or (at.runs_on and is_centred) or (both_bold and is_long and at.is_open)


def _continues_code(block: Block, placed: Placed, is_code: bool, at: _Break) -> bool:
    line = at.below
    has_remark = at.is_next and line.words[0].font.monospaced and len(line.spans) > 1 and len(block.lines) > 1
    is_near = at.is_next or (
        (at.step < 2.9 or not at.same_column) and placed.indent > block.lines[0].indent - 15
    )
    return is_near and (is_code or has_remark)


def _is_set_off(at: _Break, is_code: bool) -> bool:
    """Whether the line differs in size or weight, or has space above it."""
    above, line = at.above, at.below
    is_wrapped = at.is_full and at.is_open
    if max(above.size, line.size) > OTHER_SIZE * min(above.size, line.size):
        # Code within a sentence is often smaller.
        return not (at.is_next and is_wrapped and (is_code or above.monospaced))
    if at.same_column and not at.is_next:
        # A tall symbol pushes its line down.
        is_plain = not (is_code or list_mark(line)) and len(line.spans) == 1 and abs(at.shift) < 0.1
        return not (is_wrapped and at.runs_on and is_plain and at.step < 2)
    return above.bold != line.bold and not (
        at.is_full and (at.runs_on or (at.is_next and len(above.text) > 50))
    )


def _is_wrapped_mark(block: Block, placed: Placed, at: _Break) -> bool:
    """Whether what looks like a list's mark is a number or a dash that fell at the start of a line."""
    line, mark = at.below, at.below.words[0].text
    hangs = placed.indent > block.lines[0].indent + 0.5 * line.size
    if not (at.is_full and at.is_open and (hangs if block.kind == ITEM else abs(at.shift) < 0.2)):
        return False
    if list_mark(line) == "-" or mark.strip("().") in ("1", "a", "A", "i", "I"):
        return at.is_next and (mark in "-–—−*" or mark[-1] in ".)") and not _is_tabbed(line)
    return at.is_next or not _is_tabbed(line)


def _continues_at_other_indent(block: Block, at: _Break) -> bool:
    """Only a paragraph's first line is indented, or hangs out."""
    line = at.below
    hangs = any(abs(word.left - line.left) < 1 for word in at.above.words[1:])
    if len(line.spans) > 1 and at.shift < 0:
        return False
    if len(block.lines) > 1:
        goes_on = at.is_open and (at.shift > 0 or at.runs_on) and not line.words[0].font.monospaced
        return at.is_full and (hangs or goes_on)
    if at.shift < 0 and not at.is_open:
        # A paragraph's last line may be as short as a term, but it ends with a stop.
        is_label = line.text[:1].isupper() and not line.text.endswith((".", ","))
        is_short = len(line.text) <= _MAX_TERM_LENGTH and (at.shift < -2.6 or is_label)
        is_next_term = is_short or (line.words[0].font.bold and not at.above.bold)
        return at.is_full and block.kind != ITEM and not is_next_term
    return (at.is_full or at.runs_on) and (at.is_open or hangs or block.kind == ITEM)


def _is_callout(block: Block, is_code: bool, at: _Break) -> bool:
    is_label = block.kind == PARAGRAPH and len(block.lines) == 1 and bool(CALLOUT.fullmatch(at.above.text))
    is_near = at.same_column and at.step < 2 and at.above.size < 1.05 * at.below.size
    return is_label and is_near and not (is_code or list_mark(at.below))


def _is_tabbed(line: Line) -> bool:
    return line.words[1].left - line.words[0].right > 0.48 * line.size


def _defines(block: Block, placed: Placed, is_code: bool, at: _Break) -> bool:
    """Whether the line explains the term above it, such as a command's option, and so belongs with it."""
    term, line = at.above, at.below
    is_open = at.is_open or (term.text.endswith(":") and len(term.text) <= _MAX_TERM_LENGTH)
    if is_code or list_mark(line) or len(block.lines) > 3 or not (is_open and at.is_next and at.step > 0.5):
        return False
    is_indented = placed.indent > block.lines[0].indent + line.size
    if block.kind == CODE:
        # The last of several terms may share its line with the explanation.
        return is_indented or (line.words[0].font.monospaced and abs(line.left - term.left) < 1)
    is_title = term.size > 1.05 * line.size or (term.bold and re.match(r"[\d. ]*[A-Z]", term.text))
    return block.kind == PARAGRAPH and is_indented and (block.first.words[0].font.monospaced or not is_title)


def nest_lists(blocks: list[Block]) -> None:
    """Sets the level of each item, and of each block that is indented under one."""
    marks: list[float] = []
    for block in blocks:
        if block.kind == HEADING:
            marks = []
            continue
        first = block.lines[0]
        indent = first.indent if block.kind == ITEM else min(placed.indent for placed in block.lines)
        while marks and indent < marks[-1] + 0.75 * first.line.size:
            marks.pop()
        block.level = len(marks)
        if block.kind == ITEM:
            marks.append(indent)


def with_notes(blocks: list[Block], columns: list[Column]) -> list[Block]:
    """Puts each page's footnotes as late on that page as they part no sentence, list or table."""
    notes: dict[int, list[Block]] = defaultdict(list)
    for column in columns:
        for line in column.notes:
            if line.spans[0].starts_note or not notes[column.page]:
                notes[column.page].append(Block(NOTE))
            notes[column.page][-1].lines.append(Placed(line, column))
    places: dict[int, int] = {}
    for index, block in enumerate(blocks, start=1):
        page = block.lines[-1].column.page
        following = blocks[index] if index < len(blocks) else None
        leads_on = following and (
            following.kind in (ITEM, CODE, TABLE) or (following.level and following.kind != HEADING)
        )
        if block.kind != HEADING and not leads_on:
            places[page] = index
    result: list[Block] = []
    waiting = sorted(notes, reverse=True)
    free = set(places.values())
    for index, block in enumerate(blocks, start=1):
        result.append(block)
        while index in free and waiting and waiting[-1] <= block.lines[-1].column.page:
            result += notes[waiting.pop()]
    return result + [note for page in reversed(waiting) for note in notes[page]]
