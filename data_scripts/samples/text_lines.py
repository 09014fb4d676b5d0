"""Numbered lines of a UTF-8 file that may be too large to hold, for errors that name the line."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from ...files.reading import MB, located, open_bytes

_MAX_LINE_BYTES = 150 * MB


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with located(path), open_bytes(path) as file:
        yield from lines_of(file)


def lines_of(file: IO[bytes]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without their ends. Only a line feed ends a line."""
    for number, line in enumerate(iter(partial(file.readline, _MAX_LINE_BYTES + 1), b""), start=1):
        if len(line) > _MAX_LINE_BYTES:
            raise ValueError(f"line {number}: over the limit of {_MAX_LINE_BYTES // MB} MB")
        try:
            text = line.decode().removeprefix("\ufeff").rstrip("\r\n")
        except UnicodeDecodeError as error:
            raise ValueError(f"line {number}: not UTF-8 text ({error.reason}); save it as UTF-8") from error
        if text.strip():
            yield number, text
