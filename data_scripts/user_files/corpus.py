"""Users' own sample files and chat exports as a corpus."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...files.reading import located
from ...text.samples import document_parts
from ...text.turns import history_turns
from ..preparation.builder import TEST, TRAIN, VALIDATION, Corpus
from ..samples.files import Sample, read_samples
from .chat_exports import check_speakers, is_chat_export, read_conversations, reply_samples

# What a sample may add for a model with a reader.
_LABELS = ("answers", "evidence", "file", "intent")
_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000


class FileShard(NamedTuple):
    split: str
    path: Path
    held_out: frozenset[bytes] = frozenset()

    def has(self, conversation: bytes) -> bool:
        return not self.held_out or (conversation in self.held_out) == (self.split == VALIDATION)


@dataclass
class UserFiles(Corpus):
    """Without validation files, whole conversations are held out of the training files.

    With `speakers`, the files are chat exports and the samples are those speakers' replies. `document` goes
    to every sample that has none of its own. `columns` is as in `read_samples`.
    """

    train: Sequence[Path]
    validation: Sequence[Path] = ()
    test: Sequence[Path] = ()
    speakers: Sequence[str] = ()
    document: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)

    def shards(self, scratch: Path) -> dict[str, list[FileShard]]:
        if self.speakers or is_chat_export(self.train[0], self.columns):
            check_speakers(self.train, self.columns, self.speakers)
        held_out = frozenset() if self.validation else self._held_out_conversations()
        files = {TRAIN: self.train, VALIDATION: self.validation or self.train, TEST: self.test}
        return {
            split: [FileShard(split, path, frozenset() if split == TEST else held_out) for path in paths]
            for split, paths in files.items()
            if paths
        }

    def samples(self, shard: FileShard, report: Counter[str]) -> Iterator[Sample]:
        for _, place, row in self._rows(shard, report):
            with located(f"{shard.path}, {place}"):
                sample = _sample(row)
            yield sample if any(sample["document"]) else sample | {"document": list(self.document)}

    def _rows(self, shard: FileShard, report: Counter[str]) -> Iterator[tuple[bytes, str, Sample]]:
        """The shard's rows, each after its conversation's key and its place in the file."""
        if self.speakers:
            for name, messages in read_conversations(shard.path, self.columns).items():
                if shard.has(key := _key(name)):
                    for row in reply_samples(messages, self.speakers, report):
                        yield key, f"conversation {name}", row
            return
        required = ("history",) if shard.split == TEST else ("history", "response")
        for number, row in enumerate(read_samples(shard.path, required, self.columns), start=1):
            if shard.has(key := _key(_opening(row))):
                yield key, f"row {number}", row

    def _held_out_conversations(self) -> frozenset[bytes]:
        shards = (FileShard(TRAIN, path) for path in self.train)
        sizes = Counter(key for shard in shards for key, _, _ in self._rows(shard, Counter()))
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
    document = row.get("document")
    sample = {
        "id": None if row.get("id") is None else str(row["id"]),
        "history": history_turns(row["history"]),
        "document": document_parts(document),
        "response": row.get("response"),
        "references": references,
        "names": list(document) if isinstance(document, Mapping) else [],
    } | {name: row[name] for name in _LABELS if row.get(name)}
    # JSON can spell half of a surrogate pair and Parquet cannot; here the error still has its row.
    json.dumps(sample, ensure_ascii=False).encode()
    return sample


def _opening(row: Sample) -> str:
    """Samples that open with the same turn count as one conversation; an opener is its own first turn."""
    return [*history_turns(row["history"]), row.get("response") or ""][0]


def _key(conversation: str) -> bytes:
    return hashlib.blake2b(conversation.encode(errors="replace"), digest_size=8).digest()
