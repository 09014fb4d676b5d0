"""The files of a mix, read into rows of one shape.

Each row has `id`, `history`, `document`, `response` (the ideal quote, or empty) and `answers`. Its `topic` is
what it is held out by. It has `evidence` if that locates the quote, or `file` if its document is a folder.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from fsspec import open as open_packed

from ...files.reading import located
from ...retrieval.documents import read_documents
from ..samples.files import Sample

_MAX_ANSWER_WORDS = 10
_MAX_EARLIER_TURNS = 4


def read_rows(path: Path) -> list[Sample]:
    """A row with a `file` asks about the folder of its `source`, in the folder that is named like `path`."""
    with located(path), open_packed(str(path), compression="infer") as lines:
        return list(_shaped(map(json.loads, lines), path))


def _shaped(rows: Iterator[Sample], path: Path) -> Iterator[Sample]:
    folder = cache(lambda source: read_documents(path.with_name(path.name.partition(".jsonl")[0]) / source))
    for row in rows:
        if row.get("agent_asks") or not (row["history"] and row["document"]):
            continue
        answers = row.get("answers", [row.get("answer")])
        shaped = {
            "id": row["id"],
            "history": row["history"][-_MAX_EARLIER_TURNS - 1 :],
            "document": row["document"],
            "response": row["response"] if row.get("answerable", True) else "",
            "answers": [answer for answer in answers if answer and len(answer.split()) <= _MAX_ANSWER_WORDS],
            # The turns of a dialogue are numbered after its id.
            "topic": row.get("title") or re.sub(r"-\d+$", "", row["id"]),
        }
        if "file" in row:
            source, _, name = row["file"].partition("/")
            shaped |= {"document": folder(source), "file": name, "topic": source, "answers": answers}
        elif shaped["response"] and row.get("evidence"):
            start, end = row["evidence"][0]
            shaped |= {"evidence": row["evidence"], "response": row["document"][start:end]}
        yield shaped | ({"faq_question": row["faq_question"]} if row.get("faq_question") else {})
