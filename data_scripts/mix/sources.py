"""The files of a mix, read into rows of one shape.

Each row has `id`, `history`, `document`, `response` (the ideal quote, or empty) and `answers`. Its `topic` is
what it is held out by. It has `evidence` if that locates the quote, or `file` if its document is a folder.
"""

import json
import re
import zlib
from collections.abc import Callable
from functools import cache
from gzip import BadGzipFile
from lzma import LZMAError
from pathlib import Path
from typing import Any

from fsspec import open as open_packed

from ...files.reading import located
from ...retrieval.documents import read_documents
from ..samples.files import Sample

_REQUIRED = ("id", "history", "document", "response")
_MAX_ANSWER_WORDS = 10
_MAX_EARLIER_TURNS = 4


def read_rows(path: Path) -> list[Sample]:
    """A row with a `file` asks about the folder of its `source`, in the folder that is named like `path`."""
    folder = cache(lambda source: read_documents(folder_of(path, source)))
    rows = []
    with located(path):
        for number, line in enumerate(_lines(path), start=1):
            with located(f"line {number}"):
                rows.append(_shaped(json.loads(line), folder) if line.strip() else None)
    return [row for row in rows if row]


def folder_of(path: Path, source: str) -> Path:
    return path.with_name(path.name.partition(".jsonl")[0]) / source


def _lines(path: Path) -> list[bytes]:
    try:
        with open_packed(str(path), compression="infer") as file:
            return list(file)
    except (EOFError, BadGzipFile, LZMAError, zlib.error) as error:
        raise ValueError(f"cut off or damaged: {error}") from error


def _shaped(row: Any, folder: Callable[[str], dict[str, str]]) -> Sample | None:
    if isinstance(row, dict) and "file" in row:
        row = row | {"document": folder(row["file"].partition("/")[0])}
    if missing := [name for name in _REQUIRED if not isinstance(row, dict) or name not in row]:
        raise ValueError(f"it has no `{missing[0]}`")
    if row.get("agent_asks") or not (row["history"] and row["document"]):
        return None
    answers = row.get("answers", [row["answer"]] if "answer" in row else [])
    shaped = {
        "id": row["id"],
        "history": row["history"][-_MAX_EARLIER_TURNS - 1 :],
        "document": row["document"],
        "response": row["response"] if row.get("answerable", True) else "",
        "answers": [answer for answer in answers if answer and len(answer.split()) <= _MAX_ANSWER_WORDS],
        # The turns of a dialogue are numbered after its id.
        "topic": row.get("title") or re.sub(r"-\d+$", "", str(row["id"])),
    }
    if "file" in row:
        source, _, name = row["file"].partition("/")
        if name not in row["document"]:
            raise ValueError(f"its file {row['file']} is not among the documents")
        shaped |= {"file": name, "topic": source, "answers": answers}
    elif shaped["response"] and row.get("evidence"):
        start, end = row["evidence"][0]
        shaped |= {"evidence": row["evidence"], "response": row["document"][start:end]}
    return shaped | ({"faq_question": row["faq_question"]} if row.get("faq_question") else {})
