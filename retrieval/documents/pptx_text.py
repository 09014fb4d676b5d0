"""Slides to HTML, one to a page: each one's title, then its shapes from top to bottom."""

import re
from collections.abc import Iterator
from html import escape
from typing import Any

import pptx
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes.group import GroupShape

from ...files.reading import office_file
from .equations import equation_text
from .html_text import parse
from .numbering import numeral
from .walk import MARK, PAGE_BREAK, light_markdown

_MARGINS = (PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.HEADER, PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.DATE)
# These have bullets unless a paragraph says otherwise.
_BULLETED = (PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT)
_NUMBER_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


def pptx_text(content: bytes) -> str:
    with office_file(content, "PPTX") as file:
        slides = [_slide(slide) for slide in pptx.Presentation(file).slides]
    text = light_markdown(parse("".join(f"<div {PAGE_BREAK}>{slide}</div>" for slide in slides)))
    # Without a form feed, a deck with text on its first slide alone would have no page.
    return text if "\f" in text else f"{text}\n\f"


def _slide(slide: Any) -> str:
    """A hidden slide is an empty page, so that the others keep their numbers."""
    if slide.element.get("show") in ("0", "false"):
        return ""
    title = slide.shapes.title
    lines = [] if title is None else [_runs(each) for each in title.element.iterfind(".//{*}p")]
    return f"<h1>{' '.join(lines)}</h1>" + "".join(_shapes(shape for shape in slide.shapes if shape != title))


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        role = shape.placeholder_format.type if shape.is_placeholder else None
        if role in _MARGINS or shape.element.xpath("./*/p:cNvPr[@hidden='1']"):
            continue
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame:
            yield from _paragraphs(shape.element, role in _BULLETED)
        elif getattr(shape, "has_table", False):
            yield _table(shape.table)


def _table(table: Any) -> str:
    rows = []
    for index, row in enumerate(table.rows):
        tag = "th" if index == 0 and table.first_row else "td"
        cells = (
            f"<{tag} colspan={cell.span_width} rowspan={cell.span_height}>"
            f"{''.join(_paragraphs(cell._tc, False))}</{tag}>"
            for cell in row.cells
            if not cell.is_spanned
        )
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return f"<table>{''.join(rows)}</table>"


def _paragraphs(element: Any, is_bulleted: bool) -> Iterator[str]:
    counts: list[int] = []  # for each open list
    for paragraph in element.iterfind(".//{*}p"):
        if not (text := _runs(paragraph)).strip():
            continue
        settings = paragraph.find("{*}pPr")
        number = paragraph.find("{*}pPr/{*}buAutoNum")
        has_bullet = paragraph.find("{*}pPr/{*}buChar") is not None or (
            is_bulleted and paragraph.find("{*}pPr/{*}buNone") is None
        )
        level = 0 if settings is None else int(settings.get("lvl", 0))
        depth = min(level, len(counts)) + 1 if has_bullet or number is not None else 0
        yield "</li></ul>" * (len(counts) - depth) + (
            "<ul>" if depth > len(counts) else "</li>" * bool(depth)
        )
        counts = [*counts, 0][:depth]
        if not depth:
            yield f"<p>{text}</p>"
            continue
        counts[-1] = 0 if number is None else counts[-1] + 1
        yield f'<li {MARK}="{"-" if number is None else _mark(number, counts[-1])}">{text}'
    yield "</li></ul>" * len(counts)


def _mark(number: Any, count: int) -> str:
    scheme = number.get("type", "")
    text = numeral(int(number.get("startAt", 1)) + count - 1, _NUMBER_STYLES.get(scheme[:7], "1"))
    return (
        f"({text})"
        if scheme.endswith("ParenBoth")
        else f"{text})"
        if scheme.endswith("ParenR")
        else f"{text}."
    )


def _runs(paragraph: Any) -> str:
    pieces = []
    for run in paragraph.iterchildren("{*}r", "{*}fld", "{*}br", "{*}m"):
        if run.tag.endswith("}br"):
            pieces.append("<br>")
            continue
        text = escape(equation_text(run) if run.tag.endswith("}m") else run.findtext("{*}t", ""))
        font: Any = next(run.iterchildren("{*}rPr"), {})
        if shift := re.match(r"(-)?[1-9]", font.get("baseline", "")):
            text = f"<sub>{text}</sub>" if shift[1] else f"<sup>{text}</sup>"
        if font.get("strike", "noStrike") == "noStrike":
            pieces.append(f"<b>{text}</b>" if font.get("b") == "1" else text)
    return "".join(pieces)
