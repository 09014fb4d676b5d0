"""A PDF's lines to paragraphs, without page numbers and running heads."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, pairwise
from statistics import median_low
from typing import NamedTuple

import pypdfium2

from ...text.samples import check_length

# PDFium joins a word that was hyphenated across two lines, and leaves this in the hyphen's place.
_BROKEN_WORD = re.compile(r"\b(\w+)[\x02\ufffe](\w+)")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_PAGE_NUMBER = re.compile(r"[-–—|\[ ]*(?:page )?\d{1,3}(?: ?(?:/|of) ?\d+)?[-–—|\] ]*", re.IGNORECASE)
# A step down of this many usual steps starts a paragraph, as does type this many times larger or smaller.
_PARAGRAPH_STEP = 1.25
_OTHER_SIZE = 1.15
_FEWEST_RUNNING_HEADS = 3
# A number nearer than this many times its size to another line is part of the text.
_PAGE_NUMBER_GAP = 1.8


class _Line(NamedTuple):
    """Heights are in points, from the foot of the page."""

    text: str
    first_baseline: float
    last_baseline: float
    size: float


def pdf_text(content: bytes) -> str:
    # PDFium would show what it can of a download that broke off.
    if b"%%EOF" not in content.rstrip(b"\0")[-4096:]:
        raise ValueError("cut off or not a PDF")
    pages, length = [], 0
    try:
        with closing(pypdfium2.PdfDocument(content)) as document:
            for page in document:
                with closing(page):
                    pages.append(list(_lines(page.get_textpage())))
                length += sum(len(line.text) for line in pages[-1])
                check_length(length, "the document")
    except pypdfium2.PdfiumError as error:
        raise ValueError(f"damaged or locked by a password: {error}") from error
    if not (lines := _without_margins([page for page in pages if page])):
        raise ValueError("the PDF has no text; if it is a scan, run it through OCR first")
    return _rejoined(_LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), _paragraphs(lines)))


def _lines(page: pypdfium2.PdfTextPage) -> Iterator[_Line]:
    def place(position: int) -> tuple[float, float]:
        index = pypdfium2.raw.FPDFText_GetCharIndexFromTextIndex(page, position)
        matrix = pypdfium2.raw.FS_MATRIX()
        pypdfium2.raw.FPDFText_GetMatrix(page, index, matrix)
        return matrix.f, pypdfium2.raw.FPDFText_GetFontSize(page, index) * abs(matrix.d)

    position = 0
    for line in page.get_text_range().split("\r\n"):
        units = len(line.encode("utf-16-le")) // 2  # as PDFium counts
        if line.strip():
            (first, first_size), (last, last_size) = place(position), place(position + units - 1)
            yield _Line(line.strip(), first, last, max(first_size, last_size))
        position += units + 2


def _without_margins(pages: list[list[_Line]]) -> list[_Line]:
    """A page's top or bottom line goes if it is a page number, or stands there on most pages."""

    def shape(line: _Line) -> tuple[str, int]:
        return re.sub(r"^\d+\b|\b\d+(?: of \d+)?$", "", line.text), round(line.first_baseline)

    def edges(page: list[_Line]) -> set[_Line]:
        return {edge(page, key=lambda line: line.first_baseline) for edge in (min, max)}

    def is_page_number(line: _Line, page: list[_Line]) -> bool:
        gap = min(abs(line.first_baseline - other.last_baseline) for other in page if other is not line)
        return bool(_PAGE_NUMBER.fullmatch(line.text)) and gap > _PAGE_NUMBER_GAP * line.size

    uses = Counter(shape(line) for page in pages for line in edges(page))
    usual = max(_FEWEST_RUNNING_HEADS, len(pages) / 2)
    lines = []
    for page in pages:
        margins = [
            line
            for line in edges(page)
            if len(page) > 1 and (is_page_number(line, page) or uses[shape(line)] >= usual)
        ]
        lines += [line for line in page if line not in margins]
    return lines


def _paragraphs(lines: list[_Line]) -> str:
    """A step up is to the next column or page, where the sentence may well go on."""
    steps = [above.last_baseline - below.first_baseline for above, below in pairwise(lines)]
    usual = median_low([step for step in steps if step > 0] or [0])
    ends = (
        "\n\n"
        if step > _PARAGRAPH_STEP * usual
        or max(above.size, below.size) > _OTHER_SIZE * min(above.size, below.size)
        else "\n"
        for step, (above, below) in zip(steps, pairwise(lines), strict=True)
    )
    return "".join(line.text + end for line, end in zip(lines, chain(ends, [""]), strict=True))


def _rejoined(text: str) -> str:
    """A hyphen at a line's end stays before a capital or a digit, or if the text has it there elsewhere."""
    compounds = set(re.findall(r"\b\w+-\w+", text.lower()))

    def join(match: re.Match[str]) -> str:
        compound = f"{match[1]}-{match[2]}"
        return compound if compound.lower() in compounds or not match[2][0].islower() else match[1] + match[2]

    return _BROKEN_WORD.sub(join, text)
