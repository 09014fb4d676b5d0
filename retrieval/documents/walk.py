"""The one walk over HTML. Every format with markup is converted to HTML and written out here."""

import re
from dataclasses import dataclass

from lxml import etree
from lxml.html import HtmlElement

from .blocks import CONTENTS_TITLE, Block, Kind, written
from .equations import equation_text
from .inline import lowered, one_line, raised
from .numbering import numeral
from .tables import Cell, table_blocks

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
# What converters use for things that HTML cannot say: an item's own mark, and the end of a page.
MARK, PAGE_BREAK = "data-pgchat-mark", "data-pgchat-page"

_LISTS = ("ul", "ol", "menu")
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl"),
    *("dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "hr", "legend", "li"),
    *("main", "nav", "p", "pre", "section", "summary", "table", "td", "th", "tr", *HEADINGS, *_LISTS),
}
_STRUCK = {"del", "s", "strike"}
_BOLD_STYLE = re.compile(r"font-weight\s*:\s*(?:bold|[6-9]00)")
_PLAIN_STYLE = re.compile(r"font-weight\s*:\s*(?:normal|400)")
_SHIFT_STYLE = re.compile(r"vertical-align\s*:\s*(sup|sub)")
_LIST_STYLE = re.compile(r"\b(lower|upper) ?-?(alpha|latin|roman)")
_BULLET = re.compile(r"[•●◦▪■‣·] ?")
_ENTRY_NUMBER = re.compile(r"\(?(\d{1,3})[.)] ")
_NOTE_NUMBER = re.compile(r"\[?\d{1,3}\]?")
_MAX_LABEL, _MAX_QUESTION = 100, 250
# A line this long was broken to fit, unless it ends a sentence.
_FULL_LINE = 60
_WIDEST_CELL = 1000


def light_markdown(root: HtmlElement) -> str:
    return written(_Walk(root, _layout_tables(root)).blocks)


@dataclass(slots=True)
class _List:
    style: str | None  # None for bullets
    number: int
    step: int = 1
    is_new: bool = True


@dataclass(slots=True)
class _Item:
    mark: str  # until it is written
    depth: int
    opens_list: bool


