"""A Word document's body to text, as it reads with its tracked changes accepted."""

from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.ns import qn
from lxml import etree

from ...files.reading import office_file

_PARAGRAPH, _ROW, _CELL, _TEXT, _BOX = map(qn, ("w:p", "w:tr", "w:tc", "w:t", "w:txbxContent"))
_CHARACTERS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# Word stores each text box a second time, for older programs.
_UNSEEN = ("{*}Fallback", qn("w:del"), qn("w:moveFrom"))


def docx_text(content: bytes) -> str:
    with office_file(content, "DOCX") as file:
        body = docx.Document(file).element.body
    etree.strip_elements(body, *_UNSEEN)
    # A box would stand in the middle of the sentence that it is anchored to.
    body.extend(list(body.iter(_BOX)))
    if not (text := "\n\n".join(filter(None, map(str.strip, _blocks(body))))):
        raise ValueError("it has no text, only pictures or empty pages")
    return text


def _blocks(parent: Any) -> Iterator[str]:
    for element in parent:
        if element.tag == _PARAGRAPH:
            pieces = element.iter(_TEXT, *_CHARACTERS)
            yield "".join(_CHARACTERS.get(piece.tag) or piece.text or "" for piece in pieces)
        elif element.tag == _ROW:
            cells = (cell for cell in element.iter(_CELL) if next(cell.iterancestors(_ROW)) is element)
            yield " | ".join("\n\n".join(filter(None, _blocks(cell))) for cell in cells)
        else:
            yield from _blocks(element)
