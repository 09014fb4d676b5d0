"""The search and its parts, on models that are tables a reader can check by hand."""

import math

import pytest
import torch
from sklearn.cluster import KMeans
from torch.testing import assert_close
from transformers import NoRepeatNGramLogitsProcessor

from pgchat.generation import candidates
from pgchat.generation.candidates import top_entries
from pgchat.generation.features import MeanEmbedding
from pgchat.generation.kmeans import Points, kmeans
from pgchat.generation.logits_process import RepeatAndUnknownBan
from pgchat.generation.pruning import prune_by_quota, take_in_turn
from pgchat.generation.search import SearchSettings, search

START, END, CATS, KITTENS, TAXES, PURR = range(6)
# Row: the last word. Column: the next.
NEXT_WORD = torch.tensor(
    [
        [0, 0.0, 0.5, 0.4, 0.1, 0.0],
        [0, 1.0, 0.0, 0.0, 0.0, 0.0],
        [0, 0.3, 0.0, 0.0, 0.0, 0.7],
        [0, 0.4, 0.0, 0.0, 0.0, 0.6],
        [0, 1.0, 0.0, 0.0, 0.0, 0.0],
        [0, 1.0, 0.0, 0.0, 0.0, 0.0],
    ]
)
VECTORS = torch.tensor([[0, 0], [0, 0], [1, 0], [1.1, 0], [-9, 0], [0, 0.1]])


def run(table=NEXT_WORD, beams=2, clusters=1, pool="per_beam", steps=5, penalty=0.0, early=True):
    settings = SearchSettings(beams, clusters, pool, steps, [END], START, penalty, beams, early)
    features = MeanEmbedding(lambda tokens: VECTORS[tokens])
    found = search(
        lambda sequences, *_: table.log()[sequences[:, -1]], torch.tensor([[START]]), features, settings
    )
    return {
        tuple(token for token in sequence if token != START): round(math.exp(score), 4)
        for sequence, score in zip(found.sequences[0].tolist(), found.scores[0].tolist(), strict=True)
        if score > -math.inf
    }


def test_plain_beam_loses_the_less_likely_topic():
    assert run() == {(CATS, PURR, END): 0.35, (KITTENS, PURR, END): 0.24}


@pytest.mark.parametrize("pool", ["per_beam", "global"])
def test_clusters_keep_both_topics(pool):
    assert run(clusters=2, pool=pool) == {(CATS, PURR, END): 0.35, (TAXES, END): 0.1}


@pytest.mark.parametrize("clusters", [1, 10])
def test_a_beam_wider_than_the_language_returns_all_of_it_and_no_more(clusters):
    replies = run(beams=50, clusters=clusters)
    assert sorted(replies.values()) == [0.1, 0.15, 0.16, 0.24, 0.35]
    assert next(iter(replies)) == (CATS, PURR, END)


def test_the_end_mark_may_come_first():
    table = NEXT_WORD.clone()
    table[START] = torch.tensor([0, 0.9, 0.1, 0, 0, 0])
    assert run(table, beams=3, clusters=2) == {(END,): 0.9, (CATS, PURR, END): 0.07, (CATS, END): 0.03}


def test_the_length_limit_ends_every_hypothesis():
    assert run(beams=4, clusters=2, steps=1) == {(CATS,): 0.5, (KITTENS,): 0.4, (TAXES,): 0.1}


def test_length_penalty_divides_by_length():
    assert run(penalty=1.0)[CATS, PURR, END] == round(0.35 ** (1 / 3), 4)


def test_without_early_stopping_a_long_likely_reply_outlasts_short_unlikely_ones():
    table = torch.zeros(6, 6)
    table[:, END] = 0.1
    table[[START, CATS, KITTENS, PURR], [CATS, KITTENS, PURR, END]] = 0.9
    assert run(table) == {(END,): 0.1, (CATS, END): 0.09}
    assert run(table, early=False) == {(CATS, KITTENS, PURR, END): 0.6561, (END,): 0.1}


