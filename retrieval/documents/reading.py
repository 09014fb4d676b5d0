"""Files to document text: plain text, Markdown, HTML, PDF and DOCX, gzipped or not.

Each format's library is imported only when that format is read.
"""

import re
import sys
import unicodedata
from pathlib import Path

from ...files.reading import MB, decode_text, located, open_bytes, read_at_most
from ...text.samples import check_length

STANDARD_INPUT = "-"

# Far more than the longest text, as most of a large PDF or DOCX file is pictures.
_LARGEST_FILE = 200 * MB
_MARKDOWN = (".md", ".markdown", ".mdx")
_HTML = (".html", ".htm", ".xhtml")
DOCUMENT_SUFFIXES = {*_MARKDOWN, *_HTML, ".txt", ".pdf", ".docx"}
# Saved terminal output has these, and all but their first character would join the next word.
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_HTML_OPENING = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE)


def read_document(path: str | Path) -> str:
    """The file's text in NFC, with line feeds for line ends. "-" is standard input."""
    if str(path) == STANDARD_INPUT:
        with located("standard input"):
            return extract_text(read_at_most(sys.stdin.buffer, _LARGEST_FILE))
    with located(path), open_bytes(Path(path)) as file:
        return extract_text(read_at_most(file, _LARGEST_FILE), str(path))


def extract_text(content: bytes, name: str = "") -> str:
    """The format is known by `name`'s ending or, as standard input has none, by how `content` opens."""
    suffix = suffix_of(name)
    if suffix == ".pdf" or content.startswith(b"%PDF-"):
        from .pdf_text import pdf_text

        text = pdf_text(content)
    elif suffix == ".docx" or content.startswith(b"PK\x03\x04"):
        from .docx_text import docx_text

        text = docx_text(content)
    else:
        text = _written_text(content, suffix)
    check_length(len(text), "the document")
    return unicodedata.normalize("NFC", text)


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _written_text(content: bytes, suffix: str) -> str:
    text = _COLOUR_CODE.sub("", decode_text(content)).replace("\r\n", "\n").replace("\r", "\n")
    check_length(len(text), "the document")
    if text.startswith("{\\rtf"):
        raise ValueError("RTF is not read; save it as DOCX or plain text")
    if suffix in _MARKDOWN:
        from .markdown_text import markdown_text

        return markdown_text(text, is_mdx=suffix == ".mdx")
    if suffix in _HTML or _HTML_OPENING.match(text):
        from .html_text import article_text

        return article_text(content)
    return text
