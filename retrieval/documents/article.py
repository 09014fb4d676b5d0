"""A web page to its article.

Losing a sentence is worse than keeping an advert. So a part goes only if its tag or name says that
it is furniture, or if it is made of links and stands outside the page's running text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from lxml import etree
from lxml.html import HtmlElement

from .html_text import decode_page, parse
from .walk import HEADINGS, light_markdown

_AROUND_THE_ARTICLE = {"nav", "footer", "aside", "dialog"}
_ROLES = {"navigation", "banner", "contentinfo", "complementary", "search", "dialog", "alertdialog", "menu"}
# Classes and ids by which pages without those tags mark the same things.
_NAMES = re.compile(
    r"(?<![a-z])(?:(?:top|main|site)?nav(?:bar|box|igation|header|footer)?|footer|sidebar|breadcrumbs?|comments"
    r"|toc|advert(?:isement)?s?|newsletter|consent|cookies?[-_](?:banner|bar|notice)|modal|skip-link|jump-link"
    r"|editsection|headerlink|printfooter|catlinks|noprint|mw-portlet|comment-(?:form|respond)|pagination"
    r"|related-?posts|outbrain|taboola|teads|sharedaddy|byline|author-?bio)(?![a-z])",
    re.IGNORECASE,
)
# These may also name the article's own subject, so they count only on a part with many links.
_LINK_NAMES = re.compile(
    r"share|sharing|social|related|recommend|promo|sponsor|popular|trending|menu|dropdown|widget|teaser",
    re.IGNORECASE,
)
_NAMED_TAGS = {"div", "section", "span", "a", "p", "ul", "ol", "table", "td", "form"}
# An aside with one of these names belongs to the article.
_CALLOUT = re.compile(
    r"\b(?:admonition|callout|caution|danger|important|(?:foot)?note|tip|warning)\b", re.IGNORECASE
)
_PANEL = re.compile(r"accordion|answer|collaps|faq|tab-?pane|tab-?content|toggle|spoiler", re.IGNORECASE)
_UNDISPLAYED = re.compile(r"display\s*:\s*none")
_BODY_NAMES = re.compile(r"(?:article|entry|post|story)[-_]*(?:body|content|text)(?![\w-])", re.IGNORECASE)
_CONTAINERS = {"body", "div", "main", "article", "section", "form", "center", "table", "tbody", "tr", "td"}
# Shares of a part's letters that are in links.
_MENU, _MANY_LINKS = 0.9, 0.25
# The running text lies in the innermost container with this share of the letters outside links.
_CORE = 0.6
# A container with a paragraph of this many letters is running text itself.
_PARAGRAPH = 100


@dataclass(slots=True)
class _Count:
    letters: int = 0
    linked: int = 0
    links: int = 0
    teasers: int = 0  # headings that lead to another page
    has_title: bool = False
    has_article: bool = False

    @property
    def prose(self) -> int:
        return self.letters - self.linked


Counts = dict[HtmlElement, _Count]


def article_text(content: bytes) -> str:
    """The page without its scripts, navigation, sidebars, footers and links to other articles."""
    page = parse(decode_page(content))
    counts, panels = _count(page), _panel_ids(page)
    _drop(page, lambda element: _is_furniture(element, counts[element], counts[page], panels))
    counts = _count(page)
    root = _declared_article(page, counts)
    is_declared = root is not page
    if not is_declared:
        for header in page.xpath(
            "//header[not(.//h1 or ancestor::article or ancestor::section or ancestor::main)]"
        ):
            header.clear(keep_tail=True)
    title = _title(root)
    _drop_around_core(root, counts, is_declared)
    if title is not None:
        title.tail, root.text = root.text, None
        root.insert(0, title)
    if not (text := light_markdown(root)):
        raise ValueError("the page has no article text; if scripts write it, save the page from a browser")
    return text


def _count(page: HtmlElement) -> Counts:
    """Children before parents, so that each letter is counted once however deep it lies."""
    counts: Counts = {}
    for element in reversed(list(page.iter())):
        count = counts[element] = _Count(_letters(element.text), has_title=element.tag == "h1")
        for child in element:
            inner = counts[child]
            count.letters += inner.letters + _letters(child.tail)
            count.linked += inner.linked
            count.links += inner.links
            count.teasers += inner.teasers
            count.has_article |= inner.has_article
            count.has_title |= inner.has_title
        count.has_article |= element.tag == "main" or (element.tag == "article" and count.has_title)
        if element.tag == "a" and _is_link(element):
            count.linked, count.links = count.letters, 1
        if element.tag in HEADINGS[1:] and count.letters:
            link = next((each for each in (element.getparent(), *element) if each.tag == "a"), None)
            leads_away = link is not None and _is_link(link) and "#" not in link.get("href")
            count.teasers = int(leads_away and count.linked in (0, count.letters))
    return counts


def _is_link(anchor: HtmlElement) -> bool:
    """An address to write to or call is information, and an accordion's question is a heading."""
    href = anchor.get("href")
    unfolds = any(name in anchor.attrib for name in ("aria-expanded", "data-toggle", "data-bs-toggle"))
    return href is not None and not href.startswith(("mailto:", "tel:")) and not unfolds


def _letters(text: str | None) -> int:
    return len("".join(text.split())) if text and any(map(str.isalnum, text)) else 0


def _panel_ids(page: HtmlElement) -> set[str]:
    """The parts that a click unfolds."""
    targets = page.xpath("//@aria-controls | //@data-target | //@data-bs-target | //a[@data-toggle]/@href")
    return {name.removeprefix("#") for target in targets for name in target.split()}


