"""The one reader of samples: JSON Lines, JSON, CSV, TSV, XLSX and Parquet, gzipped or not, and datasets."""

import gzip
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from ...files.reading import MB, decode_text, located, open_bytes, read_at_most
from .dataset_rows import PREFIX, dataset_rows, is_dataset
from .fields import Fields, Sample
from .tables import delimited_rows, workbook_rows
from .text_lines import lines_of

__all__ = ["SUFFIXES", "Sample", "read_samples", "suffix_of"]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_TABLES = (*_DELIMITERS, ".xlsx")
SUFFIXES = (".jsonl", ".ndjson", ".json", *_TABLES, ".parquet")

# For the files that are held whole. JSON Lines and Parquet are read a few rows at a time.
_MAX_FILE_BYTES = 500 * MB
_PARQUET_ROWS = 64
_VALUE_START = re.compile(r"\S")


def read_samples(
    path: Path, required: Sequence[str] = ("history",), columns: Mapping[str, str] | None = None
) -> Iterator[Sample]:
    """Yield the rows in order, with all their columns. Errors name the file and the row.

    `columns` names the column of each field that the file calls something else.
    """
    fields = Fields(required, columns or {})
    if is_dataset(path):
        with located(path):
            rows, from_table = dataset_rows(path)
            yield from _samples(enumerate(rows, start=1), fields, from_table)
        return
    if (suffix := suffix_of(path)) not in SUFFIXES:
        raise ValueError(
            f"{path}: a sample file's name must end in one of {', '.join(SUFFIXES)}; "
            f"a Hub dataset is named {PREFIX}OWNER/NAME"
        )
    with located(path), open_bytes(path) as file:
        yield from _samples(_file_rows(file, suffix, fields), fields, suffix in _TABLES)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _samples(rows: Iterable[tuple[int, Any]], fields: Fields, from_table: bool) -> Iterator[Sample]:
    for number, row in rows:
        with located(f"row {number}"):
            sample = fields.sample(row, from_table)
        yield sample


def _file_rows(file: IO[bytes], suffix: str, fields: Fields) -> Iterator[tuple[int, Any]]:
    if suffix in _DELIMITERS:
        return delimited_rows(read_at_most(file, _MAX_FILE_BYTES), _DELIMITERS[suffix], fields.is_field)
    if suffix == ".xlsx":
        return workbook_rows(read_at_most(file, _MAX_FILE_BYTES), fields.is_field)
    if suffix == ".json":
        return enumerate(_json_rows(decode_text(read_at_most(file, _MAX_FILE_BYTES)), fields), start=1)
    if suffix == ".parquet":
        return enumerate(_parquet_rows(file), start=1)
    return _json_lines(file)


def _json_lines(file: IO[bytes]) -> Iterator[tuple[int, Any]]:
    for number, line in lines_of(file):
        try:
            yield number, json.loads(line)
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"row {number}: cut off or not JSON: {getattr(error, 'msg', error)}") from error


def _json_rows(text: str, fields: Fields) -> Iterator[Any]:
    """A list, a list under one key, or one object after another, which `Dataset.to_json` writes."""
    decoder, end = json.JSONDecoder(), 0
    while start := _VALUE_START.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"cut off or not JSON: {error}") from error
        if isinstance(value, dict) and not any(map(fields.is_field, value)):
            lists = [inner for inner in value.values() if isinstance(inner, list)]
            if len(lists) == 1 and any(_is_sample(item, fields) for item in lists[0]):
                value = lists[0]
        yield from value if isinstance(value, list) else [value]


def _is_sample(item: Any, fields: Fields) -> bool:
    return isinstance(item, dict) and any(map(fields.is_field, item))


def _parquet_rows(file: IO[bytes]) -> Iterator[Any]:
    import pyarrow.parquet

    if isinstance(file, gzip.GzipFile):  # Parquet is read back to front
        file = io.BytesIO(read_at_most(file, _MAX_FILE_BYTES))
    try:
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(_PARQUET_ROWS):
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"cut off, damaged or not Parquet: {error}") from error
