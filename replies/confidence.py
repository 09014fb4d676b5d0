"""What the reader believes about one sample: where the answer is, and how likely a quote is to be right."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from ..layers.reader_inputs import Assessment, Intent
from ..retrieval.bm25 import terms
from ..retrieval.window_pieces import WindowPieces
from ..text.words import single_spaced, word_offsets
from .spans import Span

# A logistic model's weights on `Beliefs.evidence`. These leave the reader's own probability as it is.
UNCALIBRATED = (1.0, 0.0, 0.0, 0.0, 0.0, 0.0)
_MAX_ANSWER_PIECES = 16
_CURRENCIES = ("$", "£", "€", "¥")
_EDGE = 1e-4
# Capitalised words inside a sentence. The reader matches the last of them and overlooks the others.
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+)+")
_OTHER_NAME_SHARE = 0.25


class Beliefs:
    def __init__(self, assessment: Assessment, row: int, pieces: WindowPieces) -> None:
        self.pieces, self.units = pieces, pieces.context.units
        logits, unranked, intents, self._starts, self._ends = (
            part[row].double().cpu().numpy() for part in assessment
        )
        logits = logits[: len(self.units)]
        # Each unit's chance of holding the answer, given that one does.
        self.shares = dict(zip(self.units, softmax(logits).tolist() if self.units else [], strict=True))
        self.answerable = float(expit(logsumexp(logits))) if self.units else 0.0
        self._reader_answerable = expit(logsumexp(unranked))
        self.intents = softmax(intents)

    def share(self, quote: Collection[int]) -> float:
        return sum(self.shares[unit] for unit in quote)

    def evidence(self, quote: Collection[int]) -> np.ndarray:
        """Four log-odds, the share of the document that was read, and 1 for the bias.

        In a short document every passage resembles the question, so resemblance proves less there.
        """
        share = self.share(quote)
        chances = [share * self.answerable, share, self.answerable, self._reader_answerable]
        read = len(self.units) / len(self.pieces.context.outline.units)
        return np.append(logit(np.clip(chances, _EDGE, 1 - _EDGE)), [read, 1])

    def confidence(self, quote: Collection[int], calibration: Sequence[float]) -> float:
        """How likely the quote is right. For a remark, any related quote is."""
        if not quote:
            return 0.0
        remark = self.intents[Intent.REMARK]
        chance = (1 - remark) * expit(self.evidence(quote) @ calibration) + remark * self.answerable
        return float(chance * (_OTHER_NAME_SHARE if self.names_another(quote) else 1))

    def names_another(self, quote: Collection[int]) -> bool:
        """Whether the turn names one tower, plan or wallet, and the quote is about some other."""
        context, turn = self.pieces.context, self.pieces.query.latest
        # Where every word has a capital, none of them shows a name.
        if turn.istitle() or not (names := [terms(name) for name in _NAME.findall(turn)]):
            return False
        quoted = set(terms(" ".join(map(context.outline.text, quote))))
        read = set(terms(" ".join(window.text for window in context.windows)))
        return any(head in quoted and read.isdisjoint(rest) for *rest, head in names)

    def of_worded(self, spans: Sequence[Span], calibration: Sequence[float]) -> dict[str, Any]:
        """`confidence` and `answer` for a reply in free wording, as if it quoted the likeliest unit."""
        if self.intents.argmax() == Intent.SMALL_TALK:
            return {}
        best = sorted(self.shares, key=self.shares.__getitem__)[-1:]
        answer = self.answer(best) if best else None
        is_said = answer and answer in "".join(span["text"] for span in spans)
        return {"confidence": self.confidence(best, calibration), "answer": answer if is_said else None}

    def answer(self, quote: Collection[int]) -> str | None:
        """The few words of the quote's likeliest unit that answer the question."""
        fact = self.units.index(max(quote, key=self.shares.__getitem__))
        first, stop = self.pieces.unit_ranges()[fact]
        if self.intents.argmax() == Intent.REMARK or first == stop:
            return None
        length = np.arange(stop - first)[None] - np.arange(stop - first)[:, None]
        scores = self._starts[first:stop, None] + self._ends[None, first:stop]
        best = np.where((length >= 0) & (length < _MAX_ANSWER_PIECES), scores, -np.inf).argmax()
        start, end = self.pieces.characters(fact, *(first + edge for edge in divmod(best, stop - first)))
        text = self.pieces.context.fact_texts[fact]
        words = [word for word in word_offsets(text) if word[0] < end and word[1] > start]
        if not words:
            return None
        has_currency = text[: words[0][0]].endswith(_CURRENCIES)
        return single_spaced(text[words[0][0] - has_currency : words[-1][1]])
