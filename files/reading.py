"""Users' files to bytes and text: the one place that unpacks, decodes and bounds them."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

MB = 10**6
_GZIP_MARK = b"\x1f\x8b"
_MAX_UNPACKED_BYTES = 200 * MB
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}


class RefusalError(ValueError):
    """A sound file that is not read. `office_file` does not report it as damage."""


@contextmanager
def located(where: object) -> Iterator[None]:
    """Start the message of a ValueError with the file or row that it is about."""
    try:
        yield
    except ValueError as error:
        joint = "," if re.match(r"(row|line) \d", str(error)) else ":"
        raise ValueError(f"{where}{joint} {error}") from error


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Gzip is known by its content: browsers unpack `.gz` files, and pandas gives Parquet that name."""
    with path.open("rb") as file:
        try:
            yield (
                cast(IO[bytes], gzip.GzipFile(fileobj=file)) if file.peek(2).startswith(_GZIP_MARK) else file
            )
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"cut off or damaged: {error}") from error


def read_at_most(file: IO[bytes], limit: int) -> bytes:
    content = io.BytesIO()
    while block := file.read(MB):
        if content.tell() + len(block) > limit:
            raise ValueError(f"it holds over {limit // MB} MB, the limit for such a file")
        content.write(block)
    return content.getvalue()


def decode_text(content: bytes, legacy_encoding: str | None = None) -> str:
    """As a byte-order mark says, or else UTF-8, or else `legacy_encoding`, by default Windows-1252."""
    import ftfy
    from bs4 import UnicodeDammit

    # ftfy's "sloppy" Windows-1252 reads all 256 bytes.
    encodings = ["utf-8", *filter(None, [legacy_encoding]), "sloppy-windows-1252"]
    decoded = UnicodeDammit(content, user_encodings=encodings)
    text = decoded.unicode_markup
    is_unicode = (decoded.original_encoding or "utf").startswith("utf")
    if text is None or "\0" in text or (content.startswith(_UTF_16_MARKS) and not is_unicode):
        raise ValueError("it is binary or in an unknown encoding; save it as UTF-8 text")
    if is_unicode or (fixed := ftfy.fix_encoding(text)) == text:
        return text
    if "1252" not in str(decoded.original_encoding):
        return fixed
    # It is UTF-8 with stray bytes, which no detector tells in one call. ftfy would leave some letters, as Å.
    return content.decode("utf-8-sig", "surrogateescape").translate(_STRAY_BYTES)


@contextmanager
def office_file(content: bytes, kind: str) -> Iterator[IO[bytes]]:
    """A zipped file, such as DOCX, for its library to read. Those raise all sorts of errors on damage."""
    file = io.BytesIO(content)
    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        if unpacked <= _MAX_UNPACKED_BYTES:
            yield file
            return
    except RefusalError:
        raise
    except Exception as error:
        raise ValueError(f"cut off, damaged, encrypted or not {kind}: {error}") from error
    raise ValueError(f"it unpacks to over {_MAX_UNPACKED_BYTES // MB} MB, the limit for {kind}")
