"""What is drawn on a PDF's pages: words with their places and type, ruled lines and form values.

This is the only module that calls PDFium. Lengths are in points. Each page is turned so that most of its
text is upright, and y grows downwards from its top.
"""

import ctypes
import re
import threading
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby, islice, pairwise
from math import atan2, degrees, hypot
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import PdfMatrix, raw

from ...text.samples import check_length

# PDFium is not thread-safe, even for different documents.
_PDFIUM_LOCK = threading.Lock()
# PDFium puts one of these in the place of a hyphen that ends a line.
_LINE_END_HYPHENS = {0x02: "-", 0xFFFE: "-", 0xAD: "\xad"}
_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?|[\x02\ufffe]")
_WIDE_NUMBER = re.compile(r"(?<![^\n])(?:\d{2,3}|[ivx]{2,5}|[IVX]{2,5})[.)][^\W\d]")
_DIGIT = re.compile("[0-9]")
# On a page where one of these starts a line, they may be footnote marks, and are read as raised digits.
_SUPERIOR_DIGITS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_NOTE_START = re.compile(r"\n\d?[⁰¹²³⁴-⁹]")
_BOLD = re.compile(r"bold|black|heavy|demi|-medi(?!um)|(?:cm|sf|ec)(?:ss)?bx|cmb\d|sfsx", re.IGNORECASE)
_MONOSPACED = re.compile(
    r"mono(?!type)|courier|consol|menlo|monaco|typewriter|code|nimbusmon|cursor|(?:cm|sf|ec|tx|t1x)\w{0,2}tt",
    re.IGNORECASE,
)
_FIXED_PITCH_FLAG = 1
_MAX_RULE_WIDTH = 3.2
_MAX_BULLET_WIDTH = 8
# In ems.
_MIN_SPACE = 0.13
_MIN_TAB = 0.3
# A path with more segments is a picture.
_MAX_SEGMENTS = 1000
# A line that strikes out text runs between these heights above the baseline, in ems. An underline is lower.
_STRIKE_HEIGHTS = (0.14, 0.55)


class Font(NamedTuple):
    size: float
    bold: bool = False
    monospaced: bool = False


class Word(NamedTuple):
    """A word, or the part of one that is in one font.

    `spaced` says that white space comes before it, and `tabbed` that this is more than a typed space.
    """

    text: str
    left: float
    right: float
    baseline: float
    font: Font
    spaced: bool = True
    tabbed: bool = False


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


class Page(NamedTuple):
    """`words` are in the order that they are drawn. `sideways` is the text that runs in another direction."""

    width: float
    height: float
    words: list[Word]
    sideways: str
    rules: list[Box]
    bullets: list[Box]
    fields: list[tuple[Box, str]]
    is_blank: bool


class Bookmark(NamedTuple):
    page: int
    level: int
    title: str


def read_pages(content: bytes, advance: Callable[[float], object]) -> tuple[list[Page], list[Bookmark]]:
    """Calls `advance` after each page, with its share of the pages."""
    # PDFium would show what it can of a download that broke off.
    if b"%%EOF" not in content.rstrip(b"\0")[-4096:]:
        raise ValueError("cut off or not a PDF")
    pages, length = [], 0
    try:
        with _PDFIUM_LOCK, closing(pypdfium2.PdfDocument(content)) as document:
            if document.get_formtype() == raw.FORMTYPE_ACRO_FORM or raw.FPDF_GetXFAPacketCount(document) > 0:
                document.init_forms()
            for page in document:
                with closing(page), closing(page.get_textpage()) as text_page:
                    check_length(length + text_page.count_chars() // 2, "the document")
                    pages.append(_read_page(page, text_page.raw, _characters(text_page)))
                length += sum(len(word.text) + word.spaced for word in pages[-1].words)
                check_length(length, "the document")
                advance(1 / len(document))
            return pages, list(_bookmarks(document))
    except pypdfium2.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise ValueError("the PDF is locked by a password; save a copy without one") from error
        raise ValueError(f"the PDF is damaged: {error}") from error


def _bookmarks(document: pypdfium2.PdfDocument) -> Iterator[Bookmark]:
    for bookmark in document.get_toc():
        if (target := bookmark.get_dest()) and (page := target.get_index()) is not None:
            yield Bookmark(page, bookmark.level, _utf16(raw.FPDFBookmark_GetTitle, bookmark))


def _characters(text_page: pypdfium2.PdfTextPage) -> str:
    """One character for each of PDFium's indices. Its own text is quicker, but skips those without a code."""
    text, count = text_page.get_text_range(), text_page.count_chars()
    if len(text) == count:
        return str(text)
    handle = text_page.raw
    return "".join(chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF)) for index in range(count))


