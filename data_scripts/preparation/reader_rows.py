"""The prepared rows of a model with a reader: a sample's labels and the passages to train on, as ranges.

A range is [part, start, end] in a document's text, so the rows outlast a change in how units are split.
"""

import random
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import datasets
import numpy as np

from ...layers.reader_inputs import Intent
from ...processing_pgchat import PGChatProcessor
from ...replies.alignment import Target, find_quote, target_for
from ...retrieval.context import Collection
from ...retrieval.hybrid import Scorer, WindowContext
from ...retrieval.outline import Outline
from ...retrieval.passage_index import PassageIndex
from ...text.query import Query
from ...text.units import HEADING
from ..samples.files import Sample
from .short_answers import MAX_WORDS, find_short_answer

_TEXT = datasets.Value("string")
_NUMBERS = datasets.List(datasets.Value("int32"))
ROW_FEATURES = datasets.Features(
    {
        "id": _TEXT,
        "history": datasets.List(_TEXT),
        "document_id": datasets.Value("int32"),  # a row of documents.parquet
        "response": _TEXT,
        "intent": _TEXT,
        "passages": datasets.List(_NUMBERS),
        "quote": datasets.List(_NUMBERS),
        "answer_units": datasets.List(_NUMBERS),
        "answer": _NUMBERS,
        "last_quote": datasets.List(_NUMBERS),
    }
)
# With these too, `pgchat generate`, `evaluate` and `fit-filter` read the rows as samples.
SAMPLE_FEATURES = datasets.Features(
    {name: datasets.List(_TEXT) for name in ("document", "references", "answers")}
)
DOCUMENT_FEATURES = datasets.Features({"parts": datasets.List(_TEXT), "names": datasets.List(_TEXT)})

# In a shorter document, words find wrong passages as hard as the embedder would, at no cost.
_MIN_EMBEDDED_PASSAGES = 60
# Small talk needs no more than a passage to ignore.
_SMALL_TALK_WORDS = 1


def target_of(sample: Sample, index: PassageIndex, short_answers: bool = False) -> Target | None:
    """None if the sample has a response that is not to be found in its document.

    With `short_answers`, a response or a key phrase of a few words is looked for with the question's help.
    """
    outline, intent = index.outline, Intent[(sample.get("intent") or "question").upper()]
    if intent == Intent.SMALL_TALK or not sample["response"].strip():
        return Target(intent)
    names, answers = outline.document.names, sample.get("answers") or []
    part = names.index(sample["file"]) if sample.get("file") in names else None
    evidence = [
        find_quote(index, item, part)
        if isinstance(item, str)
        else list(outline.overlapping(part or 0, *item))
        for item in sample.get("evidence") or ()
    ]
    quote = evidence[0] if evidence else find_quote(index, sample["response"], part)
    if short_answers and not evidence:
        question = Query.of(sample["history"]).text
        is_short = len(sample["response"].split()) <= MAX_WORDS
        phrases = [sample["response"]] * is_short + answers * (not quote)
        found = (find_short_answer(index, question, phrase, part) for phrase in phrases)
        quote = next(filter(None, found), quote)
        answers = answers or [sample["response"]] * is_short
    target = target_for(outline, quote, answers, intent)
    holding = sorted({*target.answer_units, *(unit for units in evidence[1:] for unit in units)})
    return target._replace(answer_units=holding) if target.quote else None


def reader_row(
    sample: Sample,
    target: Target,
    index: PassageIndex,
    processor: PGChatProcessor,
    words: int,
    rng: random.Random,
    left_out: Container[int] = (),
) -> Sample:
    """The passages are the quote's, then those that retrieval would most likely offer in its place."""
    outline, query = index.outline, processor.conversation(sample["history"]).query
    gold = list(dict.fromkeys(map(outline.passage_of, target.quote)))
    ranked = [one for one in _ranked(index, query, processor) if one not in gold and one not in left_out]
    # With the ranks blurred, a question that is used twice meets other passages.
    ranked = [
        passage
        for _, passage in sorted(
            (rank * rng.uniform(0.2, 1.8), passage) for rank, passage in enumerate(ranked, 1)
        )
    ]
    room = max(1, words - sum(outline.length(outline.passages[passage]) for passage in gold))
    chosen = gold + outline.within(ranked, _SMALL_TALK_WORDS if target.intent == Intent.SMALL_TALK else room)
    answer = []
    if target.answer:
        entry = outline.units[target.answer[0]]
        answer = [entry.part, *(entry.start + offset for offset in target.answer[1:])]
    return {
        "id": sample.get("id"),
        "history": sample["history"],
        "response": sample["response"],
        "intent": target.intent.name.lower(),
        "passages": _ranges(outline, (outline.passages[passage][0] for passage in chosen)),
        "quote": _ranges(outline, target.quote),
        "answer_units": _ranges(outline, target.answer_units),
        "answer": answer,
        "last_quote": _ranges(outline, index.quoted_in(query.last_reply)),
    }