class _Walk:
    """Collects `blocks`. It keeps stacks and does not recurse, as old pages nest thousands of tags."""

    def __init__(self, root: HtmlElement, layout_tables: set[HtmlElement]) -> None:
        self.blocks: list[Block] = []
        self.is_bold = True  # all of its text
        self._layout_tables = layout_tables
        self._lines: list[list[str]] = [[]]
        self._plain_lines: set[int] = set()
        self._bold: list[HtmlElement] = []
        self._titles: list[HtmlElement] = []
        self._lists: list[_List] = []
        self._items: list[_Item] = []
        self._definitions: list[int] = []
        self._headed_lists: set[HtmlElement | None] = set()  # definition lists whose terms are headings
        self._inner_link: HtmlElement | None = None  # the open link to a place on this page
        self._has_links = self._has_unlinked_words = False  # in the paragraph so far
        self._next_question: int | None = None  # the number that a FAQ's next entry would have
        events, skipped = etree.iterwalk(root, events=("start", "end")), None
        for event, element in events:
            if event == "end":
                if element is not skipped:
                    self._close(element)
                if element is not root:
                    self._add(element.tail)
            elif self._read_whole(element):
                events.skip_subtree()
                skipped = element
            else:
                self._open(element)
                self._add(element.text)
        self._flush()

    def _read_whole(self, element: HtmlElement) -> bool:
        """Take in an element whose children need no walk, and say whether it was one."""
        tag, style = element.tag, element.get("style", "")
        if _is_struck(element) or _is_anchor_sign(element) or self._is_note_link(element):
            return True
        if tag in _LISTS and not self._lists and _is_contents(element):
            self._flush()
            return self._drop_contents_title()
        if shift := _SHIFT_STYLE.search(style):
            tag = shift[1] if tag == "span" else tag
        if tag in ("sup", "sub"):
            self._add_shifted(element, tag)
        elif tag == "math":
            self._add(equation_text(element))
        elif self._titles:
            return False
        elif tag == "pre":
            self._add_code(element)
        elif tag == "table" and element not in self._layout_tables:
            self._add_table(element)
        else:
            return False
        return True

    def _is_note_link(self, element: HtmlElement) -> bool:
        """A number that links within the page and touches a word: a footnote's mark, or its way back."""
        if element.tag != "a" or "#" not in element.get("href", "") or len(element) > 1:
            return False
        before = "".join(self._lines[-1][-1:])[-1:]
        touches = (
            before.isalnum()
            or before in (".", ",")
            or (not before.strip() and (element.tail or "")[:1].isalnum())
        )
        return touches and bool(_NOTE_NUMBER.fullmatch(element.text or ""))

    def _drop_contents_title(self) -> bool:
        """Whether the list of links that follows is a table of contents. One with a lead-in is text."""
        if self.blocks and CONTENTS_TITLE.fullmatch(self.blocks[-1].text):
            self.blocks.pop()
            return True
        return not (self.blocks and self.blocks[-1].text.endswith(":"))

    def _open(self, element: HtmlElement) -> None:
        tag, style = element.tag, element.get("style", "")
        if tag in _BLOCKS:
            self._flush()
        if tag == "br":
            self._lines.append([])
        elif tag == "li":
            self._open_item(element)
        elif tag in _LISTS:
            self._lists.append(_list(element))
        elif tag == "a" and element.get("href", "").startswith("#") and element.get("href") != "#":
            self._inner_link = element
        elif tag == "dd":
            self._definitions.append(len(self.blocks))
        elif _is_title(element) and not self._titles:
            self._flush()
            self._titles.append(element)
        if (tag in ("b", "strong") and not _PLAIN_STYLE.search(style)) or _BOLD_STYLE.search(style):
            self._bold.append(element)

    def _close(self, element: HtmlElement) -> None:
        if self._titles and self._titles[-1] is element:
            self._add_title(self._titles.pop())
        elif element.tag in _BLOCKS:
            self._flush()
        if self._bold and self._bold[-1] is element:
            self._bold.pop()
        if element is self._inner_link:
            self._inner_link = None
        elif element.tag == "li":
            self._items.pop()
        elif element.tag in _LISTS:
            self._lists.pop()
        elif element.tag == "dd":
            self._join_definition(self._definitions.pop(), element)
        elif element.get(PAGE_BREAK) is not None:
            self.blocks.append(Block(Kind.PAGE_BREAK))

    def _open_item(self, element: HtmlElement) -> None:
        items = self._lists[-1] if self._lists else _List(None, 1, is_new=False)
        items.number = _integer(element.get("value"), items.number)
        mark = element.get(MARK) or ("-" if items.style is None else f"{numeral(items.number, items.style)}.")
        depth = self._items[-1].depth if self._items else 0
        if self._items and self._items[-1].mark:
            depth -= 1  # an item with no text of its own is no parent
        elif len(self._lists) > len(self._items) + 1 and self.blocks:  # a list directly in a list
            depth = max(depth, min(self.blocks[-1].depth, len(self._lists) - 1))
        self._items.append(_Item(mark, depth + 1, items.is_new))
        items.number += items.step
        items.is_new = False

    def _add(self, text: str | None) -> None:
        if text:
            self._lines[-1].append(text)
            if not any(map(str.isalnum, text)):
                return
            self._has_links |= self._inner_link is not None
            self._has_unlinked_words |= self._inner_link is None
            if not self._bold:
                self._plain_lines.add(len(self._lines) - 1)
                self.is_bold = False

    def _add_shifted(self, element: HtmlElement, tag: str) -> None:
        text, parent = element.text_content(), element.getparent()
        is_link = element.find(".//a[@href]") is not None or (
            parent is not None and parent.tag == "a" and parent.get("href") and not parent.text
        )
        if tag == "sup" and is_link and len(text) < _FULL_LINE:  # a footnote's mark
            return
        before = "".join(self._lines[-1][-3:])[-20:]
        shifted = (raised if tag == "sup" else lowered)(one_line(text), before)
        self._lines[-1].append(shifted + " " * text[-1:].isspace())

    def _add_code(self, element: HtmlElement) -> None:
        self._flush()
        for part in list(element.iterdescendants()):
            if _is_struck(part):
                part.clear(keep_tail=True)
            elif part.tag in ("sup", "sub"):
                shifted = (raised if part.tag == "sup" else lowered)(one_line(part.text_content()), "x")
                part.clear(keep_tail=True)
                part.text = shifted
        for line_end in element.iter("br", "div"):
            if line_end.tag == "br" or line_end.find("br") is None:
                line_end.tail = "\n" + (line_end.tail or "").removeprefix("\n")
        lines = [line.rstrip() for line in element.text_content().splitlines()]
        if text := "\n".join(lines).strip("\n"):
            self._emit(Block(Kind.CODE, text))

    def _add_table(self, table: HtmlElement) -> None:
        self._flush()
        rows: list[list[Cell]] = [[]]
        above = []  # a browser shows the caption there, and any text that is in no cell
        events = etree.iterwalk(table, events=("start", "end"))
        for event, element in events:
            if event == "end":
                above.append("" if element is table else element.tail or "")
            elif element.tag == "tr" and _is_struck(element):
                events.skip_subtree()
            elif element.tag == "caption":
                above.append(self._cell(element).text)
                events.skip_subtree()
            elif element.tag in ("td", "th"):
                rows[-1].append(self._cell(element))
                events.skip_subtree()
            else:
                rows += [[]] * (element.tag == "tr")
                above.append(element.text or "")
        if text := one_line(" ".join(above)):
            self._emit(Block(Kind.PARAGRAPH, text))
        for block in table_blocks(rows):
            self._emit(block)

    def _cell(self, element: HtmlElement) -> Cell:
        if len(element) or element.get("style"):
            inner = _Walk(element, self._layout_tables)
            is_bold = inner.is_bold
            # A column's name is broken over lines only to fit.
            text = _cell_text(inner.blocks, "" if is_bold or element.tag == "th" else ";")
        else:
            text, is_bold = one_line(element.text or ""), False
        group = next(element.iterancestors("thead", "table"))
        is_header = element.tag == "th" or is_bold or group.tag == "thead"
        columns, rows = (max(_integer(element.get(name), 1), 1) for name in ("colspan", "rowspan"))
        return Cell(text, is_header and bool(text), min(columns, _WIDEST_CELL), rows)

    def _add_title(self, element: HtmlElement) -> None:
        text = one_line(" ".join("".join(line) for line in self._lines))
        self._lines, self._plain_lines = [[]], set()
        if text and element.tag in HEADINGS:
            if self.blocks and CONTENTS_TITLE.fullmatch(self.blocks[-1].text):
                self.blocks.pop()  # its list went with the navigation
            self._emit(Block(Kind.HEADING, text, level=int(element.tag[1])))
        elif text:
            heading = next(element.iter(*HEADINGS), None)
            kind, level = (Kind.LABEL, 0) if heading is None else (Kind.HEADING, int(heading.tag[1]))
            if _is_synonym(element) and self.blocks and self.blocks[-1].kind is kind is Kind.LABEL:
                self.blocks[-1].text += f", {text}"
            else:
                self._emit(Block(kind, text, level))
        self._has_links = self._has_unlinked_words = False

    def _join_definition(self, start: int, definition: HtmlElement) -> None:
        """A term and its one paragraph read as "Term: meaning", unless an earlier term would head them."""
        if not 0 < start < len(self.blocks) or (term := self.blocks[start - 1]).kind is not Kind.LABEL:
            return
        meaning, owner = self.blocks[-1], next(definition.iterancestors("dl"), None)
        is_plain = len(self.blocks) == start + 1 and meaning.kind is Kind.PARAGRAPH and not meaning.mark
        if is_plain and not term.text.endswith("?") and owner not in self._headed_lists:
            meaning.text = f"{term.text.removesuffix(':').rstrip()}: {meaning.text}"
            del self.blocks[-2]
        else:
            self._headed_lists.add(owner)

    def _flush(self) -> None:
        """End the paragraph. A line break in it starts another, unless the sentence runs on."""
        if self._titles:
            self._lines[-1].append(" ")
            return
        if self._lines == [[]]:
            return
        lines = [one_line("".join(line)) for line in self._lines]
        plain_lines, self._lines, self._plain_lines = self._plain_lines, [[]], set()
        first_block, start = len(self.blocks), 0
        for end, line in enumerate(lines, start=1):
            is_bold = plain_lines.isdisjoint((start, end - 1))
            if end < len(lines) and _runs_on(line, lines[end], is_bold):
                continue
            if text := " ".join(lines[start:end]):
                self._add_paragraph(text, is_bold)
            start = end
        for block in self.blocks[first_block:]:
            block.is_link = self._has_links and not (self._has_unlinked_words or block.depth)
        self._has_links = self._has_unlinked_words = False

    def _add_paragraph(self, text: str, is_bold: bool) -> None:
        in_list = bool(self._items and self._items[-1].depth)
        if not in_list and (bullet := _BULLET.match(text)) and text[bullet.end() :]:
            self.blocks.append(Block(Kind.PARAGRAPH, text[bullet.end() :], depth=1, mark="-"))
        else:
            is_label = is_bold and not in_list and (self._is_faq_entry(text) or _is_label(text))
            self._emit(Block(Kind.LABEL if is_label else Kind.PARAGRAPH, text))

    def _is_faq_entry(self, text: str) -> bool:
        """Whether a bold line is a numbered question, or carries on their numbers: "4. It crashes!"."""
        found = _ENTRY_NUMBER.match(text)
        if not found or len(text) > _MAX_QUESTION:
            return False
        if is_entry := text.endswith("?") or int(found[1]) == self._next_question:
            self._next_question = int(found[1]) + 1
        return is_entry

    def _emit(self, block: Block) -> None:
        item = self._items[-1] if self._items else None
        if item and item.depth:
            if block.kind is Kind.LABEL and not item.mark:
                block.kind = Kind.PARAGRAPH
            if block.kind in (Kind.HEADING, Kind.LABEL):  # the list only lays out sections
                block.text = f"{item.mark.strip('-')} {block.text}".lstrip()
                item.depth = 0
            elif item.mark and block.kind is Kind.PARAGRAPH:
                block.mark, block.opens_list = item.mark, item.opens_list
            elif item.mark.strip("-"):
                self.blocks.append(Block(Kind.PARAGRAPH, depth=item.depth, mark=item.mark))
            block.depth, item.mark = item.depth, ""
        self.blocks.append(block)