def _read_page(page: pypdfium2.PdfPage, text_page: Any, text: str) -> Page:
    if _NOTE_START.search(text):
        text = text.translate(_SUPERIOR_DIGITS)
    runs = []
    for run in _runs(text_page, text):
        runs += _split_superiors(text_page, text, run) if _DIGIT.search(text, run.start, run.end) else [run]
    lengths: Counter[int] = Counter()
    for start, end, style, _ in runs:
        lengths[style.angle] += end - start
    angle = max((0, 90, 180, 270), key=lambda angle: lengths[angle])
    turn = PdfMatrix().rotate(angle).scale(1, -1)
    sheet = _box(turn, *page.get_bbox())
    turn = turn.translate(-sheet.left, -sheet.top)

    rules, bullets = [], []
    for box in _shapes(page.raw, turn, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject):
        short, long = sorted((box.right - box.left, box.bottom - box.top))
        if 2 < long <= _MAX_BULLET_WIDTH and short > 0.8 * long:
            bullets.append(box)
        elif short <= _MAX_RULE_WIDTH:
            rules.append(box)
    fields, strikes = _annotations(page, turn)
    words = _words(text_page, text, [run for run in runs if run.style.angle == angle], turn, rules + strikes)
    # Text at a slant is a watermark or a stamp.
    sideways = "".join(
        " " * spaced + text[start:end]
        for start, end, style, spaced in runs
        if style.angle != angle and style.angle % 90 == 0
    )
    return Page(
        width=sheet.right - sheet.left,
        height=sheet.bottom - sheet.top,
        words=list(words),
        sideways=sideways.translate(_LINE_END_HYPHENS).strip(),
        rules=rules,
        bullets=bullets,
        fields=fields,
        is_blank=raw.FPDFPage_CountObjects(page) == 0,
    )


class _Style(NamedTuple):
    """What the characters of one text object share. `origin` is a point on their baseline."""

    font: Font
    angle: int
    origin: tuple[float, float]


class _Run(NamedTuple):
    start: int
    end: int
    style: _Style
    spaced: bool


def _runs(text_page: Any, text: str) -> Iterator[_Run]:
    """The words' places in `text`. Only a word whose ends differ is looked at letter by letter."""
    styles: dict[bytes, _Style] = {}
    faces: dict[bytes, tuple[bool, bool]] = {}
    matrix = raw.FS_MATRIX()

    def style_at(index: int) -> _Style:
        text_object = raw.FPDFText_GetTextObject(text_page, index)
        if (address := bytes(text_object)) not in styles:
            font = raw.FPDFTextObj_GetFont(text_object)
            if bytes(font) not in faces:
                faces[bytes(font)] = _face(font)
            raw.FPDFText_GetMatrix(text_page, index, matrix)
            a, b, c, d = matrix.a, matrix.b, matrix.c, matrix.d
            size = raw.FPDFText_GetFontSize(text_page, index) * abs(a * d - b * c) / (hypot(a, b) or 1)
            # A scan's text layer leans a little with the paper.
            angle = round(degrees(atan2(b, a)) / 10) * 10 + 180 * (size < 0)
            font = Font(round(abs(size), 1) or 1.0, *faces[bytes(font)])
            styles[address] = _Style(font, angle % 360, (matrix.e, matrix.f))
        return styles[address]

    for match in _WORD.finditer(text):
        start, end = match.span()
        style, spaced = style_at(start), True
        if end - start == 1 or style_at(end - 1) is style:
            yield _Run(start, end, style, spaced)
            continue
        gaps = _gaps(text_page, start, end) if style.angle == 0 else [0.0] * (end - start - 1)
        # Ghostscript makes some spaces by spreading two letters. Type that is spread throughout is one word.
        space = max(min(gaps), 0) + _MIN_SPACE * style.font.size
        for index, gap in enumerate(gaps, start=start + 1):
            other, across = style_at(index), 1 - style.angle // 90 % 2
            # A wide list number, which is an object of its own, may touch its text.
            follows_number = index - start < 7 and other is not style and style_at(index - 1) is style
            is_apart = gap > space or bool(follows_number and _WIDE_NUMBER.fullmatch(text, start, index + 1))
            if is_apart or other.font != style.font or other.origin[across] != style.origin[across]:
                yield _Run(start, index, style, spaced)
                start, style, spaced = index, other, is_apart
        yield _Run(start, end, style, spaced)


