"""HTML to a tree that holds only what can be shown as text."""

import re
from itertools import product

from bs4.dammit import EncodingDetector
from lxml import etree, html

from ...files.reading import decode_text

_NOT_TEXT = (
    "script",
    "style",
    "template",
    "noscript",
    "svg",
    "iframe",
    "select",
    "textarea",
    "title",
    "rt",
    "rp",
)
_MAX_DEPTH = 2000
# Old pages open these on each line and never close them, which would nest thousands deep.
_FONT_TAG = re.compile(r"</?font\b[^<>]*>", re.IGNORECASE)
# XHTML closes any tag this way. In HTML it would stay open, and hide the rest of the page.
_SELF_CLOSED = re.compile(r"<(a|title|script|style|iframe|textarea|span|div)\b([^<>]*)(?<=[\s\"'a-z])/>")
_CSS_RULE = re.compile(r"(?:\A|(?<=[{}]))([^{}]*)\{([^{}]*)\}")
_CSS_MEANING = re.compile(r"line-through|vertical-align\s*:\s*su[bp]|font-weight\s*:\s*(?:bold|[6-9]00)")
_CLASS_SELECTOR = re.compile(r"([a-z\d]*)\.([\w-]+)")


def decode_page(content: bytes) -> str:
    return decode_text(content, EncodingDetector.find_declared_encoding(content, is_html=True))


def parse(markup: str, stylesheet: str = "") -> html.HtmlElement:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    if markup.lower().count("<font") - markup.lower().count("</font") > _MAX_DEPTH // 10:
        markup = _FONT_TAG.sub("", markup)
    markup = _SELF_CLOSED.sub(r"<\1\2></\1>", markup)
    # The parser wants one element at least, and bytes if the page declares an encoding.
    page = html.document_fromstring(markup.encode() + b"<p>", parser)
    if fatal := parser.error_log.filter_from_fatals():
        if "depth" in fatal[0].message:
            raise ValueError(f"its tags nest over {_MAX_DEPTH:,} deep, the limit")
        raise ValueError(f"its HTML cannot be read to the end: {fatal[0].message}")
    _apply_classes(page, [stylesheet, *(sheet.text or "" for sheet in page.iter("style"))])
    etree.strip_elements(page, *_NOT_TEXT, with_tail=False)
    return page


def _as_alignment(rule: str) -> str:
    """Some raise or lower text by moving it a part of its own height."""
    moved = re.search(r"(?<![\w-])top\s*:\s*(-?)0?\.[2-6]\d*em", rule) if "relative" in rule else None
    return f"{rule};vertical-align:{'sup' if moved[1] else 'sub'}" if moved else rule


def _apply_classes(page: html.HtmlElement, stylesheets: list[str]) -> None:
    """Word processors export bold, struck and raised text as a class and a rule for it."""
    styles = {
        named.groups(): ";".join(meanings)
        for sheet in stylesheets
        for selectors, rule in _CSS_RULE.findall(sheet)
        if (meanings := _CSS_MEANING.findall(_as_alignment(rule)))
        for selector in selectors.split(",")
        if (named := _CLASS_SELECTOR.fullmatch(selector.strip()))
    }
    for element in page.iter("span", "p", "li", "td", "tr", "a", "b", "strong", "em", "i") if styles else ():
        selectors = product(("", element.tag), element.get("class", "").split())
        if found := [styles[selector] for selector in selectors if selector in styles]:
            element.set("style", ";".join([element.get("style", ""), *found]))
