"""Users' own sample files and chat exports as a corpus."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...files.reading import located
from ...text.samples import document_parts
from ...text.turns import history_turns
from ..preparation.builder import TEST, TRAIN, VALIDATION, Corpus
from ..samples.files import Sample, read_samples
from ..samples.labels import Labels, evidence_texts, find_file
from .chat_exports import check_speakers, is_chat_export, read_conversations, reply_samples

_HELD_OUT_SHARE = 0.05
# A reader is scored on whole replies, which takes more rows than perplexity does.
_READER_HELD_OUT_SHARE = 0.2
_MAX_HELD_OUT = 1000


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
    to every sample that has none of its own. `columns` is as in `read_samples`. With `for_reader`, samples
    keep their `Labels` and their documents' `names`, and an empty response means that there is no answer.
    """

    train: Sequence[Path]
    validation: Sequence[Path] = ()
    test: Sequence[Path] = ()
    speakers: Sequence[str] = ()
    document: Sequence[str] | Mapping[str, str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    for_reader: bool = False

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
        for _, location, row in self._rows(shard, report):
            with located(f"{shard.path}, {location}"):
                sample, document = _sample(row), row.get("document")
                if not any(sample["document"]):
                    document = self.document
                    sample["document"] = document_parts(document)
                if self.for_reader:
                    sample |= _for_reader(row, document, is_test=shard.split == TEST)
            yield sample

    def _rows(self, shard: FileShard, report: Counter[str]) -> Iterator[tuple[bytes, str, Sample]]:
        """The shard's rows, each after its conversation's key and its location in the file."""
        if self.speakers:
            for name, messages in read_conversations(shard.path, self.columns).items():
                if shard.has(key := _key(name)):
                    for row in reply_samples(messages, self.speakers, report):
                        yield key, f"conversation {name}", row
            return
        required = ("history",) if shard.split == TEST or self.for_reader else ("history", "response")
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
        share = _READER_HELD_OUT_SHARE if self.for_reader else _HELD_OUT_SHARE
        room = min(_MAX_HELD_OUT, share * sizes.total())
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


def _for_reader(row: Sample, document: Any, is_test: bool) -> Sample:
    """A row with no response of its own takes its evidence or its first key phrase for one."""
    labels, names = Labels.of(row), list(document) if isinstance(document, Mapping) else []
    stand_ins = [*evidence_texts(labels, document), *labels.answers]
    response = row.get("response")
    if "response" not in row and not stand_ins and labels.answerable is not False:
        if is_test:
            return {"names": names}
        raise ValueError(
            f"no `response` or `answer`; the row has {', '.join(map(repr, row)):.300}; "
            "--response-column names another"
        )
    if labels.answerable is False:
        response = ""
    elif response is None:
        response = [*stand_ins, ""][0]
    # Beside a document with no names, `file` only says where that came from.
    file = find_file(labels.file, names) if labels.file and names else None
    given = {"answers": labels.answers, "evidence": labels.evidence, "file": file, "intent": labels.intent}
    return {"response": response, "names": names} | {name: value for name, value in given.items() if value}


def _opening(row: Sample) -> str:
    """Samples that open with the same turn count as one conversation; an opener is its own first turn."""
    return [*history_turns(row["history"]), row.get("response") or ""][0]


def _key(conversation: str) -> bytes:
    return hashlib.blake2b(conversation.encode(errors="replace"), digest_size=8).digest()
