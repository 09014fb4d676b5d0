"""Drops what only helps to find the way in a PDF: running heads, page numbers, contents and indexes."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .pdf_lines import Line, Span, joined

_ROMAN = r"(?=[ivxl])x{0,3}(?:xl|l)?x{0,3}(?:ix|iv|v?i{0,3})"
_PAGE_NUMBER = re.compile(
    rf"[-–—|\[( ]*(?:page |p\. ?)?(\d{{1,4}}|{_ROMAN})(?: ?(?:/|of) ?\d+)?[-–—|\]) ]*", re.IGNORECASE
)
_NUMBER_IN_HEAD = re.compile(r"\bpage (\d{1,4})\b|^(\d{1,4}) [|•·–—-] | [|•·–—-] (\d{1,4})$", re.IGNORECASE)
_PRINT_TIME = re.compile(r"\d+[/.-]\d+[/.-]\d+, \d+:\d\d\b")
_LEADER = re.compile(r"(?:[.·…] ?){4,}|…{2,}")
_ENTRY = re.compile(rf"(?:(?:[.·] ?){{3}}|…) ?(\d{{1,4}}|{_ROMAN})(?:[,–-] ?\d+)*,?$")
_LAST_NUMBER = re.compile(rf"[ .](?:\d{{1,4}}|{_ROMAN})$")
_INDEX_ENTRY = re.compile(r"[^\d\s] ?(?:, \d{1,4}(?:[–-]\d+)?)+,?$")
_CONTENTS_TITLE = re.compile(
    r"(?:table of |short )?contents|(?:[\w.]+ ){0,5}index|list of \w+", re.IGNORECASE
)
# A running head is in this share of the page's height, at the top or the foot.
_MARGIN = 0.2
# Only this far out can it be in the type of the body.
_OUTER_MARGIN = 0.09
# It is at least this many ems from the body, baseline to baseline.
_MIN_GAP = 1.7
_MAX_HEAD_LINES = 3
_MIN_BOOK_PAGES = 20


class _Candidate(NamedTuple):
    page: int
    line: Line
    height: int
    is_outside: bool


def without_running_heads(
    pages: list[list[Line]], heights: list[float], body_size: float
) -> list[list[Line]]:
    """A line that stands apart at a page's edge goes if it holds the page's number, or recurs at that height.

    Where most lines at one height go, the others there go too, as a head may name a one-page section.
    """
    candidates = [
        candidate
        for number, (lines, height) in enumerate(zip(pages, heights, strict=True))
        for candidate in _candidates(number, lines, height, body_size)
    ]
    lines_at = Counter(
        _height(line, height) for lines, height in zip(pages, heights, strict=True) for line in lines
    )
    # In a book, a height where many pages have a line, and nearly always one that stands apart, is margin.
    margins = {
        height
        for height, count in Counter(candidate.height for candidate in candidates).items()
        if count >= max(_MIN_BOOK_PAGES / 2, len(pages) / 4, 0.9 * lines_at[height])
    }
    candidates = [each._replace(is_outside=True) if each.height in margins else each for each in candidates]
    numberings = Counter(offset for candidate in candidates for offset in _offsets(candidate))
    recurrences = defaultdict(set)
    for candidate in candidates:
        recurrences[_shape(candidate, margins)].add(candidate.page)
    enough = min(3, max(2, sum(map(bool, pages))))

    def is_head(candidate: _Candidate) -> bool:
        if any(offset == 0 or numberings[offset] >= enough for offset in _offsets(candidate)):
            return True
        if re.fullmatch(_ROMAN, candidate.line.text) or re.search(
            r"\b[Pp]age \d+ of \d+$", candidate.line.text
        ):
            return candidate.is_outside
        if _PRINT_TIME.match(candidate.line.text) and 0 < candidate.height < 30:
            return True
        return candidate.is_outside and len(recurrences[_shape(candidate, margins)]) >= enough

    heads = {id(candidate.line) for candidate in candidates if is_head(candidate)}
    heads_at = Counter(candidate.height for candidate in candidates if id(candidate.line) in heads)
    head_heights = {height for height, count in heads_at.items() if count >= max(3, 0.6 * lines_at[height])}
    # A tall letter moves a head by a point.
    nearby = {height + shift for height in head_heights & margins for shift in (-1, 1)}
    heads |= {id(each.line) for each in candidates if each.height in head_heights or each.height in nearby}
    # A page that is too full leaves no gap before its number.
    for number, (lines, height) in enumerate(zip(pages, heights, strict=True)):
        for line in lines[:1] + lines[-1:]:
            edge = _Candidate(number, line, _height(line, height), is_outside=True)
            if edge.height in head_heights and is_head(edge):
                heads.add(id(line))
    return [[line for line in lines if id(line) not in heads] for lines in pages]


def _height(line: Line, page_height: float) -> int:
    """From the nearer edge, so that it is the same on upright and sideways pages."""
    return round(line.baseline - page_height * (line.baseline > page_height / 2))


def _candidates(page: int, lines: list[Line], height: float, body_size: float) -> Iterator[_Candidate]:
    for inwards in (lines, lines[::-1]):
        start = 0
        for end, line in enumerate(inwards[:_MAX_HEAD_LINES], start=1):
            depth = abs(_height(line, height)) / height
            if (
                depth > _MARGIN
                or line.rows
                or line.size > 1.25 * body_size
                or (inwards is lines) != (line.baseline < height / 2)
            ):
                break
            if end == len(inwards) or abs(inwards[end].baseline - line.baseline) > _MIN_GAP * line.size:
                is_outside = depth < _OUTER_MARGIN or (line.size < 0.95 * body_size and depth < 0.13)
                for head in inwards[start:end]:
                    if not head.spans[0].starts_note and (start == 0 or is_outside):
                        yield _Candidate(page, head, _height(head, height), is_outside)
                start = end


def _offsets(candidate: _Candidate) -> set[int]:
    """How far each number that may be the page's is ahead of the page's place in the file."""
    line = candidate.line
    ends = (Line([span]).text for span in (line.spans[0], line.spans[-1]))
    numbers = [match[1] for text in ends if (match := _PAGE_NUMBER.fullmatch(text))]
    numbers += [number for groups in _NUMBER_IN_HEAD.findall(line.text) for number in groups]
    offsets = {int(number) - candidate.page - 1 for number in numbers if number.isdecimal()}
    if candidate.is_outside:
        # After other words, as in "Invoice 1001", a number is the page's only if it is no greater.
        if (
            (last := re.search(r" (\d{1,4})$", line.text))
            and int(last[1]) <= candidate.page + 1
            and not line.bold
        ):
            offsets |= {int(last[1]) - candidate.page - 1} if candidate.height < 0 else set()
        return offsets
    return (
        offsets if _PAGE_NUMBER.fullmatch(line.text) or candidate.height > 0 or "age " in line.text else set()
    )


def _shape(candidate: _Candidate, margins: set[int]) -> tuple[str, int]:
    """What recurs of a head. A book's may name the chapter, and beside it a section that changes."""
    first = candidate.line.spans[0].words
    if candidate.height in margins and len(candidate.line.spans) > 1 and len(first) > 2:
        return joined(first), candidate.height
    return re.sub(rf"(?:^| ){_ROMAN}$|^{_ROMAN} ", "", candidate.line.text), candidate.height


