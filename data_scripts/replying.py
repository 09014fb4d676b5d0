"""A sample file to a file of replies, shared out over the processes of `accelerate launch`."""

import json
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm import tqdm

from ..pipeline_pgchat import GroundedChatPipeline
from ..storage_pgchat import staged
from .dstc7_submission import submission_ids, write_submission
from .sample_files import Sample, read_samples

# Processes hand their results to the main one after this many rows each.
_ROWS_PER_ROUND = 1024


def write_replies(
    chat: GroundedChatPipeline, samples: Path, out: Path, convos: Path | None, **options: Any
) -> None:
    """Write JSON Lines, or with `convos` the DSTC7 submission for that file. `options` go to `chat`."""
    # A first pass finds a bad row now, not after an hour of decoding.
    ids = [row.get("id") for row in read_samples(samples)]
    if convos is not None and (missing := set(submission_ids(convos)).difference(ids)):
        raise ValueError(f"{samples} has no row with the `id` {min(missing)}, which {convos} holds")
    results = _results(chat, samples, len(ids), options)
    if not PartialState().is_main_process:
        for _ in results:
            pass
    elif convos is not None:
        write_submission(convos, {row["id"]: row["reply"] for row in results if "id" in row}, out)
    else:
        with staged(out) as path, path.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in results)


def _results(
    chat: GroundedChatPipeline, samples: Path, total: int, options: dict[str, Any]
) -> Iterator[Sample]:
    processes = PartialState()
    rows = read_samples(samples)
    with tqdm(
        desc="Replying", total=total, unit="row", disable=None if processes.is_main_process else True
    ) as bar:
        while shared := list(islice(rows, _ROWS_PER_ROUND * processes.num_processes)):
            own = chat(shared[processes.process_index :: processes.num_processes], **options)
            for neighbours in zip_longest(*gather_object([own])):
                yield from (row for row in neighbours if row is not None)
            bar.update(len(shared))
