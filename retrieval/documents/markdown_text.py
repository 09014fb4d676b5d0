"""Markdown to the text that a reader of the rendered page sees."""

import html
import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from .html_text import block_text, parse

_FRONT_MATTER = re.compile(r"\A---\s*\n[\w-]+:.*?\n---[ \t]*\n", re.DOTALL)
# The tags that people write in Markdown. Any other, such as <unk> or </s>, is text.
_OTHER_TAG = re.compile(
    r"<(?!!--|/?(?:a|b|blockquote|br|center|code|d[dlt]|del|details|div|em|figcaption|figure|font|h[1-6r]|i"
    r"|iframe|img|ins|kbd|li|mark|[ou]l|p|picture|pre|script|small|source|span|strong|style|su[bp]|summary"
    r"|table|tbody|t[dhr]|thead|u|video)[\s/>])[^<>]*>",
    re.IGNORECASE,
)
# Inside a paragraph these are being talked about, and as tags they would swallow all that follows.
_SWALLOWING_TAG = re.compile(r"</?(?:iframe|script|style)\b", re.IGNORECASE)


def markdown_text(source: str) -> str:
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for rule in ("html_block", "html_inline"):
        markdown.add_render_rule(rule, _render_html)
    return block_text(parse(markdown.render(_FRONT_MATTER.sub("", source))))


def _render_html(renderer: Any, tokens: Sequence[Token], number: int, *_: Any) -> str:
    token = tokens[number]
    if token.type == "html_inline" and _SWALLOWING_TAG.match(token.content):
        return html.escape(token.content)
    return _OTHER_TAG.sub(lambda tag: html.escape(tag[0]), token.content)