def without_contents(columns: list[list[Line]], page_count: int) -> list[list[Line]]:
    """One page's columns without entries that point to pages. A price list keeps all but its dots."""
    lines = [line for column in columns for line in column]
    entries = _entries(lines, page_count)
    dropped = set(entries)
    # Chapters' entries have no dots, and long entries wrap.
    for before, after in itertools.pairwise(entries):
        between = range(before + 1, after)
        if len(between) < 4 or all(
            _is_entry(lines[index]) or len(lines[index].text) < 45 for index in between
        ):
            dropped.update(between)
    for step, index in ((-1, entries[0]), (1, entries[-1])) if entries else ():
        while 0 <= (index := index + step) < len(lines) and (
            _is_entry(lines[index])
            or len(lines[index].text) == 1
            or (step < 0 and _CONTENTS_TITLE.fullmatch(lines[index].text))
        ):
            dropped.add(index)
    gone = {
        id(line) for index, line in enumerate(lines) if index in dropped or (entries and len(line.text) == 1)
    }
    return [[_without_leaders(line) for line in column if id(line) not in gone] for column in columns]


def _entries(lines: list[Line], page_count: int) -> list[int]:
    """The indices of the lines that end with a page number, if the page is one of contents or of an index."""
    is_titled = any(_CONTENTS_TITLE.fullmatch(line.text) for line in lines if len(line.text) < 60)
    is_book = page_count > _MIN_BOOK_PAGES
    targets = {
        index: match[1] for index, line in enumerate(lines) if (match := _ENTRY.search(line.text[-60:]))
    }
    has_dots = bool(targets)
    if not has_dots:
        targets = {index: line.text.split()[-1] for index, line in enumerate(lines) if _is_entry(line)}
    numbers = [int(target) for target in targets.values() if target.isdecimal()]
    ascend = numbers == sorted(numbers)
    are_pages = sum(number > page_count for number in numbers) <= 0.1 * len(targets)
    if has_dots and (is_titled + ascend + are_pages > 1 if len(targets) > 2 else is_titled and are_pages):
        return list(targets)
    if has_dots and is_book and are_pages and len(targets) > 0.4 * len(lines):
        return list(targets)
    fills_page = is_book and len(targets) == len(lines)
    if not has_dots and len(targets) > 2 and ascend and are_pages and (is_titled or fills_page):
        return list(targets)
    entries = [index for index, line in enumerate(lines) if _INDEX_ENTRY.search(line.text[-60:])]
    return entries if is_book and len(entries) > max(10, 0.5 * len(lines)) else []


def _is_entry(line: Line) -> bool:
    return len(line.spans) > 1 and bool(_LAST_NUMBER.search(line.text))


def _without_leaders(line: Line) -> Line:
    parts = _LEADER.split(line.text)
    if line.monospaced or len(parts) != 2 or not all(part.strip() for part in parts):
        return line
    word = line.words[0]._replace(
        text=" … ".join(part.strip() for part in parts), right=line.left + line.size
    )
    return Line([Span([word], line.spans[0].order)])