def _drop(root: HtmlElement, is_unwanted: Callable[[HtmlElement], bool]) -> None:
    unwanted = []
    events = etree.iterwalk(root, events=("start",))
    for _, element in events:
        if element is not root and is_unwanted(element):
            unwanted.append(element)
            events.skip_subtree()
    for element in unwanted:
        element.clear(keep_tail=True)


def _opens_heading(link: HtmlElement) -> bool:
    """As when Sphinx links a FAQ's question back to the contents."""
    parent = link.getparent()
    return parent.tag in HEADINGS and parent.text_content().strip().startswith(link.text_content().strip())


def _is_furniture(element: HtmlElement, count: _Count, page: _Count, panels: set[str]) -> bool:
    tag, role = element.tag, element.get("role")
    names = f"{element.get('class')} {'' if _is_titled_section(element) else element.get('id')}"
    if tag == "aside" and _CALLOUT.search(f"{names} {role}"):
        return False
    if tag in _AROUND_THE_ARTICLE or role in _ROLES:
        return not count.has_article
    if tag == "button":  # unless a sentence names it, or it is a heading that unfolds its section
        unfolds = element.get("aria-expanded") is not None or element.getparent().tag in (*HEADINGS, "dt")
        return not ((element.tail or "").strip() or unfolds or element.text_content().rstrip().endswith("?"))
    if tag == "a" and count.letters and _opens_heading(element):
        return False
    # A wrapper such as "has-sidebar" holds the article too.
    if count.has_article or 2 * count.letters >= page.letters:
        return False
    if tag in _NAMED_TAGS and _NAMES.search(names):
        return True
    if element.get("hidden") is not None or _UNDISPLAYED.search(element.get("style", "")):
        return not _is_folded(element, names, panels)
    has_many_links = count.links > 1 and count.linked > _MANY_LINKS * count.letters
    return tag in _NAMED_TAGS and has_many_links and bool(_LINK_NAMES.search(names))


def _is_titled_section(element: HtmlElement) -> bool:
    """Its id is made from its title, which may well be "Navigation" or "Parental consent"."""
    if element.tag == "section" or "section" in element.get("class", "").split():
        return True
    heading = next(element.iterchildren(*HEADINGS), None) if element.get("id") else None
    # Readers' comments are headed "Comments" too.
    if heading is None or element.get("id") in ("comments", "toc"):
        return False
    title = heading.text_content().lower()
    return any(name.lower() in title for name in _NAMES.findall(element.get("id")))


def _is_folded(element: HtmlElement, names: str, panels: set[str]) -> bool:
    before = element.getprevious()
    return (
        element.get("id") in panels
        or element.get("hidden") == "until-found"
        or element.get("role") in ("tabpanel", "region")
        or bool(_PANEL.search(names))
        or (
            before is not None
            and (before.get("aria-expanded") == "false" or before.text_content().rstrip().endswith("?"))
        )
    )


def _declared_article(page: HtmlElement, counts: Counts) -> HtmlElement:
    """The innermost part that the page marks as its content, and that holds most of its text."""
    root = page
    named = [
        each
        for each in page.iter("div", "section")
        if _BODY_NAMES.search(f"{each.get('itemprop')} {each.get('class')} {each.get('id')}")
    ]
    for found in (page.xpath("//main | //*[@role='main']"), page.findall(".//article"), named):
        whole = counts[root]
        # Teasers are articles too, but small ones.
        parts = [each for each in found if not counts[each].teasers or 2 * counts[each].prose > whole.prose]
        if len(parts) != 1 or not whole.prose >= counts[parts[0]].prose > whole.prose / 2:
            continue
        # Within what is already marked as content, text with few links around it is content too.
        part = counts[parts[0]]
        if root is page or whole.linked - part.linked > _MANY_LINKS * (whole.letters - part.letters):
            root = parts[0]
    return root


def _title(root: HtmlElement) -> HtmlElement | None:
    """If the article has no <h1>, the last one before it, with a subtitle that shares its <header>."""
    if root.find(".//h1") is not None:
        return None
    found = root.xpath("preceding::h1[normalize-space()][1]")
    return next(iter(found[0].xpath("parent::header[ancestor::article]") or found), None) if found else None


def _drop_around_core(root: HtmlElement, counts: Counts, is_declared: bool) -> None:
    """Go down to the running text, and drop the menus and teasers that stand beside the way there."""
    least, element = _CORE * counts[root].prose, root
    while least:
        core = next(
            (each for each in element if each.tag in _CONTAINERS and counts[each].prose > least), None
        )
        if core is None or any(counts[each].prose > _PARAGRAPH for each in element.iterchildren("p")):
            break
        for child in element:
            if child is not core and child.tag != "h1":
                _drop_links(child, counts)
        element = core
    if not is_declared:
        _drop(element, lambda each: each.tag == "div" and _is_menu(each, counts[each]))


def _drop_links(part: HtmlElement, counts: Counts) -> None:
    def is_links(element: HtmlElement) -> bool:
        count = counts[element]
        if element.tag not in (*_CONTAINERS, "ul", "ol", "header") or count.has_title:
            return False
        return count.teasers > 1 or count.linked > count.prose

    if is_links(part):
        part.clear(keep_tail=True)
    else:
        _drop(part, is_links)


def _is_menu(element: HtmlElement, count: _Count) -> bool:
    return count.links > 1 and count.linked > _MENU * count.letters and element.find("a") is not None
