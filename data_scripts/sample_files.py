"""The one reader of sample files: JSON Lines, JSON, CSV, TSV and Parquet, gzipped or not."""

import csv
import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from ..samples_pgchat import document_of, document_parts, history_turns

Sample = dict[str, Any]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_LONGEST_CELL = 2**31 - 1


def open_text(path: Path, newline: str | None = None) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline=newline)


def read_samples(path: Path, required: Sequence[str] = ("history",)) -> Iterator[Sample]:
    """Yield the file's rows in order, with all their columns. Errors name the file and the row."""
    number = 1
    try:
        for row in _rows(path):
            yield _checked(row, required)
            number += 1
    except (UnicodeDecodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is cut off, damaged or not UTF-8 text: {error}") from error
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}, row {number}: {error}") from error


def _rows(path: Path) -> Iterator[Any]:
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind == ".parquet":
        import pyarrow.parquet

        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=1000):
            yield from batch.to_pylist()
    elif kind in _DELIMITERS:
        csv.field_size_limit(_LONGEST_CELL)
        with open_text(path, newline="") as file:
            yield from map(_from_cells, csv.DictReader(file, delimiter=_DELIMITERS[kind], strict=True))
    elif kind == ".jsonl":
        with open_text(path) as file:
            yield from (json.loads(line) for line in file if line.strip())
    elif kind == ".json":
        with open_text(path) as file:
            rows = json.load(file)
        yield from rows if isinstance(rows, list) else [rows]
    else:
        raise ValueError("a sample file's name must end in .jsonl, .json, .csv, .tsv or .parquet")


def _from_cells(row: dict[str, Any]) -> Sample:
    if None in row:
        raise ValueError("it has more cells than the header")
    if None in row.values():
        raise ValueError("it has fewer cells than the header; is a quotation mark unmatched?")
    if row.get("response") == "":
        row["response"] = None
    for field in ("history", "references"):
        if row.get(field) is not None:
            row[field] = _json_list(row[field], otherwise=row[field].splitlines())
    if row.get("document"):
        row["document"] = _json_list(row["document"], otherwise=row["document"])
    return row


def _json_list(cell: str, otherwise: Any) -> Any:
    try:
        value = json.loads(cell)
    except ValueError:
        return otherwise
    is_list = isinstance(value, list) and all(isinstance(item, str | dict) for item in value)
    return value if is_list else otherwise


def _checked(row: Any, required: Sequence[str]) -> Sample:
    if not isinstance(row, dict):
        raise ValueError(f"a sample must be an object with fields, not {type(row).__name__}")
    for field in required:
        if row.get(field) is None:
            raise ValueError(f"no `{field}`; the row has {', '.join(map(repr, row))}")
    history_turns(row.get("history"))
    document_parts(document_of(row))
    if not isinstance(row.get("response"), str | None):
        raise ValueError(f"`response` must be text, not {row['response']!r}")
    return row
