"""A file of any format, gzipped or not, to light Markdown.

Each format's library is imported only when that format is read.
"""

import json
import logging
import re
import sys
import threading
import unicodedata
import warnings
from pathlib import Path

from ...files.cache import DiskCache
from ...files.reading import MB, decode_text, located, open_bytes, read_at_most
from ...text.samples import check_length
from .cache_key import text_key
from .formats import binary_format, described, suffix_of, text_format
from .plain_text import plain_text

STANDARD_INPUT = "-"

logger = logging.getLogger(__name__)

# Far more than the longest text, as most of a large PDF or DOCX file is pictures.
_MAX_FILE_BYTES = 200 * MB
# Saved terminal output has these, and all but their first character would join the next word.
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
# Warnings are caught for the whole process, so one thread at a time may do it.
_CATCHING_WARNINGS = threading.Lock()


def read_document(path: str | Path, cache: DiskCache | None = None) -> str:
    """The file's text as light Markdown in NFC. "-" is standard input."""
    if str(path) == STANDARD_INPUT:
        with located("standard input"):
            return extract_text(read_at_most(sys.stdin.buffer, _MAX_FILE_BYTES))
    if Path(path).is_dir():
        raise ValueError(f"{path}: it is a folder, which `read_documents` reads")
    with located(path), open_bytes(Path(path)) as file:
        return extract_text(read_at_most(file, _MAX_FILE_BYTES), str(path), cache)


def extract_text(content: bytes, name: str = "", cache: DiskCache | None = None) -> str:
    """The format is known by how `content` opens, or else by `name`'s ending.

    Pages without text are reported as unreadable files are: in the log, with the file's name.
    """
    suffix = suffix_of(name)
    if cache and (stored := cache.get(key := text_key(content, suffix))):
        text, omissions = json.loads(stored)
    else:
        text, omissions = _extracted(content, suffix)
        if cache:
            cache[key] = json.dumps([text, omissions]).encode()
    for omission in omissions:
        report(f"{name or 'standard input'}: {omission}")
    return text


def report(message: str) -> None:
    """Log what was not read. A file's name may hold control codes, which must not reach a terminal."""
    logger.warning("".join(each if each.isprintable() else ascii(each)[1:-1] for each in message))


def _extracted(content: bytes, suffix: str) -> tuple[str, list[str]]:
    """The text, and what was left out of it."""
    if not content:
        raise ValueError("it is empty")
    if (kind := binary_format(content, suffix)) == "pdf":
        text, omissions = _pdf_text(content)
    else:
        text, omissions = _zipped_text(content, kind) if kind else _written_text(content, suffix), []
    if not text.strip():
        raise ValueError("it has no text, only pictures or empty pages" if kind else "it has no text")
    check_length(len(text), "the document")
    return unicodedata.normalize("NFC", text), omissions


def _zipped_text(content: bytes, kind: str) -> str:
    match kind:
        case "docx":
            from .docx_text import docx_text as read
        case "odt":
            from .odt_text import odt_text as read
        case "epub":
            from .epub_text import epub_text as read
        case "pptx":
            from .pptx_text import pptx_text as read
        case _:
            from .sheet_text import workbook_text as read
    return read(content)


def _pdf_text(content: bytes) -> tuple[str, list[str]]:
    from .pdf_text import pdf_text

    with _CATCHING_WARNINGS, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        text = pdf_text(content)
    return text, [str(warning.message) for warning in caught]


def _written_text(content: bytes, suffix: str) -> str:
    try:
        text = decode_text(content)
    except ValueError as error:
        if what := described(content):
            raise ValueError(f"it is {what}, not a document") from error
        raise
    text = _COLOUR_CODE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    check_length(len(text), "the document")
    match kind := text_format(text, suffix):
        case "markdown" | "mdx":
            from .markdown_text import markdown_text

            return markdown_text(text, is_mdx=kind == "mdx")
        case "html":
            from .article import article_text

            return article_text(content)
        case "rst":
            from .rst_text import rst_text

            return rst_text(text)
        case "csv" | "tsv":
            from .sheet_text import delimited_text

            return delimited_text(text, "," if kind == "csv" else "\t")
    return plain_text(text)
