"""Removing a plain text's table of contents, which would match every question and answer none."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ...text.blocks import HEADING, Block
from ...text.lines import RULE, Line, is_question, split_lines

_TITLE = re.compile(r"(?:table of )?contents|index|(?:list of )?questions", re.IGNORECASE)
_PAGE_NUMBER = re.compile(r"(?:\. ?\. ?\.|\s\s)\s{0,8}(?:\d{1,4}|[ivx]{1,5})$")
_NUMBER = re.compile(r"[-*+•# ]*+(?:Chapter\s)?((?:[\dA-Z]{1,4}[.):](?=[\d\s])|\d+\b)*)")
_MIN_ENTRIES = 3
# An entry that is wrapped matches the start of its heading, given this many letters.
_MIN_PREFIX = 20


def without_contents(text: str, blocks: Sequence[Block]) -> str:
    """The text without its table of contents, but with every form feed.

    An entry repeats a later heading. So may the items of an ordinary list, so a table of contents also needs
    a title that says so, or entries that have page numbers or section numbers, or are questions.
    """
    lines = [line for line in split_lines(text) if not RULE.fullmatch(line.text)]
    headings = _Headings(text, [block for block in blocks if block.kind == HEADING])
    short_blocks = _Headings(text, [block for block in blocks if block.after_gap and len(block.lines) <= 3])
    pieces, kept = [], 0
    for first, end in _tables(lines, headings, short_blocks):
        start, stop = lines[first].start, lines[end - 1].end
        pieces += [text[kept:start], "\n\n", "\f" * text.count("\f", start, stop), "\n"]
        kept = stop
    return "".join([*pieces, text[kept:]])


class _Headings:
    def __init__(self, text: str, headings: Sequence[Block]) -> None:
        self.starts = {_key(text[block.start : block.end]): block.start for block in headings}
        self.keys = sorted(self.starts)

    def start_of(self, entry: str) -> int:
        """Where the last heading with these words stands, or -1."""
        key = _key(entry)
        if len(key) >= _MIN_PREFIX and (index := bisect_left(self.keys, key)) < len(self.keys):
            key = self.keys[index] if self.keys[index].startswith(key) else key
        return self.starts.get(key, -1) if key else -1


def _tables(lines: Sequence[Line], headings: _Headings, short_blocks: _Headings) -> Iterator[tuple[int, int]]:
    """The range of lines of each table of contents. Under its title, any short block counts as a heading."""
    first = 0
    while first < len(lines):
        above = lines[first - 1].text if first else ""
        has_title = bool(_TITLE.fullmatch(above.strip("#:.¶ ")))
        targets = short_blocks if has_title else headings
        end, entries = _entries(lines, first, targets)
        evidence = sum(
            bool(_has_page(entry) or "." in _number(entry) or is_question(entry)) for entry in entries
        )
        is_evident = 2 * evidence > len(entries) >= _MIN_ENTRIES and not above.endswith(":")
        in_order = sum(a < b for a, b in pairwise(map(targets.start_of, entries)))
        if (has_title or is_evident) and 2 * in_order >= len(entries) > 1:
            yield first - has_title, end
        first = max(end, first + 1)


def _entries(lines: Sequence[Line], first: int, headings: _Headings) -> tuple[int, list[str]]:
    """The entries from line `first` on that repeat a later heading, and the index of the line after them."""
    entries: list[str] = []
    end, body, unmatched = first, lines[-1].end, 0
    for index in range(first, len(lines)):
        line = lines[index]
        if line.end >= body or unmatched > _MIN_ENTRIES:
            break
        is_wrapped = end == index > first and not line.after_gap and bool(_key(line.text))
        if (
            is_wrapped
            and not _number(line.text)
            and headings.start_of(f"{entries[-1]} {line.text}") > line.end
        ):
            entries[-1] += f" {line.text}"
        elif (start := headings.start_of(line.text)) > line.end:
            entries.append(line.text)
            body, unmatched = min(body, start), 0
        elif entries and (_has_page(line.text) or (_number(entries[-1]) and _is_numbered_title(line.text))):
            unmatched += 1  # its heading is worded differently, or was not found
            if line.after_gap:
                continue
        elif not (unmatched and is_wrapped and line.indent > lines[index - 1].indent):
            break
        end = index + 1
    return end, entries


def _is_numbered_title(line: str) -> bool:
    return bool(_number(line)) and not line.endswith(".")


def _has_page(line: str) -> bool:
    return bool(_PAGE_NUMBER.search(line[-20:]))


def _number(line: str) -> str:
    match = _NUMBER.match(line)
    return match[1] if match else ""


def _key(line: str) -> str:
    """A title's letters and digits, without its section number and page number."""
    title = _NUMBER.sub("", line[:500], count=1)
    title = title.rstrip("0123456789ivx") if _has_page(title) else title
    return "".join(filter(str.isalnum, title)).casefold()
