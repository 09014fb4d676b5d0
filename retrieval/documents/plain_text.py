"""Plain text to light Markdown, with the structure that its layout shows."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from ...text.blocks import CODE, HEADER, HEADING, ITEM, OPTION, ROW, Block, split_blocks
from ...text.columns import TERM, barred_rows, cells, meaning_column
from ...text.headings import find_headings, is_term
from ...text.lines import is_finished
from .addresses import is_broken_address
from .contents import without_contents

_MARKDOWN_TITLE = re.compile(r"\s*# \S.*(?:\n[^#]|\Z)")
_MARKDOWN_HEADING = re.compile(r"(?:\A|\n\r?\n)#{2,6} \w.*\n(?!#)")
# Markdown has a heading in this many characters.
_MAX_SECTION_LENGTH = 20_000
_PIPE = re.compile(r"(?<!\\)\|")
_BROKEN_WORD = re.compile(r"([^\W\d_]{1,30})[-‐\xad]$")
_WORD = re.compile(r"[^\W\d_]+")
_UNSPACED_SCRIPT = re.compile(r"[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]{2}")


def plain_text(text: str) -> str:
    """Mark headings, lists, tables and code, join wrapped lines, and drop a table of contents."""
    blocks = _blocks(text)
    if (shorter := without_contents(text, blocks)) != text:
        text, blocks = shorter, _blocks(shorter)
    return "".join(_Writer(text).write(blocks))


def _blocks(text: str) -> list[Block]:
    blocks = split_blocks(text, hashes_are_code=not _is_markdown(text))
    find_headings(text, blocks)
    return blocks


def _is_markdown(text: str) -> bool:
    """In other text, a line that opens with `#` is a comment or a root prompt, and a few open with `##`."""
    if _MARKDOWN_TITLE.match(text):
        return True
    headings = len(_MARKDOWN_HEADING.findall(text))
    comments = 0 if "```" in text else text.count("\n# ")
    return headings >= max(1, comments / 4, len(text) // _MAX_SECTION_LENGTH)


class _Writer:
    def __init__(self, text: str) -> None:
        self.text = text
        self.levels: list[float] = []  # of the open headings
        self.indents: list[int] = []  # of the open list items

    def write(self, blocks: Sequence[Block]) -> Iterator[str]:
        previous, written = None, 0
        terms = [is_term(*pair) for pair in pairwise(blocks)]
        for index, block in enumerate(blocks):
            if index and terms[index - 1]:
                colon = "" if self.text[written - 1] == ":" else ":"
                yield (
                    colon + ("\f" * self.text.count("\f", written, block.start) or " ") + self._joined(block)
                )
                written = block.end
                continue
            in_list = bool(self.indents)
            while self.indents and (block.kind == HEADING or block.indent <= self.indents[-1]):
                self.indents.pop()
            in_table = block.kind == ROW and not block.after_gap and previous in (HEADER, ROW)
            if previous:
                yield "\n" if in_table or (block.kind == ITEM and in_list) else "\n\n"
            margin = "  " * len(self.indents)
            lines = "\n".join(margin + line if line else "" for line in self._lines(block, in_table))
            yield "\f" * (self.text.count("\f", written, block.end) - lines.count("\f")) + lines
            previous, written = block.kind, block.end
        yield "\f" * self.text.count("\f", written)

    def _lines(self, block: Block, in_table: bool) -> list[str]:
        if block.kind == CODE:
            return self._code(block)
        if block.kind in (HEADER, ROW):
            return _table_lines(block, in_table)
        if block.kind == HEADING:
            self.levels = [*(level for level in self.levels if level < block.level), block.level]
            return ["#" * min(len(self.levels), 6) + " " + self._joined(block).replace("\f", " ")]
        if block.kind == ITEM:
            self.indents.append(block.indent)
            mark = block.mark.strip()
            return [f"{mark if len(mark) > 1 else '-'} {self._joined(block, len(block.mark))}"]
        first, *others = block.lines
        term = TERM.match(first.text) if OPTION.match(first.text) else None
        # Justified text has wide gaps too, but its lines do not hang under one.
        if term and not is_finished(term[1]) and all(line.indent == meaning_column(first) for line in others):
            return [f"{term[1]}: {self._joined(block, term.end())}"]
        return [self._joined(block)]

    def _code(self, block: Block) -> list[str]:
        margin = min(line.indent for line in block.lines)
        lines: list[str] = []
        for line in block.lines:
            lines += [""] * (line.after_gap and bool(lines)) + [" " * (line.indent - margin) + line.text]
        fence = "`" * max(3, *(len(line.text) + 1 if not line.text.strip("`") else 0 for line in block.lines))
        return [fence, *lines, fence]

    def _joined(self, block: Block, skip: int = 0) -> str:
        """The block on one line, without its first `skip` characters."""
        spans = [(max(line.start, block.start + skip), min(line.end, block.end)) for line in block.lines]
        pieces = [self.text[slice(*spans[0])]]
        for (_, end), (start, next_end) in pairwise(spans):
            following = self.text[start:next_end]
            pieces[-1] = self._before(pieces[-1], following, "\f" * self.text.count("\f", end, start) or " ")
            pieces.append(following)
        return re.sub(r"[ \t]+", " ", "".join(pieces))

    def _before(self, line: str, following: str, space: str) -> str:
        """The line, ready for the next. A hyphen goes only if the text elsewhere has the word whole."""
        broken, rest = _BROKEN_WORD.search(line[-31:]), _WORD.match(following)
        if space == " " and broken and rest and rest[0] not in ("and", "or", "to"):
            is_one_word = line[-1] != "-" or (broken[1] + rest[0]).casefold() in self._words
            return line[:-1] if is_one_word else line
        is_unspaced = (
            _UNSPACED_SCRIPT.match(line[-1:] + following[:1])
            or line.endswith(("“", " ("))
            or (line.endswith(' "') and line.count('"') % 2)
            or is_broken_address(line, following)
            or (line[-1:] == "/" and rest and (re.split(r"\W", line[-31:-1])[-1], rest[0]) in self._slashed)
        )
        return line if space == " " and is_unspaced else line + space

    @cached_property
    def _slashed(self) -> set[tuple[str, str]]:
        """The words on either side of each slash, as in "GNU/Linux" and "/var"."""
        return set(re.findall(rf"(?<!\w)(\w*+)/(?=({_WORD.pattern}))", self.text))

    @cached_property
    def _words(self) -> set[str]:
        return set(_WORD.findall(self.text.casefold()))


def _table_lines(block: Block, in_table: bool) -> list[str]:
    """A table that names no columns gets an empty header."""
    found = barred_rows(block.lines) if block.mark else [cells(block.lines)]
    rows = [_row([_PIPE.sub(r"\\|", " ".join(cell.split())) for cell in row]) for row in found]
    rule = _row(["---"] * len(found[0]))
    if block.kind == HEADER:
        return [rows[0], rule, *rows[1:]]
    return rows if in_table else [_row([""] * len(found[0])), rule, *rows]


def _row(texts: Sequence[str]) -> str:
    return f"| {' | '.join(texts)} |"
