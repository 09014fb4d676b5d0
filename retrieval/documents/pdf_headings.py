"""Which of a PDF's blocks are headings, and their levels, from type size, weight, numbering and bookmarks."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from itertools import pairwise, takewhile
from typing import NamedTuple

from ...text.lines import goes_on
from .pdf_blocks import CODE, HEADING, ITEM, OTHER_SIZE, PARAGRAPH, Block
from .pdf_lines import SECTION_NUMBER, joined
from .pdf_pages import Bookmark

_LABEL = re.compile(r"(?:chapter|appendix|part) (?:\d+|[a-z]+)\b\.?", re.IGNORECASE)
_CAPTION = re.compile(r"(?:table|figure|fig\.|listing|example) [A-Z]?[\d.]+", re.IGNORECASE)
_MAX_LENGTH = 250
_MAX_LEVEL = 6
_MIN_BOOKMARKS = 5
# The level of a heading that the bookmarks leave out.
_UNLISTED = 100


class _Rank(NamedTuple):
    size: float
    bold: bool
    number_depth: int | None
    bookmark_level: int | None

    def is_above(self, other: "_Rank") -> bool:
        if (
            self.bookmark_level is not None
            and other.bookmark_level is not None
            and (self.bookmark_level != other.bookmark_level or self.bookmark_level != _UNLISTED)
        ):
            return self.bookmark_level < other.bookmark_level
        if self.bookmark_level == _UNLISTED and other.number_depth:
            return False
        if self.number_depth and other.number_depth and self.number_depth != other.number_depth:
            return self.number_depth < other.number_depth and self.size > 0.97 * other.size
        if abs(self.size - other.size) > 0.03 * other.size:
            return self.size > other.size
        is_listed = self.bookmark_level is not None or bool(self.number_depth)
        is_other_listed = other.bookmark_level is not None or bool(other.number_depth)
        return (self.bold, is_listed) > (other.bold, is_other_listed)


def with_headings(blocks: list[Block], bookmarks: list[Bookmark], body_size: float) -> list[Block]:
    levels: dict[tuple[int, str], list[int]] = defaultdict(list)
    for bookmark in reversed(bookmarks):
        levels[bookmark.page, _key(bookmark.title)].append(bookmark.level)
    blocks = _with_title_joined(_with_labels_joined(blocks, body_size), body_size)
    # On a book's cover, the large lines under the title are its authors and its date.
    cover = [block.text for block in blocks if block.page == 0]
    has_prose = sum(map(len, cover)) > 1200 or any(len(text) > 80 and text.endswith(".") for text in cover)
    has_cover = (
        bool(blocks)
        and blocks[-1].page > 8
        and not has_prose
        and sum(text.endswith(".") for text in cover) < 2
    )
    bold_pages = _bold_pages(blocks)
    above: list[_Rank] = []
    listed_count = 0
    for index, block in enumerate(blocks):
        if block.kind not in (PARAGRAPH, ITEM, CODE) or len(block.lines) > 4 or len(block.text) > _MAX_LENGTH:
            continue
        key = _key(block.text)
        # A bookmark may point to the foot of the page before.
        listed = levels.get((block.page, key)) or levels.get((block.page - 1, key))
        line = block.first
        if not listed and len(line.spans) == 2 and len(block.lines) < 3 and not block.text.endswith("."):
            # A reference entry's bookmark has its name, without the title beside it.
            listed = levels.get((block.page, _key(joined(line.spans[0].words))))
        is_listed = listed and (block.kind == PARAGRAPH or line.bold or line.size > 1.05 * body_size)
        if not (key and (is_listed or _looks_like_heading(block, blocks[index + 1 : index + 2], body_size))):
            continue
        if block.page in bold_pages and not is_listed and not _stands_out_from_bold(block, body_size):
            continue
        if has_cover and block.page == 0 and above:
            continue
        number = SECTION_NUMBER.fullmatch(line.words[0].text)
        depth = number[0].rstrip(".").count(".") + 1 if number else 1 if _LABEL.match(block.text) else None
        rank = _Rank(line.size, line.bold, depth, listed.pop() if listed else None)
        listed_count += rank.bookmark_level is not None
        if listed_count >= _MIN_BOOKMARKS and rank.bookmark_level is None and not depth:
            # Bookmarks name all but the least headings. Other large type may be a label in a drawing.
            if not line.bold:
                continue
            rank = rank._replace(bookmark_level=_UNLISTED)
        if has_cover and block.page == 0:
            rank = _Rank(math.inf, True, None, None)
        while above and not above[-1].is_above(rank):
            above.pop()
        above.append(rank)
        block.kind, block.level = HEADING, min(len(above), _MAX_LEVEL)
    return blocks


def _bold_pages(blocks: list[Block]) -> set[int]:
    """The pages whose running text is mostly bold."""
    balance: Counter[int] = Counter()
    for line, column in (placed for block in blocks for placed in block.lines):
        if len(line.text) > 60 and not line.monospaced:
            balance[column.page] += 1 if line.bold else -1
    return set(+balance)


def _stands_out_from_bold(block: Block, body_size: float) -> bool:
    """Where bold type says nothing, a heading is larger, numbered as a section, or worded as one."""
    if block.first.size > 1.05 * body_size or re.match(r"\w+\.\d", block.text) or block.text.endswith("?"):
        return True
    title = block.text.lstrip("0123456789. ")
    lower_case = sum(word[0].islower() for word in title.split())
    return title[:1].isupper() and lower_case < 4 and not goes_on(title)


def _key(title: str) -> str:
    """A title's letters and digits, without its number."""
    title = unicodedata.normalize("NFKC", title).strip()
    title = re.sub(rf"^(?:(?i:{_LABEL.pattern})|{SECTION_NUMBER.pattern}|[A-Z]|[IVX]+) ", "", title)
    return re.sub(r"[\W_]", "", title).lower()


