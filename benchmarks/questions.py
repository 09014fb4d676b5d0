"""Files of questions with their labels, and a system's replies to them."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

from fsspec import open as open_packed
from tqdm import tqdm

from pgchat import read_documents
from pgchat.data_scripts.mix.sources import folder_of
from pgchat.data_scripts.samples.files import Sample

System = Callable[[list[Sample]], Iterable[Sample]]


def read_questions(path: Path, sources: Collection[str] = ()) -> list[Sample]:
    """A row with a `file` is asked of its `source`'s whole folder, inside the one named like `path`."""
    with open_packed(str(path), compression="infer") as lines:
        rows = [row for row in map(json.loads, lines) if not sources or row.get("source") in sources]
    if missing := set(sources) - {row.get("source") for row in rows}:
        raise SystemExit(f"{path} has no source {min(missing)}")
    folder = cache(lambda source: read_documents(folder_of(path, source)))
    # The `evidence` of such a row counts characters in another reading of its page.
    return [
        row | {"document": folder(row["source"]), "evidence": []} if "file" in row else row for row in rows
    ]


def replies_to(rows: Sequence[Sample], system: System) -> list[Sample]:
    """Each row with its result. The system sees no label, and gets one source at a time to index it once."""
    order = sorted(range(len(rows)), key=lambda index: rows[index].get("source", ""))
    samples = [{name: rows[index][name] for name in ("history", "document")} for index in order]
    results = dict(zip(order, tqdm(system(samples), "Replying", len(rows), disable=None), strict=True))
    return [row | results[index] for index, row in enumerate(rows)]
