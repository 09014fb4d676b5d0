"""The best of many scores."""

import numpy as np


def best_first(scores: np.ndarray, count: int) -> list[int]:
    """Equals `np.argsort(-scores, kind="stable")[:count]`, without sorting the rest."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    contenders = np.flatnonzero(~(scores < least))
    return contenders[np.argsort(-scores[contenders], kind="stable")[:count]].tolist()
