"""Scores that depend only on sums over items, which makes resampling them one matrix product."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

Interval = tuple[float, float]

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Tally:
    """Sufficient statistics, and the formula that turns their sums into named scores."""

    per_item: np.ndarray  # (items, statistics)
    formula: Callable[[np.ndarray], dict[str, float]]

    def scores(self) -> dict[str, float]:
        return self.formula(self.per_item.sum(axis=0))


def mean_tally(name: str, values: Sequence[float]) -> Tally:
    return Tally(np.array(values, dtype=float)[:, None], lambda sums: {name: float(sums[0]) / len(values)})


def bootstrap_intervals(tally: Tally, resamples: int, seed: int) -> dict[str, Interval]:
    """Percentile intervals. With one seed, tallies of equal length draw the same items."""
    items = len(tally.per_item)
    rng = np.random.default_rng(seed)
    draws = []
    for _ in range(resamples):
        times_drawn = np.bincount(rng.integers(items, size=items), minlength=items)
        draws.append(tally.formula(times_drawn @ tally.per_item))
    tail = (1 - CONFIDENCE) / 2
    return {
        name: tuple(np.quantile([draw[name] for draw in draws], [tail, 1 - tail]).tolist())
        for name in draws[0]
    }
