"""The paragraphs, items, rows and code blocks of Markdown or plain text, and its marked headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from .columns import aligned_rows, cells, grid_rows, is_tabbed, looks_like_header, meaning_column
from .lines import ANSWER_LABEL, QUESTION_LABEL, RULE, Line, is_finished, split_lines, unwrap

HEADING, PARAGRAPH, ITEM, HEADER, ROW, CODE = "heading", "paragraph", "item", "header", "row", "code"

_FRONT_MATTER = re.compile(r"\ufeff?---\r?\n[\w-]+:.*\n(?:(?:[\w-]+:|[ \t#-]).*\n){0,100}?---[ \r]*(?:\n|\Z)")
_HASHES = re.compile(r"(#{1,6})(?:\s+|$)")
_FENCE = re.compile(r"(`{3,}+)[^`]*|(~{3,}+) ?\w*")
_TABLE_RULE = re.compile(r"(?=.*[|+])(?=.*[-=])[-=+|: ]++")
OPTION = re.compile(r"--?[A-Za-z]")
_EXAMPLE_CAPTION = re.compile(r"(?:Example|Listing)\s\d")
_CODE_SIGN = re.compile(r"""\w=|[\\{}]|\$[A-Za-z]|\w_\w|%[a-z]| ["'<\[]""")
_PLAIN_WORD = re.compile(r"""["'“‘(]?[^\W\d_]+(?:['’-][^\W\d_]+)*["'”’)]?[.,;:!?]?["'”’)]?""")


@dataclass(slots=True)
class Block:
    """`text[start:end]`, without the marks of a heading or the fences of code."""

    kind: str
    start: int
    end: int
    lines: Sequence[Line]
    mark: str = ""  # an item's list mark with the space after it, or the pipe of a row
    level: float = 0  # a heading is above those of a greater level

    @property
    def indent(self) -> int:
        return self.lines[0].indent

    @property
    def after_gap(self) -> bool:
        return self.lines[0].after_gap


def split_blocks(text: str, hashes_are_code: bool = False) -> list[Block]:
    front_matter = _FRONT_MATTER.match(text)
    start = front_matter.end() if front_matter else 0
    return _Parser([line for line in split_lines(text) if line.start >= start], hashes_are_code).parse()


def is_prose(text: str) -> bool:
    """Whether the text reads as a sentence, and not as code."""
    words = text[:1000].split()
    plain = sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words)
    if is_finished(text) and text[0].isupper():
        return 2 * plain >= len(words)
    return len(words) > 7 and plain >= 0.8 * len(words)


def _block(kind: str, lines: Sequence[Line], mark: str = "", level: float = 0) -> Block:
    return Block(kind, lines[0].start, lines[-1].end, lines, mark, level)