def _split_superiors(text_page: Any, text: str, run: _Run) -> list[_Run]:
    """Some fonts have raised forms of their digits, which only the glyph's place tells from plain ones."""
    start, end, style, spaced = run
    if style.angle:
        return [run]
    digits = [match.start() for match in _DIGIT.finditer(text, start, end)]
    (x, y), size = style.origin, style.font.size
    edges = [ctypes.c_double() for _ in range(4)]

    def is_raised(index: int) -> bool:
        if not _DIGIT.match(text, index) or not raw.FPDFText_GetCharBox(text_page, index, *edges):
            return False
        return 0.22 < (edges[2].value - y) / size < 0.6

    if not (is_raised(digits[0]) or is_raised(digits[-1])):
        return [run]
    raised = _Style(style.font._replace(size=round(0.65 * size, 1)), 0, (x, y + 0.35 * size))
    parts = [(key, list(group)) for key, group in groupby(range(start, end), key=is_raised)]
    return [
        _Run(part[0], part[-1] + 1, raised if key else style, spaced and part[0] == start)
        for key, part in parts
    ]


def _gaps(text_page: Any, start: int, end: int) -> list[float]:
    rect, extents = raw.FS_RECTF(), []
    for index in range(start, end):
        raw.FPDFText_GetLooseCharBox(text_page, index, rect)
        extents.append((rect.left, rect.right))
    return [after[0] - before[1] for before, after in pairwise(extents)]


def _face(font: Any) -> tuple[bool, bool]:
    """Whether the font is bold, and whether it is monospaced. PDFium's own weight is only a guess."""
    buffer = ctypes.create_string_buffer(256)
    raw.FPDFFont_GetBaseFontName(font, buffer, len(buffer))
    name = buffer.value.decode("latin-1").rpartition("+")[2].replace("Unicode", "")
    fixed_pitch = max(raw.FPDFFont_GetFlags(font), 0) & _FIXED_PITCH_FLAG
    return bool(_BOLD.search(name)), bool(fixed_pitch or _MONOSPACED.search(name))


def _words(text_page: Any, text: str, runs: list[_Run], turn: PdfMatrix, rules: list[Box]) -> Iterator[Word]:
    """The words, without the characters that one of `rules` runs through."""
    strikes = sorted(
        ((rule.top + rule.bottom) / 2, rule.left, rule.right)
        for rule in rules
        if rule.right - rule.left > rule.bottom - rule.top
    )
    a, b, c, d, e, f = turn.get()
    rect = raw.FS_RECTF()

    def extent(first: int, last: int) -> tuple[float, float]:
        raw.FPDFText_GetLooseCharBox(text_page, first, rect)
        edges = [a * rect.left + c * rect.top + e, a * rect.right + c * rect.bottom + e]
        if last != first:
            raw.FPDFText_GetLooseCharBox(text_page, last, rect)
            edges += a * rect.left + c * rect.top + e, a * rect.right + c * rect.bottom + e
        return min(edges), max(edges)

    def is_struck(index: int, lines: list[tuple[float, float, float]]) -> bool:
        middle = sum(extent(index, index)) / 2
        return any(left < middle < right for _, left, right in lines)

    lowest, highest = _STRIKE_HEIGHTS
    # TeX draws no spaces, so PDFium makes them up. Others leave one out only at a tab or a cell's end.
    spaces = [match.start() for match in islice(re.finditer(" ", text), 60)]
    draws_spaces = sum(raw.FPDFText_IsGenerated(text_page, index) for index in spaces) < 0.6 * len(spaces)
    previous = 0.0
    for start, end, (font, _, (x, y)), spaced in runs:
        baseline = b * x + d * y + f
        first = bisect_left(strikes, (baseline - highest * font.size,))
        lines = strikes[first : bisect_left(strikes, (baseline - lowest * font.size,), first)]
        parts = [(start, end, False)]
        if lines:
            groups = groupby(range(start, end), key=lambda index: is_struck(index, lines))
            parts = [(part[0], part[-1] + 1, struck) for struck, group in groups if (part := list(group))]
        for start, end, struck in parts:
            # A struck word keeps its room, so that it leaves no gap like that between two cells.
            shown = "" if struck else text[start:end].translate(_LINE_END_HYPHENS)
            left, right = extent(start, end - 1)
            gap = (left - previous) / font.size
            tabbed = draws_spaces and gap > _MIN_TAB and raw.FPDFText_IsGenerated(text_page, start - 1) == 1
            yield Word(shown, left, right, baseline, font, spaced, tabbed)
            previous, spaced = right, False


