"""Markdown to the text that a reader of the rendered page sees."""

import html
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from lxml.html import HtmlElement
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote import footnote_plugin

from .html_text import parse
from .site_markup import split_front_matter, without_site_markup
from .walk import HEADINGS, light_markdown

# The tags that people write in Markdown. Any other, such as <unk>, is text.
_OTHER_TAG = re.compile(
    r"<(?!!--|/?(?:a|abbr|article|aside|audio|b|big|blockquote|br|button|caption|center|cite|code|col|colgroup"
    r"|d[dlt]|del|details|dfn|div|em|figcaption|figure|font|footer|h[1-6r]|head|header|i|iframe|img|ins|kbd|li"
    r"|main|mark|meta|nav|nobr|[ou]l|p|picture|pre|q|samp|script|section|small|source|span|strike|strong|style"
    r"|su[bp]|summary|svg|table|tbody|t[dhrt]|tfoot|thead|u|var|video|wbr)[\s/>])[^<>]*>",
    re.IGNORECASE,
)
_TAG_WITH_ATTRIBUTE = re.compile(r"""<([\w-]+)\s[^<>]*=\s*["']""")
# Inside a paragraph these are being talked about, and as tags they would swallow all that follows.
_SWALLOWING_TAG = re.compile(r"</?(?:iframe|script|style)\b", re.IGNORECASE)
_BOLD_FIRST_LINE = re.compile(r"(<p><strong>[^<\n]*[^<\n:]</strong>)\n(?=[A-Z])")
# Lists count twice. The parser drops the rest of the page at this depth.
_DEEPEST_NESTING = 100


def markdown_text(source: str, is_mdx: bool = False) -> str:
    title, body = split_front_matter(source)
    # What a component holds is indented, and is no code.
    markdown = _parser(indented_code=not is_mdx and not re.search(r"</[A-Z][a-z]\w*>", body))
    state: dict[str, Any] = {"tags": _paired_tags(body)}
    tokens = markdown.parse(without_site_markup(body, title), state)
    if any(token.level >= _DEEPEST_NESTING - 1 for token in tokens):
        raise ValueError(f"its lists or quotations nest over {_DEEPEST_NESTING // 2 - 1} deep, the limit")
    _drop_default_titles(tokens)
    page = parse(_BOLD_FIRST_LINE.sub(r"\1<br>", markdown.renderer.render(tokens, markdown.options, state)))
    if title:
        _add_title(page.body, title)
    return light_markdown(page)


@cache
def _parser(indented_code: bool) -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"maxNesting": _DEEPEST_NESTING}).enable(["table", "strikethrough"])
    markdown.use(admon_plugin).use(deflist_plugin).use(footnote_plugin, inline=False)
    if not indented_code:
        markdown.disable("code")
    for rule in ("html_block", "html_inline"):
        markdown.add_render_rule(rule, _render_html)
    for rule in ("ref", "anchor", "block_open", "block_close", "open", "close"):
        markdown.add_render_rule(f"footnote_{rule}", lambda *_: "")
    return markdown


def _paired_tags(source: str) -> set[str]:
    """Other names that are tags on this page, as they are closed and have attributes or strike text out."""
    opened = set(_TAG_WITH_ATTRIBUTE.findall(source))
    closed = set(re.findall(r"</([\w-]+)>", source))
    # Language models open and close a whole sentence with <s>, and a correction has text before it.
    return (opened | ({"s"} if re.search(r"<s>[^<\s][^<]*</s>", source) else set())) & closed


def _render_html(renderer: Any, tokens: Sequence[Token], index: int, options: Any, state: Any) -> str:
    token = tokens[index]
    if token.type == "html_inline" and _SWALLOWING_TAG.match(token.content):
        return html.escape(token.content)
    if token.content.lstrip().startswith("<svg"):
        return token.content

    def shown(tag: re.Match[str]) -> str:
        name = re.split(r"[\s/>]", tag[0].lstrip("</"))[0]
        return tag[0] if name in state["tags"] else html.escape(tag[0])

    markup = _OTHER_TAG.sub(shown, token.content)
    if token.type == "html_block" and not re.search(r"<(?:pre|script|style)\b", markup):
        # Sites render the Markdown inside a <div> or <details>.
        markup = re.sub(r"(?<=>)(?<!<code>)(?=[^<>]*?(?:\*\*|\]\(|`|~~))[^<>]+", _render_inline, markup)
    return markup


def _render_inline(text: re.Match[str]) -> str:
    return str(_parser(indented_code=False).renderInline(text[0], {"tags": set()}))


def _drop_default_titles(tokens: list[Token]) -> None:
    """ "Note" over a note says nothing. The title of a tab or a folded box heads its text."""
    for index, token in enumerate(tokens):
        if token.type == "admonition_title_open":
            box, title = tokens[index - 1], tokens[index + 1]
            if title.content.lower() == box.meta["tag"].lower():
                title.children = []
            elif box.markup.startswith("?"):
                token.tag = tokens[index + 2].tag = "summary"


def _add_title(body: HtmlElement, title: str) -> None:
    """Unless the page has a title of its own. Top headings that only name its parts move down a level."""
    tops = body.findall(".//h1")
    if len(tops) == 1 and next(body.iter("p", *HEADINGS)) is tops[0]:
        return
    if any(top.text_content().strip().lower() == title.lower() for top in tops):
        return
    for heading in list(body.iter(*HEADINGS[:-1])) if tops else []:
        heading.tag = f"h{int(heading.tag[1]) + 1}"
    heading = body.makeelement("h1")
    heading.text, heading.tail, body.text = parse(title.replace("<", "&lt;")).text_content(), body.text, None
    body.insert(0, heading)
