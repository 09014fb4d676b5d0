"""Entropy-n and Div-n over all replies together, with jackknife intervals.

A bootstrap sample repeats about a third of its replies, which lowers both measures so far that its
interval misses the score itself. Leaving one reply out at a time repeats nothing.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from nltk.util import ngrams

from .bootstrap import CONFIDENCE, Interval

ENTROPY_ORDERS = (1, 2, 3, 4)
DIV_ORDERS = (1, 2)


@dataclass(frozen=True)
class Estimate:
    score: float
    leaving_one_out: np.ndarray  # (replies,)
    ceiling: float = np.inf

    def interval(self) -> Interval:
        standard_error = float(np.sqrt((len(self.leaving_one_out) - 1) * self.leaving_one_out.var()))
        margin = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * standard_error
        return max(self.score - margin, 0.0), min(self.score + margin, self.ceiling)


def diversity_estimates(replies: Sequence[Sequence[str]]) -> dict[str, Estimate]:
    """`entropy1` to `entropy4` in nats, then `div1` and `div2`, for replies given as tokens."""
    by_order = {order: _entropy_and_div(replies, order) for order in ENTROPY_ORDERS}
    entropies = {f"entropy{order}": by_order[order][0] for order in ENTROPY_ORDERS}
    return entropies | {f"div{order}": by_order[order][1] for order in DIV_ORDERS}


def _entropy_and_div(replies: Sequence[Sequence[str]], order: int) -> tuple[Estimate, Estimate]:
    """Equals scoring every subset that lacks one reply, by subtracting that reply's part of each sum."""
    ngram_ids: dict[tuple[str, ...], int] = {}
    cells = Counter(
        (index, ngram_ids.setdefault(ngram, len(ngram_ids)))
        for index, tokens in enumerate(replies)
        for ngram in ngrams(tokens, order)
    )
    reply, ngram_id = np.array(list(cells), dtype=int).reshape(-1, 2).T  # (cells,) each
    in_reply = np.array(list(cells.values()), dtype=float)  # (cells,)
    totals = np.bincount(ngram_id, in_reply)  # (distinct n-grams,)
    in_corpus = totals[ngram_id]  # (cells,)

    def without_each_reply(whole: float, parts: np.ndarray) -> np.ndarray:
        # The last entry subtracts nothing, and so is the value for the whole corpus.
        return whole - np.bincount(reply, parts, minlength=len(replies) + 1)

    size = np.maximum(without_each_reply(totals.sum(), in_reply), 1)
    distinct = without_each_reply(len(totals), in_reply == in_corpus)
    mass = without_each_reply(_x_log_x(totals).sum(), _x_log_x(in_corpus) - _x_log_x(in_corpus - in_reply))
    entropy, div = np.maximum(np.log(size) - mass / size, 0), distinct / size
    return Estimate(float(entropy[-1]), entropy[:-1]), Estimate(float(div[-1]), div[:-1], ceiling=1.0)


def _x_log_x(counts: np.ndarray) -> np.ndarray:
    return counts * np.log(np.maximum(counts, 1))
