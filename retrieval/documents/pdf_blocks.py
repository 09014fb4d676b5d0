"""A PDF's lines to paragraphs, list items, code blocks and tables, which may run over columns and pages."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from .pdf_lines import LIST_MARK, SECTION_NUMBER, Line, unwrapped

PARAGRAPH, HEADING, ITEM, CODE, TABLE, NOTE = "paragraph", "heading", "item", "code", "table", "note"
ENDS_SENTENCE = re.compile(r"[.!?:。！？][\"'’”)\]]*$")
# Such a label heads one paragraph, and not the rest of the section.
_CALLOUT = re.compile(r"(?:note|tip|hint|warning|caution|important):?", re.IGNORECASE)
# A step down of this many usual steps starts a paragraph, as does type this many times larger or smaller.
_PARAGRAPH_STEP = 1.17
OTHER_SIZE = 1.12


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
            elif blocks and _continues(blocks[-1], placed, is_code, steps):
                blocks[-1].lines.append(placed)
            elif blocks and _defines(blocks[-1], placed, is_code, steps):
                blocks[-1].kind = PARAGRAPH
                blocks[-1].lines.append(placed)
            else:
                blocks.append(Block(CODE if is_code else ITEM if list_mark(line) else PARAGRAPH, [placed]))
    return blocks


def list_mark(line: Line) -> str:
    """The mark that the line opens with, as Markdown has it, or nothing."""
    if len(line.words) < 2:
        return ""
    mark, word = line.words[:2]
    if mark.text == "o" and mark.font.monospaced and not word.font.monospaced:
        return "-"
    if not (match := LIST_MARK.fullmatch(mark.text)) or word.left - mark.right < 0.1 * line.size:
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
    return above.line.right + width + 1.2 * below.size > above.column.right


def _continues(block: Block, placed: Placed, is_code: bool, steps: dict[float, float]) -> bool:
    last, line = block.lines[-1], placed.line
    above = last.line
    same_column = last.column.lines is placed.column.lines
    is_next = same_column and _is_next_line(above, line, steps)
    if block.kind == TABLE or line.spans[0].starts_note:
        return False
    if block.kind == CODE:
        is_near = not same_column or line.baseline - above.baseline < 2.9 * line.size
        is_comment = (
            is_next and line.words[0].font.monospaced and len(line.spans) > 1 and len(block.lines) > 1
        )
        return is_near and (is_code or is_comment) and (is_next or placed.indent > block.lines[0].indent - 15)
    if line.spans[0].is_field and len(line.spans) == 1 and line.words[0].text not in "☒☐":
        return same_column and line.baseline - above.baseline < 3 * line.size
    if len(block.lines) == 1 and _CALLOUT.fullmatch(above.text) and not (is_code or list_mark(line)):
        is_label = (
            same_column and line.baseline - above.baseline < 2 * line.size and above.size < 1.05 * line.size
        )
        if is_label:
            above.text = above.text.rstrip(":") + ":"
            return True
    is_open = not ENDS_SENTENCE.search(above.text)
    is_full = _is_full(last, line)
    ratio = max(above.size, line.size) / min(above.size, line.size)
    if ratio > OTHER_SIZE and not (is_next and is_open and is_full and (is_code or above.monospaced)):
        return False
    runs_on = is_open and line.text[:1].islower()
    # A tall symbol pushes its line down.
    is_pushed = runs_on and is_full and not is_code and line.baseline - above.baseline < 2 * line.size
    is_pushed = is_pushed and abs(line.left - above.left) < 1 and len(line.spans) == 1 and not list_mark(line)
    if (same_column and not (is_next or is_pushed)) or any(
        span.is_field for span in above.spans + line.spans
    ):
        return False
    if above.bold != line.bold and not (is_full and (runs_on or (is_next and len(above.text) > 50))):
        return False
    shift = (line.left - above.left if same_column else placed.indent - last.indent) / line.size
    if list_mark(line):
        # A number or a dash can fall at the start of a wrapped line.
        hangs = block.kind == ITEM and placed.indent > block.lines[0].indent + 0.5 * line.size
        is_wrapped = is_full and is_open and (hangs or (block.kind != ITEM and abs(shift) < 0.2))
        mark = line.words[0].text
        if list_mark(line) == "-" or mark.strip("().") in ("1", "a", "A", "i", "I"):
            return is_wrapped and is_next and (mark in "-–—−*" or mark[-1] in ".)") and not _is_tabbed(line)
        return is_wrapped and (is_next or not (same_column or _is_tabbed(line)))
    if is_code:
        return is_next and is_full and is_open and (abs(shift) < 0.2 or len(block.lines) == 1)
    if not same_column:
        return is_open and (is_full or (runs_on and len(above.text) > 30)) and (abs(shift) < 3 or runs_on)
    if line.bold and above.bold and SECTION_NUMBER.fullmatch(line.words[0].text):
        return False
    is_centred = (
        abs(line.left + line.right - above.left - above.right) < line.size < abs(line.left - above.left)
    )
    if abs(shift) > 0.5 and not is_centred:
        hangs = any(abs(word.left - line.left) < 1 for word in above.words[1:])
        if len(line.spans) > 1 and shift < 0:
            return False
        if len(block.lines) > 1:
            return (
                is_full
                and is_open
                and (shift > 0 or runs_on)
                and not line.words[0].font.monospaced
                or hangs
                and is_full
            )
        if shift < 0 and not is_open:
            # Only a first line is indented, unless this is the next term after a one-line explanation.
            return (
                is_full
                and block.kind != ITEM
                and (shift > -2.6 or not line.words[0].font.bold and len(line.text) > 25)
            )
        return (is_full or runs_on) and (is_open or hangs or block.kind == ITEM)
    if len(line.spans) > 1 and len(above.spans) > 1 and abs(line.spans[1].left - above.spans[1].left) < 1:
        return False
    is_large = line.bold and above.bold and above.right - above.left > 0.6 * (last.column.right - above.left)
    return is_full or (runs_on and (len(above.text) > 30 or is_centred)) or (is_large and is_open)


def _is_tabbed(line: Line) -> bool:
    return line.words[1].left - line.words[0].right > 0.48 * line.size


def _defines(block: Block, placed: Placed, is_code: bool, steps: dict[float, float]) -> bool:
    """Whether the line explains the term above it, such as a command's option, and so belongs with it."""
    last, line = block.lines[-1], placed.line
    term = last.line
    if is_code or list_mark(line) or len(block.lines) > 3 or last.column.lines is not placed.column.lines:
        return False
    if ENDS_SENTENCE.search(term.text) or not _is_next_line(term, line, steps):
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
    """Puts each page's footnotes at the last place on that page where they part no sentence, list or table."""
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
            following.kind in (ITEM, CODE, TABLE) or following.level and following.kind != HEADING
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
