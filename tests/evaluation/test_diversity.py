import math
import random

import numpy as np
import pytest

from pgchat.evaluation.diversity import diversity_estimates


def scores(replies):
    return {name: estimate.score for name, estimate in diversity_estimates(replies).items()}


def test_scores_by_hand():
    assert scores([["a", "b", "a"], ["a", "b"], []]) == pytest.approx(
        {
            "entropy1": -(3 / 5 * math.log(3 / 5) + 2 / 5 * math.log(2 / 5)),
            "entropy2": -(2 / 3 * math.log(2 / 3) + 1 / 3 * math.log(1 / 3)),
            "entropy3": 0,
            "entropy4": 0,
            "div1": 2 / 5,
            "div2": 2 / 3,
        }
    )


@pytest.mark.parametrize("seed", range(5))
def test_leaving_one_out_equals_scoring_the_rest(seed):
    rng = random.Random(seed)
    replies = [rng.choices("aabcdefg", k=rng.randrange(8)) for _ in range(8)]
    estimates = diversity_estimates(replies)
    for index in range(len(replies)):
        fast = {name: estimate.leaving_one_out[index] for name, estimate in estimates.items()}
        assert fast == pytest.approx(scores(replies[:index] + replies[index + 1 :]))


def test_intervals_cover_the_mean_over_fresh_test_sets_without_being_loose():
    generator = np.random.default_rng(0)
    runs = [diversity_estimates(generator.zipf(1.5, size=(40, 6)).tolist()) for _ in range(100)]
    for name in ("div1", "div2", "entropy1", "entropy2"):
        values = np.array([run[name].score for run in runs])
        low, high = np.array([run[name].interval() for run in runs]).T
        assert np.mean((low <= values.mean()) & (values.mean() <= high)) >= 0.88
        assert np.mean(high - low) < 1.6 * (2 * 1.96 * values.std())