def _layout_tables(root: HtmlElement) -> set[HtmlElement]:
    """Tables that arrange a page and hold no data. Their cells are read as blocks."""
    tables = {table for table in root.iter("table") if table.get("role") in ("presentation", "none")}
    for element in root.iter("table", "pre", *HEADINGS):
        for ancestor in element.iterancestors("th", "table"):
            if ancestor.tag == "table":
                has_header = ancestor.find("thead") is not None if ancestor not in tables else False
                if element.tag == "table" or not has_header:
                    tables.add(ancestor)
                break
            if element.tag != "table":
                break
    for table in root.iter("table"):
        if table not in tables:
            widths = [len(row) for row in table.iter("tr")]
            if max(widths, default=0) < 2 or (len(widths) == 1 and len(table.findall(".//p")) > widths[0]):
                tables.add(table)
    return tables


def _list(element: HtmlElement) -> _List:
    if element.tag != "ol":
        return _List(None, 1)
    style = element.get("type", "1")
    if named := _LIST_STYLE.search(f"{element.get('style')} {element.get('class')}"):
        style = "i" if named[2] == "roman" else "a"
        style = style.upper() if named[1] == "upper" else style
    if element.get("reversed") is not None:
        return _List(style, _integer(element.get("start"), len(element.findall("li"))), step=-1)
    return _List(style, _integer(element.get("start"), 1))


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"\s*-?\d{1,9}\s*", text) else default