def _shapes(parent: Any, matrix: PdfMatrix, count: Any, child: Any) -> Iterator[Box]:
    """The bounds of each small shape and each straight line, also inside embedded forms."""
    edges = [ctypes.c_float() for _ in range(4)]
    own = raw.FS_MATRIX()
    for index in range(count(parent)):
        shape = child(parent, index)
        kind = raw.FPDFPageObj_GetType(shape)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            raw.FPDFPageObj_GetMatrix(shape, own)
            inner = PdfMatrix.from_raw(own).multiply(matrix)
            yield from _shapes(shape, inner, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject)
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            raw.FPDFPageObj_GetBounds(shape, *edges)
            box = _box(matrix, *(edge.value for edge in edges))
            segments = raw.FPDFPath_CountSegments(shape)
            is_small = max(box.right - box.left, box.bottom - box.top) <= _MAX_BULLET_WIDTH
            if is_small or (_is_thin(box) and segments <= 2):
                yield box
            elif segments <= _MAX_SEGMENTS:
                raw.FPDFPageObj_GetMatrix(shape, own)
                yield from _straight_parts(shape, PdfMatrix.from_raw(own).multiply(matrix))


def _is_thin(box: Box) -> bool:
    return min(box.right - box.left, box.bottom - box.top) <= _MAX_RULE_WIDTH


def _straight_parts(path: Any, matrix: PdfMatrix) -> Iterator[Box]:
    """One path may hold many rules, each a stroked line or a thin filled shape."""
    x, y, fill, stroke = ctypes.c_float(), ctypes.c_float(), ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    subpaths: list[list[tuple[float, float, int]]] = []
    for index in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_MOVETO or not subpaths:
            subpaths.append([])
        subpaths[-1].append((x.value, y.value, kind))
    for points in subpaths:
        xs, ys, _ = zip(*points, strict=True)
        if _is_thin(box := _box(matrix, min(xs), min(ys), max(xs), max(ys))):
            yield box
        elif stroke.value:
            for (x0, y0, _), (x1, y1, kind) in pairwise(points):
                if kind == raw.FPDF_SEGMENT_LINETO and min(abs(x1 - x0), abs(y1 - y0)) < 0.5:
                    yield _box(matrix, x0, y0, x1, y1)


def _annotations(page: pypdfium2.PdfPage, turn: PdfMatrix) -> tuple[list[tuple[Box, str]], list[Box]]:
    """What is filled in or typed over the page, and the lines that reviewers drew through its text."""
    fields, strikes = [], []
    rect, quad = raw.FS_RECTF(), raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        is_hidden = raw.FPDFAnnot_GetFlags(annotation) & (
            raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
        )
        if (
            kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STRIKEOUT)
            and not is_hidden
        ):
            raw.FPDFAnnot_GetRect(annotation, rect)
            box = _box(turn, rect.left, rect.bottom, rect.right, rect.top)
            if kind == raw.FPDF_ANNOT_STRIKEOUT:
                quads = [
                    _quad_box(turn, quad)
                    for number in range(raw.FPDFAnnot_CountAttachmentPoints(annotation))
                    if raw.FPDFAnnot_GetAttachmentPoints(annotation, number, quad)
                ]
                strikes += [Box(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2) for x0, y0, x1, y1 in quads or [box]]
            elif kind == raw.FPDF_ANNOT_FREETEXT:
                fields.append((box, _utf16(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")))
            elif page.formenv:
                fields.append((box, _field_value(page.formenv, annotation)))
        raw.FPDFPage_CloseAnnot(annotation)
    return [(box, " ".join(value.split())) for box, value in fields if value.strip()], strikes


def _quad_box(turn: PdfMatrix, quad: Any) -> Box:
    """Programs differ in the order of the corners."""
    xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
    return _box(turn, min(xs), min(ys), max(xs), max(ys))


def _field_value(form: Any, widget: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "☒" if raw.FPDFAnnot_IsChecked(form, widget) else "☐"
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        chosen = [
            _utf16(raw.FPDFAnnot_GetOptionLabel, form, widget, index)
            for index in range(raw.FPDFAnnot_GetOptionCount(form, widget))
            if raw.FPDFAnnot_IsOptionSelected(form, widget, index)
        ]
        return ", ".join(chosen) or _utf16(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    is_password = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD and not is_password:
        return _utf16(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    return ""


def _utf16(getter: Any, *arguments: Any) -> str:
    length = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (length // 2 + 1))()
    getter(*arguments, buffer, length)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")


def _box(matrix: PdfMatrix, x0: float, y0: float, x1: float, y1: float) -> Box:
    (x0, y0), (x1, y1) = matrix.on_point(x0, y0), matrix.on_point(x1, y1)
    return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
