"""Preparing a corpus for a model with a reader."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import Features
from pyarrow.parquet import write_table
from tqdm import tqdm

from ...processing_pgchat import DECLINING_REPLY, PGChatProcessor
from ...recipes.recipe import DataSettings
from ...retrieval.context import Collection
from ...retrieval.embedder import Embedder
from ...retrieval.outline import Outline
from ...retrieval.passage_index import PassageIndex
from ...text.phrases import phrase_key
from ...text.words import split_words
from ...tokenization_pgchat import PGChatTokenizer
from ..samples.files import Sample
from .builder import TEST, TRAIN, VALIDATION, Corpus
from .reader_rows import (
    DOCUMENT_FEATURES,
    ROW_FEATURES,
    SAMPLE_FEATURES,
    reader_row,
    retrieved_texts,
    target_of,
)
from .rehearsal import Rehearsal

DOCUMENTS_NAME = "documents.parquet"
_STOCK_TURNS = 22
_NOT_FOUND = "dropped: response not found in the document"
_TEST_FIELDS = ("id", "history", "response", "references", "answers", "intent")


def write_reader_data(
    corpus: Corpus, scratch: Path, folder: Path, settings: DataSettings, processor: PGChatProcessor | None
) -> dict[str, Any]:
    """`processor` is that of the model to fine-tune, if any. Returns the manifest's sizes and splits."""
    shards = corpus.shards(scratch)
    reports = {split: Counter[str]({"kept": 0}) for split in shards}
    by_document: dict[Collection, list[tuple[str, Sample]]] = defaultdict(list)
    for split, own in shards.items():
        for sample in (sample for shard in own for sample in corpus.samples(shard, reports[split])):
            document = Collection(tuple(sample.pop("document")), tuple(sample.pop("names", ())))
            by_document[document].append((split, sample))
    if not any(any(document.parts) for document in by_document):
        raise ValueError(
            "a model with a reader learns to quote, but no sample has a document; give --document"
        )
    pairs = [pair for own_pairs in by_document.values() for pair in own_pairs]
    is_fine_tuning = processor is not None
    processor = processor or _new_processor([sample for split, sample in pairs if split != TEST], settings)
    for _, sample in pairs:
        sample.update(_with_intent(sample, processor.stock_replies))
    training = [sample for split, sample in pairs if split == TRAIN]
    rehearsal = Rehearsal(training, processor, settings.training_words) if is_fine_tuning else None
    as_samples = is_fine_tuning or TEST in shards

    rows: dict[str, list[Sample]] = {split: [] for split in shards}
    rng = random.Random(0)
    with tqdm(desc="Finding quotes", total=len(pairs), unit="sample", disable=None) as bar:
        for document_id, (document, own_pairs) in enumerate(by_document.items()):
            index = PassageIndex(Outline(document))
            for split, sample in own_pairs:
                bar.update()
                if split == TEST:
                    made = [("kept", {name: sample.get(name) for name in _TEST_FIELDS})]
                elif (target := target_of(sample, index, short_answers=is_fine_tuning)) is None:
                    reports[split][_NOT_FOUND] += 1
                    continue
                else:
                    row = reader_row(sample, target, index, processor, settings.training_words, rng)
                    made = [("kept", row | {name: sample.get(name) for name in ("references", "answers")})]
                    made += rehearsal.rows_for(sample, target, index) if rehearsal and split == TRAIN else []
                for outcome, row in made:
                    reports[split][outcome] += 1
                    facts = retrieved_texts(row["history"], index, processor) if as_samples else None
                    rows[split].append(row | {"document_id": document_id, "document": facts})
    if not any(row["quote"] for row in rows[TRAIN]):
        raise ValueError("no training sample has a response that quotes or paraphrases its document")
    if not rows.get(VALIDATION):
        raise ValueError(
            "no validation sample has a response that quotes or paraphrases its document; "
            "add samples or give others with --validation"
        )

    (folder / "data").mkdir(parents=True)
    features = Features(ROW_FEATURES | SAMPLE_FEATURES) if as_samples else ROW_FEATURES
    for split in filter(rows.get, rows):
        _write(rows[split], features, folder / "data" / f"{split}-00000-of-00001.parquet")
    documents = [{"parts": document.parts, "names": document.names} for document in by_document]
    _write(documents, DOCUMENT_FEATURES, folder / DOCUMENTS_NAME)
    processor.save_pretrained(folder / "processor")
    splits = {split: dict(report) for split, report in reports.items()}
    return {"generated_words": processor.tokenizer.generated_size, "pretrained_vectors": 0, "splits": splits}


def _with_intent(sample: Sample, stock_replies: Sequence[str]) -> Sample:
    """The bot's own replies need no labels: a stock reply is small talk, and declining means no answer."""
    if sample.get("response") in stock_replies:
        return sample | {"intent": "small_talk"}
    return sample | {"response": ""} if sample.get("response") == DECLINING_REPLY else sample


def stock_turns(samples: Sequence[Sample]) -> dict[str, list[str]]:
    """For each reply to small talk, the commonest turns that got it."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        if sample.get("intent") == "small_talk" and sample["history"]:
            counts[sample["response"]][phrase_key(sample["history"][-1]).strip()] += 1
    return {
        reply: [turn for turn, _ in own.most_common(_STOCK_TURNS)] for reply, own in sorted(counts.items())
    }


def _new_processor(samples: Sequence[Sample], settings: DataSettings) -> PGChatProcessor:
    """The model's own words are those of the replies to small talk, which become its stock replies."""
    stock_replies = sorted({sample["response"] for sample in samples if sample.get("intent") == "small_talk"})
    words = sorted({".", *(word for reply in stock_replies for word in split_words(reply))})
    return PGChatProcessor(
        PGChatTokenizer(words=words),
        max_history_tokens=settings.max_history_tokens,
        max_fact_tokens=settings.max_fact_tokens,
        retrieval=settings.retrieval,
        embedder=Embedder.from_base(settings.embedder),
        stock_replies=stock_replies,
        stock_turns=stock_turns(samples),
    )


def _write(rows: Sequence[Sample], features: Features, path: Path) -> None:
    write_table(pa.Table.from_pylist(rows, features.arrow_schema), path)
