"""Headings, paragraphs, list items, tables and code, written out as light Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

CONTENTS_TITLE = re.compile(r"\W*(?:(?:table of )?contents|(?:on|in) this (?:page|article)):?", re.IGNORECASE)

_MIN_CONTENTS_ENTRIES = 3
_DEEPEST_HEADING = 6
# Deeper lists are written at this depth, or their indents would outgrow their text.
_DEEPEST_LIST = 20
_LOOKS_LIKE_MARKUP = re.compile(r"#{1,6} |```|~~~|\| ")


class Kind(Enum):
    HEADING = auto()
    LABEL = auto()  # a heading with no level of its own: a bold line, a <summary>, a term
    PARAGRAPH = auto()
    TABLE = auto()
    CODE = auto()
    PAGE_BREAK = auto()


@dataclass(slots=True)
class Block:
    kind: Kind
    text: str = ""
    level: int = 0  # of a heading
    depth: int = 0  # how many list items it lies in
    mark: str = ""  # if it opens a list item
    opens_list: bool = False
    is_link: bool = False  # all its words lead to another place in the document


def written(blocks: list[Block]) -> str:
    blocks = _without_contents(blocks)
    _level_labels(blocks)
    return "".join(_pieces(blocks)).lstrip("\n").rstrip("\n\f")


def _without_contents(blocks: list[Block]) -> list[Block]:
    """A run of links within the document is a table of contents, unless a sentence leads into it."""
    kept: list[Block] = []
    for is_link, group in groupby(blocks, key=lambda block: block.is_link):
        run = list(group)
        is_contents = is_link and len(run) >= _MIN_CONTENTS_ENTRIES
        if is_contents and kept and CONTENTS_TITLE.fullmatch(kept[-1].text):
            kept.pop()
        elif kept and kept[-1].text.endswith(":"):
            is_contents = False
        kept += [] if is_contents else run
    return kept


def _level_labels(blocks: list[Block]) -> None:
    """A label heads what follows it, one level below the last heading. With nothing under it, it is text."""
    level = 1
    following = [*blocks[1:], Block(Kind.PAGE_BREAK)]
    for index, (block, after) in enumerate(zip(blocks, following, strict=False)):
        if block.kind is Kind.HEADING:
            level = block.level
        elif block.kind is Kind.LABEL:
            heads_questions = after.kind is Kind.LABEL and after.text.endswith("?") > block.text.endswith("?")
            if index == 0 and after.kind is not Kind.PAGE_BREAK and not block.text.endswith("?"):
                block.kind, block.level = Kind.HEADING, 1
            elif heads_questions or after.kind in (Kind.PARAGRAPH, Kind.TABLE, Kind.CODE):
                block.kind, block.level = Kind.HEADING, level + 1
            else:
                block.kind = Kind.PARAGRAPH


def _pieces(blocks: list[Block]) -> Iterator[str]:
    in_list, gap = False, ""
    for block in blocks:
        if block.kind is Kind.PAGE_BREAK:
            yield "\n\n\f" if gap else "\f"
            in_list, gap = False, ""
            continue
        continues_list = in_list and block.mark and not (block.opens_list and block.depth == 1)
        yield "\n" if continues_list else gap
        yield _lines(block)
        in_list, gap = block.depth > 0, "\n\n"


def _lines(block: Block) -> str:
    text, depth = block.text, min(block.depth, _DEEPEST_LIST)
    if block.kind is Kind.HEADING:
        return f"{'#' * min(block.level, _DEEPEST_HEADING)} {text}"
    if block.mark:
        return f"{'  ' * (depth - 1)}{block.mark} {text}".rstrip()
    if block.kind is Kind.CODE:
        fence = "`" * max((len(run) + 1 for run in re.findall("`{3,}", text)), default=3)
        text = f"{fence}\n{text}\n{fence}"
    elif block.kind is Kind.PARAGRAPH and _LOOKS_LIKE_MARKUP.match(text):
        text = f"\\{text}"
    return "\n".join(line and "  " * depth + line for line in text.split("\n"))