def _with_labels_joined(blocks: list[Block], body_size: float) -> list[Block]:
    """Books set "Chapter 3" on a line above the chapter's title."""
    result: list[Block] = []
    for block in blocks:
        label = result[-1] if result and block.kind == PARAGRAPH else None
        if label and label.page == block.page and block.first.size > OTHER_SIZE * body_size:
            is_number = label.text.lower() in ("chapter", "appendix", "part") and " " not in block.text
            if is_number or (block.first.size >= label.first.size and _LABEL.fullmatch(label.text)):
                for placed in label.lines:
                    placed.line.size = block.first.size
                result[-1] = Block(PARAGRAPH, label.lines + block.lines)
                continue
        result.append(block)
    return result


def _with_title_joined(blocks: list[Block], body_size: float) -> list[Block]:
    """A document's title is broken over lines that are far from full."""
    size = blocks[0].first.size if blocks else 0
    lines = list(takewhile(lambda block: block.page == 0 and block.first.size == size, blocks))
    is_title = size > OTHER_SIZE * body_size and all(
        block.kind == PARAGRAPH and not SECTION_NUMBER.fullmatch(block.first.words[0].text) for block in lines
    )
    is_close = all(
        0 < below.first.baseline - above.lines[-1].line.baseline < 1.6 * size
        for above, below in pairwise(lines)
    )
    if not (is_title and is_close and 1 < len(lines) <= 4):
        return blocks
    return [Block(PARAGRAPH, [placed for block in lines for placed in block.lines]), *blocks[len(lines) :]]


def _looks_like_heading(block: Block, following: list[Block], body_size: float) -> bool:
    line, text = block.first, block.text
    number = SECTION_NUMBER.fullmatch(line.words[0].text)
    if block.kind == CODE or _CAPTION.match(text) or len(line.spans) > 1 + bool(number):
        return False
    if (block.kind == ITEM and not number) or not re.search(r"[^\W\d]{2}", text) or text.endswith((",", ";")):
        return False
    is_bold = all(placed.line.bold for placed in block.lines)
    is_sentence = text.endswith((".", "!")) and not text.endswith("...") and not number
    if all(placed.line.size > OTHER_SIZE * body_size for placed in block.lines):
        return not (is_sentence and len(text) > 60) and (is_bold or not line.words[0].font.monospaced)
    if not (is_bold and following and line.size > 0.9 * body_size) or is_sentence or len(block.lines) > 2:
        return False
    # Bold items in a row are a list.
    if block.kind == ITEM and following[0].kind == ITEM and following[0].first.bold:
        return False
    return text.endswith("?") or (len(text) < 100 and not text.endswith(":") and not text[0].islower())
