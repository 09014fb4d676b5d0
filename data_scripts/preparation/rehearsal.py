"""Rows added in fine-tuning, so that a model goes on declining and greeting if the data never does."""

import math
import random
from collections.abc import Sequence

from ...layers.reader_inputs import Intent
from ...processing_pgchat import PGChatProcessor
from ...recipes.recipe import Recipe
from ...replies.alignment import Target
from ...retrieval.passage_index import PassageIndex
from ..samples.files import Sample
from .reader_rows import reader_row

# The least numbers of each kind, as shares of the training samples.
_UNANSWERABLE_SHARE = 0.15
_SMALL_TALK_SHARE = 0.05


class Rehearsal:
    """Tops up the training `samples`. `rows_for` is called once for each that was kept."""

    def __init__(self, samples: Sequence[Sample], processor: PGChatProcessor, words: int) -> None:
        self.processor, self.words, self.rng = processor, words, random.Random(0)
        self.exchanges = [
            exchange
            for exchange in Recipe.load("bundled").mix["phrases"]["small_talk"]
            if exchange["reply"] in processor.stock_replies
        ]
        small_talk = sum(sample.get("intent") == "small_talk" for sample in samples)
        unanswerable = sum(not sample["response"].strip() for sample in samples)
        self._declining_rate = max(0, _UNANSWERABLE_SHARE - unanswerable / max(len(samples), 1))
        self._small_talk_rate = max(0, _SMALL_TALK_SHARE - small_talk / max(len(samples), 1))
        self._seen = self._greeted = 0

    def rows_for(self, sample: Sample, target: Target, index: PassageIndex) -> list[tuple[str, Sample]]:
        """Each row after its line in the report."""
        rows = []
        if self._is_due(self._declining_rate) and (row := self._unanswerable(sample, target, index)):
            rows.append(("added: question without its answer's passages", row))
        if self._is_due(self._small_talk_rate) and self.exchanges:
            rows.append(("added: small talk", self._small_talk(sample, index)))
        self._seen += 1
        return rows

    def _is_due(self, rate: float) -> bool:
        return math.ceil((self._seen + 1) * rate) > math.ceil(self._seen * rate)

    def _unanswerable(self, sample: Sample, target: Target, index: PassageIndex) -> Sample | None:
        """The passages next to the answer's are left out too, as they often repeat it."""
        if not target.quote:
            return None
        holding = map(index.outline.passage_of, [*target.quote, *target.answer_units])
        near = {passage + step for passage in holding for step in (-1, 0, 1)}
        unanswered = sample | {"response": ""}
        row = reader_row(unanswered, Target(target.intent), index, self.processor, self.words, self.rng, near)
        return row if row["passages"] else None

    def _small_talk(self, sample: Sample, index: PassageIndex) -> Sample:
        """The stock replies take turns. Every other row comes in the middle of a conversation."""
        exchange = self.exchanges[self._greeted % len(self.exchanges)]
        self._greeted += 1
        earlier = [*sample["history"], sample["response"]] if self._greeted % 2 == 0 else []
        turn = {"history": [*earlier, self.rng.choice(exchange["turns"])], "response": exchange["reply"]}
        return reader_row(turn, Target(Intent.SMALL_TALK), index, self.processor, self.words, self.rng)