def _is_struck(element: HtmlElement) -> bool:
    return element.tag in _STRUCK or "line-through" in element.get("style", "").lower()


def _is_synonym(element: HtmlElement) -> bool:
    """Whether it is a term that shares its definition with the one before it."""
    before = element.getprevious()
    return before is not None and before.tag == element.tag == "dt" and bool(before.text_content().strip())


def _is_title(element: HtmlElement) -> bool:
    unfolds = element.tag == "button" and element.get("aria-expanded") is not None
    return unfolds or element.tag in (*HEADINGS, "summary", "dt")


def _is_anchor_sign(element: HtmlElement) -> bool:
    """The ¶ beside a heading, or the ↩ after a footnote."""
    if element.tag != "a" or "#" not in element.get("href", "") or len(element) > 1:
        return False
    text = (element[0].text if len(element) and not element.text else element.text) or ""
    return 0 < len(text.strip()) <= 2 and text.strip()[0] in "¶#§↩↑^🔗⚓*†"


def _is_contents(items: HtmlElement) -> bool:
    """All of the list's words link to places on the same page."""
    return len(items) > 1 and not items.xpath(
        ".//text()[normalize-space()][not(ancestor::a[starts-with(@href, '#')])][1]"
    )


def _is_label(text: str) -> bool:
    if text.endswith("?"):
        return len(text) <= _MAX_QUESTION
    return len(text) <= _MAX_LABEL and text[-1] not in ".!:,;" and any(map(str.isalpha, text))


def _runs_on(line: str, following: str, is_bold: bool) -> bool:
    if not line or not following or line[-1] in ".!?:" or _BULLET.match(following):
        return False
    if re.match(r"[-*] |\w{1,2}[.)] ", following):
        return False
    return not is_bold and (line.endswith(",") or following[0].islower() or len(line) >= _FULL_LINE)


def _cell_text(blocks: list[Block], separator: str) -> str:
    """A row is one line, so `separator` parts the blocks of a cell where nothing else does."""
    texts = [one_line(f"{block.mark.strip('-')} {block.text}") for block in blocks if block.text]
    return " ".join([text if text[-1] in ".!?:;," else text + separator for text in texts[:-1]] + texts[-1:])
