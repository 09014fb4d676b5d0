import numpy as np

from pgchat.retrieval.ranking import best_first


def test_the_best_are_those_of_a_stable_sort():
    rng = np.random.default_rng(0)
    for _ in range(200):
        scores, count = rng.integers(4, size=rng.integers(12)).astype(float), int(rng.integers(1, 14))
        assert best_first(scores, count) == np.argsort(-scores, kind="stable")[:count].tolist()
