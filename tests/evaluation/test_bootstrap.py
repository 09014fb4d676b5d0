import numpy as np
import pytest

from pgchat.evaluation.bootstrap import bootstrap_intervals, mean_tally

VALUES = np.random.default_rng(0).normal(size=400)


def test_a_means_interval_is_the_textbook_one():
    margin = 1.96 * VALUES.std() / np.sqrt(len(VALUES))
    interval = bootstrap_intervals(mean_tally("mean", VALUES), 2000, seed=0)["mean"]
    assert interval == pytest.approx((VALUES.mean() - margin, VALUES.mean() + margin), abs=0.1 * margin)


def test_the_seed_decides_the_interval():
    first, again, other = (bootstrap_intervals(mean_tally("mean", VALUES), 20, seed) for seed in (1, 1, 2))
    assert first == again != other
