"""HTML to text with one block to a paragraph, and a web page to its article."""

import re
from collections.abc import Iterable

from bs4.dammit import EncodingDetector
from lxml import etree, html

from ...files.reading import decode_text
from .walk import light_markdown

_NOT_TEXT = ("title", "script", "style", "template", "noscript", "svg", "iframe", "select", "textarea")
_AROUND_THE_ARTICLE = {"nav", "footer", "aside", "dialog"}
_ROLES = {"navigation", "banner", "contentinfo", "complementary", "search", "dialog", "alertdialog"}
# Classes and ids by which pages without those tags mark the same things.
_NAMES = re.compile(
    r"(?<![a-z])(?:(?:top|main|site)?nav(?:bar|box|igation)?|footer|sidebar|breadcrumbs?|comments|toc"
    r"|advert(?:isement)?s?|newsletter|consent|cookies?[-_](?:banner|bar|notice)"
    r"|skip-link|jump-link|editsection|headerlink|reflist)(?![a-z])",
    re.IGNORECASE,
)
_NAMED_TAGS = {"div", "section", "span", "a", "p", "ul", "ol", "table", "td"}
# An aside with one of these names belongs to the article.
_CALLOUT = re.compile(r"\b(?:admonition|callout|caution|danger|important|note|tip|warning)\b", re.IGNORECASE)
_UNDISPLAYED = re.compile(r"display\s*:\s*none")
# A block of several links with less than this share of other letters is a menu.
_MENU_TEXT_SHARE = 0.1


def article_text(content: bytes) -> str:
    """The page without its scripts, navigation, sidebars and footers."""
    page = parse(decode_text(content, EncodingDetector.find_declared_encoding(content, is_html=True)))
    letters = _letters(page)
    _drop([element for element in page.iterdescendants() if _is_furniture(element, letters)])
    articles = page.xpath("//main | //*[@role='main']") or page.xpath("//article")
    if len(articles) == 1 and 2 * _letters(articles[0]) > _letters(page):
        page = articles[0]
    else:
        _drop(page.xpath("//header[not(.//h1 or ancestor::article or ancestor::section or ancestor::main)]"))
    if not (text := light_markdown(page)):
        raise ValueError("the page has no article text; if scripts write it, save the page from a browser")
    return text


def parse(markup: str) -> html.HtmlElement:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # The parser wants one element at least, and bytes if the page declares an encoding.
    page = html.document_fromstring(markup.encode() + b"<p>", parser)
    if fatal := parser.error_log.filter_from_fatals():
        raise ValueError(f"its HTML cannot be read to the end: {fatal[0].message}")
    etree.strip_elements(page, *_NOT_TEXT, with_tail=False)
    return page


def _is_furniture(element: html.HtmlElement, page_letters: int) -> bool:
    names = f"{element.get('class')} {'' if _is_titled_section(element) else element.get('id')}"
    if element.tag == "aside" and _CALLOUT.search(f"{names} {element.get('role')}"):
        return False
    if element.tag in _AROUND_THE_ARTICLE or element.get("role") in _ROLES:
        return True
    if element.tag == "button":  # unless a sentence names it, or it is a heading that unfolds its section
        return not (element.tail or "").strip() and element.get("aria-expanded") is None
    if (
        (element.tag in _NAMED_TAGS and _NAMES.search(names))
        or element.get("hidden") is not None
        or _UNDISPLAYED.search(element.get("style", ""))
    ):
        # A wrapper such as "has-sidebar" holds the article too.
        return not element.xpath(".//main | .//article//h1") and 2 * _letters(element) < page_letters
    return element.tag in ("div", "ul") and _is_menu(element)


def _is_titled_section(element: html.HtmlElement) -> bool:
    """Its id is made from its title, which may well be "Navigation"."""
    return element.tag == "section" or "section" in element.classes


def _is_menu(element: html.HtmlElement) -> bool:
    links = element.xpath("a[@href] | li/a[@href]")
    if len(links) < 2 or element.xpath("ancestor::article | ancestor::main"):
        return False
    return sum(map(_letters, links)) > (1 - _MENU_TEXT_SHARE) * _letters(element)


def _letters(element: html.HtmlElement) -> int:
    return sum(map(str.isalnum, element.text_content()))


def _drop(elements: Iterable[html.HtmlElement]) -> None:
    for element in elements:
        element.clear(keep_tail=True)
