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
from ...text.words import split_words
from ...tokenization_pgchat import PGChatTokenizer
from ..samples.files import Sample
from .builder import TEST, TRAIN, Corpus
from .reader_rows import DOCUMENT_FEATURES, ROW_FEATURES, reader_row, target_of

DOCUMENTS_NAME = "documents.parquet"
_NOT_FOUND = "dropped: response not found in the document"


def write_reader_data(
    corpus: Corpus, scratch: Path, folder: Path, settings: DataSettings, processor: PGChatProcessor | None
) -> dict[str, Any]:
    """`processor` is that of the model to fine-tune, if any. Returns the manifest's sizes and splits."""
    shards = corpus.shards(scratch)
    if TEST in shards:
        raise ValueError("a model with a reader has no test split; give those files to `pgchat generate`")
    reports = {split: Counter[str]({"kept": 0}) for split in shards}
    by_document: dict[Collection, list[tuple[str, Sample]]] = defaultdict(list)
    for split, own in shards.items():
        for sample in (sample for shard in own for sample in corpus.samples(shard, reports[split])):
            document = Collection(tuple(sample.pop("document")), tuple(sample.pop("names", ())))
            by_document[document].append((split, sample))
    samples = [sample for pairs in by_document.values() for _, sample in pairs]
    processor = processor or _new_processor(samples, settings)

    rows: dict[str, list[Sample]] = {split: [] for split in shards}
    rng = random.Random(0)
    with tqdm(desc="Finding quotes", total=len(samples), unit="sample", disable=None) as bar:
        for document_id, (document, pairs) in enumerate(by_document.items()):
            index = PassageIndex(Outline(document))
            for split, sample in pairs:
                target = target_of(_with_intent(sample, processor.stock_replies), index)
                reports[split][_NOT_FOUND if target is None else "kept"] += 1
                if target is not None:
                    row = reader_row(sample, target, index, processor, settings.training_words, rng)
                    rows[split].append(row | {"document_id": document_id})
                bar.update()
    if not rows[TRAIN]:
        raise ValueError("no training sample has a response that quotes or paraphrases its document")

    (folder / "data").mkdir(parents=True)
    for split in filter(rows.get, rows):
        _write(rows[split], ROW_FEATURES, folder / "data" / f"{split}-00000-of-00001.parquet")
    documents = [{"parts": document.parts, "names": document.names} for document in by_document]
    _write(documents, DOCUMENT_FEATURES, folder / DOCUMENTS_NAME)
    processor.save_pretrained(folder / "processor")
    splits = {split: dict(report) for split, report in reports.items()}
    return {"generated_words": processor.tokenizer.generated_size, "pretrained_vectors": 0, "splits": splits}


def _with_intent(sample: Sample, stock_replies: Sequence[str]) -> Sample:
    """The bot's own replies need no labels: a stock reply is small talk, and declining means no answer."""
    if sample["response"] in stock_replies:
        return sample | {"intent": "small_talk"}
    return sample | {"response": ""} if sample["response"] == DECLINING_REPLY else sample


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
    )


def _write(rows: Sequence[Sample], features: Features, path: Path) -> None:
    write_table(pa.Table.from_pylist(rows, features.arrow_schema), path)
