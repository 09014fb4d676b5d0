"""Files to document text."""

from pathlib import Path


def read_document(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: {error}") from error
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text: it holds NUL bytes")
    return text
