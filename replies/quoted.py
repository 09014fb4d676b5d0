"""The choice among replies that the quoting rule allowed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ..layers.reader_inputs import Intent
from ..retrieval.outline import Outline
from ..text.units import SENTENCE
from ..text.words import split_words
from .confidence import Beliefs
from .encoding import Encoding
from .n_best import Hypothesis
from .quote_spans import quote_spans
from .quotes import Quote
from .sources import sources_of
from .spans import GENERATED

# What it is worth to agree with the decoder on where a quote starts and stops, beside holding the answer.
_AGREEMENT_WEIGHT = 0.1
# Around this many words of prose, a further sentence costs three times its words.
_PROSE_WORDS = 40


class RankedQuote(NamedTuple):
    quote: Quote
    log_prob: float


def ranked_quotes(
    ranked: Sequence[Hypothesis], sample: Encoding, beliefs: Beliefs, word_cost: float
) -> list[RankedQuote]:
    """Different passages, best first: of quotes that share a unit other than a lead-in, only the best.

    A quote is worth its chance of holding the answer and its expected overlap with the decoder's choice,
    less `word_cost` for each word. Further sentences cost more, the longer the prose gets. List items and
    one long sentence do not, as leaving them out would lose steps or the answer.
    """
    outline = beliefs.pieces.context.outline
    found = {quote: one for one in ranked if isinstance(quote := sample.allowed.get(one.tokens), tuple)}
    if not found:
        return []
    members = np.array([[unit in quote for unit in beliefs.units] for quote in found])
    lengths = np.array([outline.units[unit].length for unit in beliefs.units])
    words = members @ lengths
    overlaps = 2 * (members * lengths) @ members.T / (words + words[:, None])  # F1 of each pair
    agreement = overlaps @ softmax([one.score for one in found.values()])
    sentences = members * lengths * [outline.units[unit].kind == SENTENCE for unit in beliefs.units]
    costs = word_cost * (words + (sentences.sum(1) ** 2 - sentences.max(1) ** 2) / _PROSE_WORDS)
    worth = members @ list(beliefs.shares.values()) + _AGREEMENT_WEIGHT * agreement - costs
    quotes, taken, distinct = list(found), set[int](), []
    for index in np.argsort(-worth, kind="stable"):
        if taken.isdisjoint(body := _body(outline, quotes[index])):
            taken |= body
            distinct.append(RankedQuote(quotes[index], found[quotes[index]].candidate.log_prob))
    return distinct


def quoted_reply(
    ranked: Sequence[Hypothesis],
    sample: Encoding,
    beliefs: Beliefs,
    word_cost: float,
    calibration: Sequence[float],
) -> dict[str, Any]:
    """`spans`, `grounded`, `confidence`, `answer` and `candidates`. With no quote, no spans."""
    is_small_talk = beliefs.intents.argmax() == Intent.SMALL_TALK
    if is_small_talk and ranked and isinstance(stock := sample.allowed.get(ranked[0].tokens), str):
        candidates = [vars(ranked[0].candidate) | {"chosen": True}]
        return {"spans": [{"text": stock, "source": GENERATED}], "grounded": False, "candidates": candidates}
    outline, quotes = beliefs.pieces.context.outline, ranked_quotes(ranked, sample, beliefs, word_cost)
    candidates = []
    for quote, log_prob in quotes:
        spans = quote_spans(outline, quote)
        text = "".join(span["text"] for span in spans)
        candidates.append(
            {
                "words": split_words(text),
                "log_prob": log_prob,
                "chosen": not candidates,
                "reply": text,
                "confidence": beliefs.confidence(quote, calibration),
                "spans": spans,
                "sources": sources_of(spans, outline),
            }
        )
    if not candidates:
        return {"spans": [], "grounded": False, "confidence": 0.0, "candidates": []}
    best = {name: candidates[0][name] for name in ("spans", "confidence")}
    return best | {"grounded": True, "answer": beliefs.answer(quotes[0].quote), "candidates": candidates}


def _body(outline: Outline, quote: Quote) -> set[int]:
    return set(quote).difference(*map(outline.leads, quote))