def test_a_dead_end_gives_what_was_written():
    table = NEXT_WORD.clone()
    table[:, END] = 0
    assert run(table) == {(CATS, PURR): 0.35, (KITTENS, PURR): 0.24}


def test_banning_everything_is_an_error():
    with pytest.raises(ValueError, match="no reply at all"):
        run(torch.zeros(6, 6))


def test_quotas_come_first_and_the_best_leftovers_fill_up():
    scores = torch.tensor([[-1, -2, -3, -4, -5, -6, -math.inf, -8, -9]])
    clusters = torch.tensor([[0, 0, 0, 0, 0, 1, 2, 1, 1]])
    assert prune_by_quota(scores, clusters, 7, 3).tolist() == [[0, 1, 5, 7, 2, 3, 4]]
    assert take_in_turn(scores, clusters, 5, 3).tolist() == [[0, 5, 1, 7, 2]]


@pytest.mark.parametrize("seed", range(5))
def test_kmeans_agrees_with_scikit_learn(seed):
    torch.manual_seed(seed)
    features, counts = torch.randn(2, 300, 8, dtype=torch.float64), [300, 120]
    labels = kmeans(Points.dense(features), torch.arange(300) < torch.tensor(counts)[:, None], 6)
    for row, count in enumerate(counts):
        points = features[row, :count].numpy()
        lloyd = KMeans(6, init=points[:6], n_init=1, max_iter=10, tol=0, algorithm="lloyd").fit(points)
        assert labels[row, :count].tolist() == lloyd.labels_.tolist()


def test_kmeans_on_sums_equals_kmeans_on_the_points():
    torch.manual_seed(0)
    basis, parts = torch.randn(2, 90, 8, dtype=torch.float64), torch.randint(90, (2, 2, 400))
    points = torch.stack([basis[row, parts[row]].sum(0) for row in range(2)])
    present = torch.ones(2, 400, dtype=torch.bool)
    assert torch.equal(kmeans(Points(basis, parts), present, 5), kmeans(Points.dense(points), present, 5))


@pytest.mark.parametrize(
    ("rows", "width", "k"), [(1, 5, 9), (1, 1000, 7), (7, 333, 20), (50, 4096, 100), (3, 33, 99)]
)
@pytest.mark.parametrize("min_for_blocks", [0, math.inf])
def test_top_entries_equals_topk(rows, width, k, min_for_blocks, monkeypatch):
    monkeypatch.setattr(candidates, "_MIN_FOR_BLOCKS", min_for_blocks)
    torch.manual_seed(width)
    values, offsets = torch.randn(2, rows, width + 1).double()[..., :-1], torch.randn(2, rows).double()
    values[0, :, -3:] += 5
    top, top_rows, columns = top_entries(values, offsets, k)
    expected = (values + offsets[..., None]).flatten(1).topk(min(k, rows * width))
    assert_close(top, expected.values)
    assert torch.equal(top_rows * width + columns, expected.indices)


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("length", [1, 2, 9])
def test_the_repeat_ban_equals_the_stock_one(size, length):
    torch.manual_seed(length)
    sequences, scores = torch.randint(4, (30, length)), torch.randn(30, 6)
    expected = NoRepeatNGramLogitsProcessor(size)(sequences, scores.clone())
    expected[:, 5] = -math.inf
    assert torch.equal(RepeatAndUnknownBan(size, [5])(sequences, scores), expected)
    assert scores.isfinite().all()


def test_blocking_costs_no_pass_over_the_vocabulary():
    """Blocking is cheap because it makes no tensor near the size of the scores."""
    sequences, scores = torch.randint(1000, (50, 20)), torch.zeros(50, 20_000)
    with torch.profiler.profile(profile_memory=True) as profile:
        banned = RepeatAndUnknownBan(2, [1], [3], 30, in_place=True)(sequences, scores)
    assert banned is scores and scores[:, [1, 3]].isinf().all()
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < scores.nbytes / 100
