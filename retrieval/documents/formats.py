"""What a file is, by its content or else its name, and what to say of one that is not read."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import filetype

_ENDINGS = {
    "pdf": ".pdf",
    "docx": ".docx .docm .dotx",
    "odt": ".odt .ott",
    "epub": ".epub",
    "pptx": ".pptx .pptm",
    "xlsx": ".xlsx .xlsm",
    "html": ".html .htm .xhtml",
    "markdown": ".md .markdown",
    "mdx": ".mdx",
    "rst": ".rst",
    "csv": ".csv",
    "tsv": ".tsv",
    "text": ".txt .text",
}
FORMATS = {suffix: name for name, suffixes in _ENDINGS.items() for suffix in suffixes.split()}
# Documents that are not read, each with its name and a format that is.
UNREAD = {
    ".doc": ("an old Word file (.doc)", "DOCX"),
    ".xls": ("an old Excel file (.xls)", "XLSX"),
    ".xlsb": ("a binary Excel file (.xlsb)", "XLSX"),
    ".ppt": ("an old PowerPoint file (.ppt)", "PPTX"),
    ".rtf": ("an RTF file", "DOCX"),
    ".ods": ("an OpenDocument spreadsheet", "XLSX"),
    ".odp": ("an OpenDocument presentation", "PPTX"),
    ".pages": ("an Apple Pages file", "DOCX"),
    ".numbers": ("an Apple Numbers file", "XLSX"),
    ".mht": ("a web archive (MHTML)", "HTML"),
    ".mhtml": ("a web archive (MHTML)", "HTML"),
}
_ZIPPED = ("docx", "odt", "epub", "pptx", "xlsx")
_MAIN_PARTS = {
    "word/": ".docx",
    "ppt/": ".pptx",
    "xl/workbook.xml": ".xlsx",
    "META-INF/container.xml": ".epub",
}
_OPEN_DOCUMENTS = {b"text": ".odt", b"text-template": ".odt", b"spreadsheet": ".ods", b"presentation": ".odp"}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_HTML_OPENING = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE)
_SVG_OPENING = re.compile(r"\s*(?:<[?!][^>]*>\s*)*<svg[\s>]")


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def binary_format(content: bytes, suffix: str) -> str | None:
    """None for what may be text."""
    if content.startswith(b"%PDF-"):
        return "pdf"
    if content.startswith(b"PK\x03\x04"):
        suffix = _zipped_suffix(content) or suffix
        if suffix not in UNREAD and FORMATS.get(suffix) not in _ZIPPED:
            raise ValueError("it is a ZIP archive; unpack it and name the folder")
    elif content.startswith(b"{\\rtf"):
        suffix = ".rtf"
    elif content.startswith(_OLD_OFFICE) and suffix not in UNREAD:
        raise ValueError("it is an Office file that is locked by a password, or in a format from before 2007")
    elif suffix in (".doc", ".xls") and not content.startswith(_OLD_OFFICE):
        return None  # programs give these names to HTML and to text, so that Office opens them
    if suffix in UNREAD:
        raise ValueError("it is {}, which is not read; save it as {}".format(*UNREAD[suffix]))
    return FORMATS[suffix] if FORMATS.get(suffix) in ("pdf", *_ZIPPED) else None


def text_format(text: str, suffix: str) -> str:
    """SVG is the one picture that would pass for text. Markdown and HTML may open with one."""
    known = FORMATS.get(suffix, "text")
    if suffix in (".svg", ".svgz") or (known == "text" and _SVG_OPENING.match(text)):
        raise ValueError("it is an image (SVG), not a document")
    return "html" if known == "text" and _HTML_OPENING.match(text) else known


def described(content: bytes) -> str | None:
    """What a file that is no text holds, such as "an image (PNG)"."""
    if (kind := filetype.guess(content[:8192])) is None:
        return None
    family = kind.mime.partition("/")[0]
    what = {"image": "an image", "audio": "a recording", "video": "a video"}.get(family, "binary data")
    return f"{what} ({kind.extension.upper()})"


def _zipped_suffix(content: bytes) -> str | None:
    """None if the archive is damaged."""
    with suppress(Exception):  # zipfile raises all sorts, and the format's reader reports them
        archive = zipfile.ZipFile(io.BytesIO(content))
        names = archive.namelist()
        if (
            "mimetype" in names
            and (kind := archive.open("mimetype").read(100).strip().rpartition(b".")[2]) in _OPEN_DOCUMENTS
        ):
            return _OPEN_DOCUMENTS[kind]
        if "xl/workbook.bin" in names:
            return ".xlsb"
        if any(name.startswith("Index/") and name.endswith(".iwa") for name in names):
            return None
        return next(
            (suffix for part, suffix in _MAIN_PARTS.items() if any(name.startswith(part) for name in names)),
            ".zip",
        )
    return None
