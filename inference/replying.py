"""A sample file to a file of replies, shared out over the processes of `accelerate launch`."""

import hashlib
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object, parse_flag_from_env
from tqdm import tqdm
from transformers import set_seed

from ..data_scripts.dstc7.submission import submission_ids, write_submission
from ..data_scripts.samples.files import Sample, read_samples
from ..files.writing import refuse_to_overwrite
from ..pipeline_pgchat import GroundedChatPipeline
from ..text.samples import Document
from .journal import Journal, open_journal
from .loading import fingerprint

# Results are saved after each round. In a round, each process decodes the larger of these two amounts.
_BATCHES_PER_ROUND = 8
_ROWS_PER_ROUND = 64


def launched_processes() -> PartialState:
    """Unlike `Accelerator`, `PartialState` ignores this variable, and CPU processes would each work alone."""
    return PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"))


def write_replies(
    chat: GroundedChatPipeline,
    samples: Path,
    out: Path,
    convos: Path | None = None,
    columns: Mapping[str, str] | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    document: Document = None,
    **options: Any,
) -> None:
    """Write JSON Lines, or with `convos` the DSTC7 submission for that file. `options` go to `chat`.

    `document` stands in for that of each sample whose own is missing or empty.
    After an interruption, the same call continues from the last saved round.
    """
    refuse_to_overwrite(out)
    digests = _check_rows(samples, columns, convos)
    processes = launched_processes()
    batch_size = batch_size or chat.default_batch_size()
    round_size = max(_ROWS_PER_ROUND, _BATCHES_PER_ROUND * batch_size) * processes.num_processes
    with ExitStack() as stack:
        journal = None
        if processes.is_main_process:
            identity = {
                "input": hashlib.sha256(b"".join(digests)).hexdigest(),
                "document": _digest(document).hex() if document else None,
                "model": fingerprint(chat.model, chat.processor),
                "dull_filter": chat._postprocess_params.get("dull_filter"),
                "seed": seed,
                **chat.settings(),
                **options,
            }
            journal = stack.enter_context(open_journal(out, identity))
            if journal.rows:
                print(f"Continuing {out} after row {journal.rows} of {len(digests)}.", file=sys.stderr)
        (done,) = broadcast_object_list([journal.rows if journal else 0])
        rows = islice(_unchanged_rows(samples, columns, digests), done, None)
        hidden = None if journal else True
        with tqdm(desc="Replying", total=len(digests), initial=done, unit="row", disable=hidden) as bar:
            while shared := list(islice(rows, round_size - done % round_size)):
                if seed is not None:  # The seed depends on the row number, so sampling resumes exactly.
                    set_seed(hash((seed, done, processes.process_index)) % 2**32)
                share = shared[processes.process_index :: processes.num_processes]
                own = _reply(chat, share, document, batch_size, options)
                in_order = (row for rank in zip_longest(*gather_object([own])) for row in rank if row)
                if journal:
                    journal.append(in_order)
                done += len(shared)
                bar.update(len(shared))
        if journal:
            _finish(journal, out, convos)


def _reply(
    chat: GroundedChatPipeline,
    rows: list[Sample],
    document: Document,
    batch_size: int,
    options: dict[str, Any],
) -> list[Sample]:
    """Each result keeps its row's own `document`, as copies of the shared one could fill a disk."""
    if not document:
        return chat(rows, batch_size, **options)
    results = chat(
        [row | {"document": row.get("document") or document} for row in rows], batch_size, **options
    )
    for row, result in zip(rows, results, strict=True):
        if "document" in row:
            result["document"] = row["document"]
        else:
            del result["document"]
    return results


def _check_rows(samples: Path, columns: Mapping[str, str] | None, convos: Path | None) -> list[bytes]:
    """Each row's digest. This first pass finds a bad row now, not after an hour of decoding."""
    digests, missing = [], set(submission_ids(convos) if convos else ())
    for row in read_samples(samples, columns=columns):
        digests.append(_digest(row))
        missing.discard(str(row.get("id")))
    if not digests:
        raise ValueError(f"{samples} has no samples")
    if missing:
        raise ValueError(f"{samples} has no row with the `id` {min(missing)}, which {convos} holds")
    return digests


def _unchanged_rows(
    samples: Path, columns: Mapping[str, str] | None, digests: list[bytes]
) -> Iterator[Sample]:
    for row, digest in zip_longest(read_samples(samples, columns=columns), digests):
        if _digest(row) != digest:
            raise ValueError(f"{samples} changed while it was being read")
        yield row


def _digest(value: Any) -> bytes:
    return hashlib.blake2b(json.dumps(value, default=str).encode(), digest_size=8).digest()


def _finish(journal: Journal, out: Path, convos: Path | None) -> None:
    refuse_to_overwrite(out)  # again, as hours may have passed
    if convos is None:
        journal.file.replace(out)
    else:
        rows = read_samples(journal.file)
        write_submission(convos, {str(row["id"]): row["reply"] for row in rows if "id" in row}, out)
