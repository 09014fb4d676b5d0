"""Users' own sample files as a corpus."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..samples_pgchat import document_parts, history_turns
from .builder import TEST, TRAIN, VALIDATION, Corpus
from .sample_files import Sample, read_samples

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000


class FileShard(NamedTuple):
    split: str
    path: Path
    held_out: frozenset[bytes] = frozenset()


@dataclass
class UserFiles(Corpus):
    """Without validation files, whole conversations are held out of the training files."""

    train: Sequence[Path]
    validation: Sequence[Path] = ()
    test: Sequence[Path] = ()

    def shards(self, scratch: Path) -> dict[str, list[FileShard]]:
        held_out = frozenset() if self.validation else self._held_out_conversations()
        files = {TRAIN: self.train, VALIDATION: self.validation or self.train, TEST: self.test}
        return {
            split: [FileShard(split, path, frozenset() if split == TEST else held_out) for path in paths]
            for split, paths in files.items()
            if paths
        }

    def samples(self, shard: FileShard, report: Counter[str]) -> Iterator[Sample]:
        required = ("history",) if shard.split == TEST else ("history", "response")
        for number, row in enumerate(read_samples(shard.path, required), start=1):
            if shard.held_out and (_conversation(row) in shard.held_out) != (shard.split == VALIDATION):
                continue
            try:
                yield _sample(row)
            except ValueError as error:
                raise ValueError(f"{shard.path}, row {number}: {error}") from error

    def _held_out_conversations(self) -> frozenset[bytes]:
        rows = (row for path in self.train for row in read_samples(path, ("history", "response")))
        sizes = Counter(map(_conversation, rows))
        if len(sizes) < 2:
            raise ValueError(
                f"{', '.join(map(str, self.train))}: {len(sizes)} conversation(s) are too few to hold "
                "some out for validation; add samples or give --validation"
            )
        room = min(_MOST_HELD_OUT, _HELD_OUT_SHARE * sizes.total())
        held_out = []
        for conversation in sorted(sizes):
            if sizes[conversation] <= room:
                held_out.append(conversation)
                room -= sizes[conversation]
        return frozenset(held_out or [min(sizes, key=sizes.__getitem__)])


def _sample(row: Sample) -> Sample:
    references = row.get("references")
    references = [references] if isinstance(references, str) else references
    if not (isinstance(references, list | None) and all(isinstance(text, str) for text in references or [])):
        raise ValueError(f"`references` must be a list of texts, not {references!r}")
    sample = {
        "id": None if row.get("id") is None else str(row["id"]),
        "history": history_turns(row["history"]),
        "document": document_parts(row.get("document")),
        "response": row.get("response"),
        "references": references,
    }
    # JSON can spell half of a surrogate pair and Parquet cannot; here the error still has its row.
    json.dumps(sample, ensure_ascii=False).encode()
    return sample


def _conversation(row: Sample) -> bytes:
    """Samples that open with the same turn count as one conversation; an opener is its own first turn."""
    opening = [*history_turns(row["history"]), row["response"]][0]
    return hashlib.blake2b(opening.encode(errors="replace"), digest_size=8).digest()