def retrieved_texts(history: Sequence[str], index: PassageIndex, processor: PGChatProcessor) -> list[str]:
    """The passages retrieved for a turn, each under its headings."""
    outline, texts = index.outline, []
    ranked = _ranked(index, processor.conversation(history).query, processor)
    for window in outline.windows(
        outline.within(ranked, processor.max_fact_tokens), processor.max_fact_tokens
    ):
        first, *_ = body = [
            outline.units[unit] for unit in window.units if outline.units[unit].kind != HEADING
        ]
        headings = [f"{'#' * level} {text}" for level, text in enumerate(first.headings[:6], start=1)]
        texts.append("\n\n".join([*headings, outline.document.parts[first.part][first.start : body[-1].end]]))
    return texts


class ReaderRows:
    """Prepared rows back to what the processor takes."""

    def __init__(self, documents: datasets.Dataset) -> None:
        self.documents = documents
        self._latest: dict[int, Collection] = {}

    def document(self, document_id: int) -> Collection:
        """The latest is kept, so rows that share a large folder do not each get a copy."""
        if document_id not in self._latest:
            stored = self.documents[document_id]
            self._latest = {document_id: Collection(tuple(stored["parts"]), tuple(stored["names"]))}
        return self._latest[document_id]

    def sample(self, row: Mapping[str, Any]) -> Sample:
        """The row with its whole document, and with the labels that its reply is scored by."""
        parts, names, *_ = self.document(row["document_id"])
        answers, evidence = (
            [parts[part][start:end] for part, start, end in ranges]
            for ranges in ([row["answer"]] if row["answer"] else [], row["answer_units"])
        )
        return {
            "history": row["history"],
            "document": dict(zip(names, parts, strict=True)) if names else parts,
            "intent": row["intent"],
            "answerable": bool(evidence),
            "answers": answers,
            "evidence": evidence,
        }

    def index(self, document_id: int) -> PassageIndex:
        return _index(self.document(document_id))

    def passages(self, row: Mapping[str, Any], name: str = "passages") -> list[int]:
        outline = self.index(row["document_id"]).outline
        return list(dict.fromkeys(max(0, outline.passage_of(unit)) for unit in _units(outline, row[name])))

    def context(self, row: Mapping[str, Any], processor: PGChatProcessor) -> WindowContext:
        index = self.index(row["document_id"])
        quoted = _units(index.outline, row["last_quote"])
        return WindowContext.of(processor.conversation(row["history"]), index, self.passages(row), quoted)

    def target(self, row: Mapping[str, Any]) -> Target:
        outline, answer = self.index(row["document_id"]).outline, None
        for unit in _units(outline, [row["answer"]] if row["answer"] else [])[:1]:
            start, end = (max(0, offset - outline.units[unit].start) for offset in row["answer"][1:])
            answer = (unit, start, end)
        quote, holding = (_units(outline, row[name]) for name in ("quote", "answer_units"))
        return Target(Intent[row["intent"].upper()], quote, holding, answer)


@lru_cache(maxsize=512)
def _index(document: Collection) -> PassageIndex:
    return PassageIndex(Outline(document))


def _ranked(index: PassageIndex, query: Query, processor: PGChatProcessor) -> list[int]:
    assert processor.hybrid is not None
    if len(index.outline.passages) < _MIN_EMBEDDED_PASSAGES:
        return np.argsort(-index.word_scores(query), kind="stable").tolist()
    if not len(index.passage_vectors):
        index.embed(processor.hybrid.embedder)
    return Scorer(processor.hybrid.embedder, index, query).ranked_passages()


def _ranges(outline: Outline, units: Iterable[int]) -> list[list[int]]:
    return [[entry.part, entry.start, entry.end] for entry in map(outline.units.__getitem__, units)]


def _units(outline: Outline, ranges: Iterable[Sequence[int]]) -> list[int]:
    return [unit for part, start, end in ranges for unit in outline.overlapping(part, start, end)]
