"""An OpenDocument text to HTML. Its elements are close enough to HTML's to be renamed one by one."""

import posixpath
import re
import zipfile
from typing import Any

from lxml import etree

from ...files.reading import office_file
from .equations import equation_text
from .html_text import parse
from .numbering import numeral
from .packages import parse_xml, xml_part
from .walk import MARK, light_markdown

_TAGS = {
    **{"p": "p", "list": "ul", "list-item": "li", "list-header": "div", "line-break": "br", "section": "div"},
    **{"table": "table", "table-header-rows": "thead", "table-row": "tr", "table-cell": "td"},
    **{"note-body": "div", "text-box": "div"},
}
_UNSHOWN = (
    *("tracked-changes", "annotation", "note-citation", "table-of-content", "covered-table-cell", "number"),
    *("desc", "binary-data", "forms", "hidden-paragraph", "sequence-decls", "index-title-template"),
)
_MAX_STYLE_CHAIN = 20
_WIDEST_GAP = 80


def odt_text(content: bytes) -> str:
    with office_file(content, "ODT") as file:
        archive = zipfile.ZipFile(file)
        document = parse_xml(archive.read("content.xml"))
        styles = _Styles([xml_part(archive, "styles.xml"), document])
        body = document.find("{*}body")
        etree.strip_elements(body, *(f"{{*}}{name}" for name in _UNSHOWN), with_tail=False)
        for frame in body.iter("{*}frame"):
            etree.strip_elements(frame, "{*}title", with_tail=False)
        for embedded in body.iter("{*}object"):
            formula = xml_part(archive, posixpath.normpath(f"{_get(embedded, 'href')}/content.xml"))
            embedded.text = (
                equation_text(formula) if formula is not None and formula.tag.endswith("}math") else ""
            )
        _move_asides(body)
        _Marks(styles).add(body)
        _rename(body, styles)
    markup = etree.tostring(body, method="html", encoding="unicode")
    # Each line of code is a paragraph of its own.
    return light_markdown(parse(re.sub(r"</pre>\s*<pre>", "\n", markup)))


def _get(element: Any, name: str, default: str = "") -> str:
    """An attribute, whatever its namespace."""
    items = () if element is None else element.items()
    return next((value for key, value in items if key.endswith(f"}}{name}")), default)


class _Styles:
    def __init__(self, roots: list[Any]) -> None:
        found = [
            each
            for root in roots
            if root is not None
            for each in root.iter("{*}style", "{*}list-style", "{*}outline-style")
        ]
        self._styles = {_get(each, "name"): each for each in found if each.tag.endswith("}style")}
        self.lists = {_get(each, "name"): each for each in found if each.tag.endswith("}list-style")}
        self.outline = next((each for each in found if each.tag.endswith("}outline-style")), None)

    def chain(self, element: Any) -> list[Any]:
        styles: list[Any] = []
        name = _get(element, "style-name")
        while name in self._styles and len(styles) < _MAX_STYLE_CHAIN:
            styles.append(self._styles[name])
            name = _get(styles[-1], "parent-style-name")
        return styles

    def is_named(self, element: Any, name: str) -> bool:
        return any(_get(style, "name") == name for style in self.chain(element))

    def css(self, element: Any) -> str:
        settings = [style.find("{*}text-properties") for style in self.chain(element)]

        def value(name: str) -> str:
            return next(filter(None, (_get(each, name) for each in settings)), "")

        if "none" in (value("display"), _get(element, "display")) or value("text-line-through-style") not in (
            "",
            "none",
        ):
            return "text-decoration:line-through"
        css = "font-weight:bold;" * (value("font-weight") == "bold")
        if shift := re.match(r"super|[1-9]|(sub|-)", value("text-position")):
            css += "vertical-align:sub" if shift[1] else "vertical-align:super"
        return css


class _Marks:
    """Counts list items and numbered headings, as the file stores only how to write their numbers."""

    def __init__(self, styles: _Styles) -> None:
        self._styles = styles
        self._counts: dict[str, list[int]] = {}  # by a list's id, and by its style for the last such list

    def add(self, body: Any) -> None:
        outline: list[int] = []
        for element in body.iter("{*}list", "{*}h"):
            parent = element.getparent().tag
            if element.tag.endswith("}list") and not parent.endswith(("}list-item", "}list-header")):
                name, continued = _get(element, "style-name"), _get(element, "continue-list")
                continued = continued or (name if _get(element, "continue-numbering") == "true" else "")
                counts = self._counts.get(continued, []) if continued else []
                self._counts[name] = self._counts[_get(element, "id")] = counts
                self._add_items(element, self._styles.lists.get(name), counts, 1)
            elif element.tag.endswith("}h") and not parent.endswith("}list-item"):
                level = int(_get(element, "outline-level", "1"))
                if _get(element, "is-list-header") != "true":
                    mark = _next_mark(self._styles.outline, outline, min(level, 10), "")
                    element.text = f"{mark.strip('-')} {element.text or ''}"

    def _add_items(self, items: Any, style: Any, counts: list[int], level: int) -> None:
        for item in items:
            if item.tag.endswith("}list-item") and len(item) and not item[0].tag.endswith("}list"):
                item.set(MARK, _next_mark(style, counts, level, _get(item, "start-value")))
            for nested in item.iterchildren("{*}list"):
                self._add_items(
                    nested, self._styles.lists.get(_get(nested, "style-name"), style), counts, level + 1
                )


def _next_mark(style: Any, counts: list[int], level: int, start: str) -> str:
    levels = {int(_get(each, "level", "0")): each for each in (() if style is None else style)}
    del counts[level:]
    while len(counts) < level:
        counts.append(int(_get(levels.get(len(counts) + 1), "start-value", "1")) - (len(counts) + 1 == level))
    counts[-1] = int(start) if start else counts[-1] + 1
    own = levels.get(level)
    if not _get(own, "num-format"):
        return "-"
    shown = range(max(level - int(_get(own, "display-levels", "1")), 0), level)
    numbers = (numeral(counts[index], _get(levels.get(index + 1), "num-format")) for index in shown)
    return f"{_get(own, 'num-prefix')}{'.'.join(numbers)}{_get(own, 'num-suffix')}".strip()


def _move_asides(body: Any) -> None:
    """A footnote or a text box is stored in the middle of the sentence that it is anchored to."""
    body.extend(list(body.iter("{*}note-body", "{*}text-box")))


def _rename(body: Any, styles: _Styles) -> None:
    has_title = any(styles.is_named(each, "Title") for each in body.iter("{*}p"))
    for element in body.iter():
        name = element.tag.rpartition("}")[2]
        attributes = {
            "style": styles.css(element),
            "colspan": _get(element, "number-columns-spanned"),
            "rowspan": _get(element, "number-rows-spanned"),
            MARK: element.get(MARK),
        }
        if name == "h":
            element.tag = f"h{min(int(_get(element, 'outline-level', '1')) + has_title, 6)}"
        elif name == "p" and styles.is_named(element, "Title"):
            element.tag = "h1"
        elif name == "p" and styles.is_named(element, "Preformatted_20_Text"):
            element.tag = "pre"
        else:
            element.tag = _TAGS.get(name, "span")
        if name in ("s", "tab"):
            element.text = " " * min(int(_get(element, "c", "1")), _WIDEST_GAP)
        if name in ("body", "text"):
            element.tag = "div"
        element.attrib.clear()
        element.attrib.update({key: value for key, value in attributes.items() if value})
