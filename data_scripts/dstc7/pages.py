"""A crawled page's lines to a document without its navigation and boilerplate."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .text import mend

_TAG = re.compile(r"<(/?(?:title|h[1-6]|hr|p|anchor)) ?/?>")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_FOOTNOTE_MARK = re.compile(
    r"\[ (?:\d{1,3}|[a-z]|(?:note|nb) \d+|edit|update|[a-z ]{1,20} needed|(?:who|when|which|by whom) \?) \]"
    r"(?: : ?\d+(?: [-–] \d+)?)?"
)
_BACK_MATTER = re.compile(
    r"references|(?:foot)?notes(?: and references)?|citations|sources|bibliography|see also|further reading"
    r"|external links|navigation(?: menu)?|(?:\d+ )?comments|leave a (?:comment|reply)"
    r"|related (?:articles|posts|stories)|most (?:popular|read)|you (?:may|might) also like"
)
_BOILERPLATE = (
    "from wikipedia , the free encyclopedia",
    "jump to navigation",
    "jump to : navigation",
    "learn how and when to remove",
    "please help improve",
    "you can help wikipedia",
    "this page was last ",
    "text is available under the creative commons",
    "all rights reserved",
    "you agree to our",
    "we use cookies",
    "site uses cookies",
    "enable javascript",
    "our newsletter",
)
_FOOTNOTE_OPENINGS = ("^", "jump up ")
_SENTENCE_END = re.compile(r"[.!?][ \"'”’)]*$")
_SITE_NAME = re.compile(r" [-–—|] ([^-–—|]+)$")
# In space-separated tokens.
_MIN_PARAGRAPH_TOKENS = 3
_MIN_SENTENCE_TOKENS = 6
_MIN_UNFINISHED_TOKENS = 20
_MAX_NOTICE_TOKENS = 80


class Page(NamedTuple):
    """`linked` holds the indices of the parts that the post linked to."""

    parts: list[str]
    linked: range


@dataclass
class _Block:
    """A title, heading or paragraph, which may span lines. An untagged line is a block with an empty tag."""

    tag: str
    text: str = ""
    anchored: bool = False


def clean_page(lines: Sequence[str], domain: str, report: Counter[str]) -> Page:
    parts: dict[str, bool] = {}
    for block, in_back_matter, linked in _with_sections(_blocks(lines)):
        text = _without_site_name(block.text, domain) if block.tag == "title" else block.text
        if not text:
            continue
        reason = "reference or link section" if in_back_matter and not linked else _drop_reason(block, linked)
        if reason is None and (text := mend(text)) in parts:
            reason = "repeated"
        if reason is None:
            parts[text] = linked
        report[f"page passages dropped: {reason}" if reason else "page passages kept"] += 1
    numbers = [number for number, linked in enumerate(parts.values()) if linked]
    return Page(list(parts), range(numbers[0], numbers[-1] + 1) if numbers else range(0))


def _blocks(lines: Sequence[str]) -> list[_Block]:
    """A tag that is never closed ends at the next one."""
    blocks = [_Block("")]
    for line in lines:
        if not blocks[-1].tag:
            blocks.append(_Block(""))
        for position, piece in enumerate(_TAG.split(line)):
            if position % 2 == 0:
                blocks[-1].text += f" {piece}"
            elif piece == "anchor":
                blocks[-1].anchored = True
            elif piece != "/anchor":
                blocks.append(_Block("" if piece == "hr" or piece.startswith("/") else piece))
    blocks = [block for block in blocks if block.anchored or block.text.strip()]
    for block in blocks:
        block.text = " ".join(_FOOTNOTE_MARK.sub(" ", block.text).split())
    return blocks


def _with_sections(blocks: list[_Block]) -> Iterator[tuple[_Block, bool, bool]]:
    """Each block, whether it is in back matter, and whether it is in the part that the post linked to.

    That part runs from the first anchor to the next heading that follows some other text.
    """
    back_matter_heading = ""
    anchor = next((block for block in blocks if block.anchored), None)
    linked = linked_has_text = False
    for block in blocks:
        if block.tag in _HEADINGS:
            linked = linked and not linked_has_text
            if not back_matter_heading or block.tag <= back_matter_heading:
                back_matter_heading = block.tag if _BACK_MATTER.fullmatch(block.text) else ""
        linked = linked or block is anchor
        if linked and block.text and block.tag not in _HEADINGS:
            linked_has_text = True
        yield block, bool(back_matter_heading), linked


def _drop_reason(block: _Block, linked: bool) -> str | None:
    """Why the block is not part of the article, if it is not."""
    text, tokens = block.text, block.text.count(" ") + 1
    if block.tag in ("title", "h1"):
        return None
    if not linked:
        if block.tag in _HEADINGS:
            return "heading"
        if block.tag:
            minimum = _MIN_PARAGRAPH_TOKENS
        else:
            minimum = _MIN_SENTENCE_TOKENS if _SENTENCE_END.search(text[-12:]) else _MIN_UNFINISHED_TOKENS
        if tokens < minimum:
            return "not prose"
    is_notice = tokens <= _MAX_NOTICE_TOKENS and any(phrase in text for phrase in _BOILERPLATE)
    return "boilerplate" if is_notice or text.startswith(_FOOTNOTE_OPENINGS) else None


def _without_site_name(title: str, domain: str) -> str:
    match = _SITE_NAME.search(title)
    return title[: match.start()] if match and match[1].replace(" ", "") in domain else title