class _Parser:
    """Each `_read` method takes the index of a line, and returns the index after what it read, or None."""

    def __init__(self, lines: list[Line], hashes_are_code: bool) -> None:
        self.hashes_are_code = hashes_are_code
        self.lines = lines
        self.blocks: list[Block] = []
        self.pending: list[Line] = []  # running text that is not yet grouped into blocks
        self.margin: int | None = None  # the indent of the last running text
        self.unclosed_fences: set[str] = set()
        self.marks = {line.mark.rstrip() for line in lines}
        self.underlines = (
            ["=", "-"] if not hashes_are_code and any(line.text[:2] == "##" for line in lines) else []
        )

    def parse(self) -> list[Block]:
        index = 0
        while index < len(self.lines):
            if self.lines[index].after_gap:
                self._flush()
            after = (
                self._read_fence(index)
                or self._read_grid(index)
                or self._read_pipe_table(index)
                or self._read_rule(index)
                or self._read_example(index)
                or self._read_columns(index)
                or self._read_entry(index)
                or self._read_indented_code(index)
                or self._read_comment(index)
                or self._read_heading(index)
                or self._read_tabbed_rows(index)
            )
            if after is None:
                self.pending.append(self.lines[index])
            index = after or index + 1
        self._flush()
        return self.blocks

    def _add(self, *blocks: Block) -> None:
        self._flush()
        self.blocks += blocks

    def _flush(self) -> None:
        for group in unwrap(self.pending) if self.pending else ():
            mark = self._list_mark(group[0])
            self.blocks.append(_block(ITEM if mark else PARAGRAPH, group, mark))
            self.margin = group[-1].indent if len(group) > 1 else group[0].indent + len(mark)
        self.pending = []

    def _list_mark(self, line: Line) -> str:
        """A letter may be an initial or a FAQ's label, unless the letter next to it marks a line too."""
        mark = line.mark.rstrip()
        if len(mark) == 2 and mark[0].isalpha():
            neighbours = {chr(ord(mark[0]) + step) + mark[1] for step in (-1, 1)} | {
                f"ii{mark[1]}",
                f"II{mark[1]}",
            }
            if not neighbours & self.marks and not (mark.islower() and line.indent):
                return ""
        return line.mark

    def _run(self, index: int) -> Iterator[Line]:
        """The lines from `index` to the next blank one."""
        yield self.lines[index]
        for later in range(index + 1, len(self.lines)):
            if self.lines[later].after_gap:
                return
            yield self.lines[later]

    def _line_below(self, index: int) -> str:
        is_there = index + 1 < len(self.lines) and not self.lines[index + 1].after_gap
        return self.lines[index + 1].text if is_there else ""

    def _read_fence(self, index: int) -> int | None:
        line = self.lines[index]
        opening = _FENCE.fullmatch(line.text, len(line.mark))
        if not opening:
            return None
        fence = opening[1] or opening[2]
        if fence[0] == "~" and len(fence) > 4 and fence == line.text:  # an underline
            return None
        if fence not in self.unclosed_fences:
            for last in range(index + 1, len(self.lines)):
                closing = self.lines[last].text
                if closing.startswith(fence) and not closing.strip(fence[0]):
                    self._flush()
                    first = index if line.mark[1:].strip() else index + 1  # keeps an item's number
                    if first < last:
                        self._add(_block(CODE, self.lines[first:last]))
                    return last + 1
        self.unclosed_fences.add(fence)
        return index + 1 if fence == line.text and not self.pending else None

    def _read_grid(self, index: int) -> int | None:
        rows, has_header, count = grid_rows(self._run(index))
        if rows:
            self._add_table(rows, has_header, "|")
        return index + count if count else None

    def _read_pipe_table(self, index: int) -> int | None:
        line = self.lines[index]
        if "|" not in line.text or RULE.fullmatch(line.text):
            return None
        has_header = bool(_TABLE_RULE.fullmatch(self._line_below(index)))
        if not has_header and not (line.text[0] == "|" and line.text.count("|") > 1):
            return None
        for row in self._run(index):
            if "|" not in row.text:
                break
            if not RULE.fullmatch(row.text):
                self._add(_block(HEADER if has_header and row is line else ROW, [row], "|"))
            index += 1
        return index

    def _read_rule(self, index: int) -> int | None:
        """A rule underlines the short text above it, or else separates as a blank line does."""
        rule = self.lines[index].text
        if not RULE.fullmatch(rule):
            return None
        title = unwrap(self.pending)[-1] if self.pending and len(set(rule)) == 1 else []
        if title and len(title) <= 3 and _is_underlined(title, rule):
            above = index - len(title) - 1
            style = rule[0] * (
                2 if above >= 0 and self.lines[above].text == rule and not title[0].after_gap else 1
            )
            if style not in self.underlines:
                self.underlines.append(style)
            del self.pending[-len(title) :]
            self._add(_block(HEADING, title, level=self.underlines.index(style) + 1))
            self.margin = None
        elif self._line_below(index) and not RULE.fullmatch(self._line_below(index + 1)):
            self.lines[index + 1] = self.lines[index + 1]._replace(after_gap=True)
        self._flush()
        return index + 1

    def _read_comment(self, index: int) -> int | None:
        if not self.hashes_are_code or not _HASHES.match(self.lines[index].text):
            return None
        return self._add_code_run(index)

    def _add_code_run(self, index: int) -> int:
        lines = list(self._run(index))
        self._add(_block(CODE, lines))
        return index + len(lines)

    def _read_heading(self, index: int) -> int | None:
        line = self.lines[index]
        hashes = _HASHES.match(line.text)
        if not hashes or (self.pending and line.indent > self.pending[0].indent + 3):
            return None
        title = line.text[hashes.end() :]
        if title.rstrip("#")[-1:].isspace():
            title = title.rstrip("#").rstrip()
        self._flush()
        if title:
            start = line.start + hashes.end()
            self._add(Block(HEADING, start, start + len(title), [line], level=len(hashes[1])))
        self.margin = line.indent
        return index + 1

    def _read_indented_code(self, index: int) -> int | None:
        line = self.lines[index]
        above = self.lines[index - 1]
        is_introduced = index > 0 and above.text.endswith(":")
        margin = (above.indent + len(above.mark) if is_introduced else None) if self.pending else self.margin
        if margin is None or line.indent < margin + (2 if is_introduced else 4) or line.mark:
            return None
        end = index
        while end < len(self.lines) and self.lines[end].indent >= margin + 2:
            if (end == index or self.lines[end].after_gap) and self._is_text(end, margin + 2):
                break
            end += 1
        if end == index:
            return None
        self._add(_block(CODE, self.lines[index:end]))
        return end

    def _is_text(self, index: int, indent: int) -> bool:
        """Whether indented lines are a quotation, a list, a centred title or a paragraph's first line."""
        line = self.lines[index]
        lines = list(islice(self._run(index), 4))
        if line.mark or QUESTION_LABEL.match(line.text) or ANSWER_LABEL.match(line.text):
            return True
        if len(lines) > 1 and RULE.fullmatch(lines[1].text) and not line.text.startswith("$ "):
            return True
        inside = " ".join(later.text for later in lines if later.indent >= indent)
        is_title = all(word[0].isupper() and word.isalpha() for word in inside.split() if len(word) > 3)
        return is_prose(inside) or (is_title and line.text[:2].isalpha() and line.text[0].isupper())

    def _read_example(self, index: int) -> int | None:
        """Commands that are not indented, after a sentence's end, a caption or other code."""
        line, above = self.lines[index], self.lines[index - 1].text
        if not (self.hashes_are_code and self.blocks and line.after_gap and line.text[0].islower()):
            return None
        last = self.blocks[-1]
        is_introduced = is_finished(above) or last.kind == CODE or _EXAMPLE_CAPTION.match(last.lines[0].text)
        # A name on a line of its own is a term.
        if not is_introduced or (" " not in line.text and "=" not in line.text) or line.mark:
            return None
        if line.indent > (self.margin or 0):
            return None
        lines = list(islice(self._run(index), 20))
        text = " ".join(each.text for each in lines)
        has_signs = 2 * sum(bool(_CODE_SIGN.search(each.text)) for each in lines) >= len(lines)
        is_text = text.endswith((".", ":", "?")) or line.text.endswith(":") or is_prose(text)
        if is_text or not has_signs or RULE.fullmatch(self._line_below(index)):
            return None
        return self._add_code_run(index)

    def _read_entry(self, index: int) -> int | None:
        """A term, and beside it a meaning whose other lines hang under the first."""
        line = self.lines[index]
        column = meaning_column(line)
        # A term may also be centred beside its meaning, which has then begun.
        if column is None or (self.pending and self.pending[0].indent == column):
            return None
        lines = [line, *takewhile(lambda later: later.indent == column, islice(self._run(index), 1, None))]
        meaning = " ".join([cells(lines[:1])[-1], *(later.text for later in lines[1:])])
        is_option = OPTION.match(line.text) and meaning[0].isalpha() and (is_finished(meaning) or lines[1:])
        if not (is_option or (lines[1:] and is_prose(meaning))):
            return None
        self._add(_block(PARAGRAPH, lines))
        self.margin = column
        return index + len(lines)

    def _read_columns(self, index: int) -> int | None:
        rows, count = aligned_rows(self._run(index))
        if not rows:
            return None
        self._add_table(rows, bool(RULE.fullmatch(self._line_below(index))) or looks_like_header(rows))
        return index + count

    def _read_tabbed_rows(self, index: int) -> int | None:
        rows = [[line] for line in takewhile(is_tabbed, self._run(index))]
        if not rows:
            return None
        self._add_table(rows, looks_like_header(rows))
        return index + len(rows)

    def _add_table(self, rows: list[list[Line]], has_header: bool, mark: str = "") -> None:
        self._add(_block(HEADER if has_header else ROW, rows[0], mark))
        self._add(*(_block(ROW, row, mark) for row in rows[1:]))


def _is_underlined(title: Sequence[Line], rule: str) -> bool:
    if rule[0] == "*" and len(title) > 1:  # the bottom of a box
        return False
    fits = abs(max(len(line.text) for line in title) - len(rule)) <= 3 or len(title[-1].text) == len(rule)
    is_title = len(title) == 1 and len(title[0].text) <= 100 and not title[0].text.endswith((".", ",", ";"))
    return fits or (is_title and not title[0].mark.startswith(("-", "*", "+")))
