"""Data for fine-tuning, whose facts are those that the checkpoint will retrieve in chat."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...processing_pgchat import PGChatProcessor
from ..samples.files import Sample
from .builder import Corpus

# Both a recipe's `data` and a processor have these.
RETRIEVAL_SETTINGS = ("max_history_tokens", "max_fact_tokens", "retrieval")


def retrieval_settings(processor: PGChatProcessor) -> dict[str, Any]:
    return {name: getattr(processor, name) for name in RETRIEVAL_SETTINGS}


@dataclass
class CheckpointFacts(Corpus):
    """`corpus`, with each document cut down by `processor`.

    The facts then fit the token limit, so the new data's own idf table has nothing left to choose.
    """

    corpus: Corpus
    processor: PGChatProcessor

    def shards(self, scratch: Path) -> dict[str, list[Any]]:
        return self.corpus.shards(scratch)

    def samples(self, shard: Any, report: Counter[str]) -> Iterator[Sample]:
        for sample in self.corpus.samples(shard, report):
            context = self.processor.encode(sample["history"], sample["document"]).context
            yield sample | {"document": context.fact_texts, "linked": range(0)}
