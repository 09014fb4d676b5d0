"""`diversity`, on tables that a reader can check by hand and on random models."""

import math
from itertools import pairwise

import pytest
import torch
from tiny_transformers import PAD, clustered, padded_batch, tiny, written

from pgchat.generation.bigrams import NO_TOKEN, Bigrams
from pgchat.generation.features import MeanEmbedding
from pgchat.generation.search import SearchSettings, search

WORDS = "<s> . the a cat sat slept dog ha".split()
SENTENCES = {"the cat sat .": 0.5, "the cat slept .": 0.35, "a dog .": 0.15}


def run(sentences, diversity, beams=2, returned=2):
    """Searches a language of `sentences` with their probabilities, in two clusters."""
    ids = {tuple(map(WORDS.index, ["<s>", *text.split()])): share for text, share in sentences.items()}

    def step(sequences, *_):
        table = torch.zeros(len(sequences), len(WORDS))
        for row, prefix in zip(table, map(tuple, sequences.tolist()), strict=True):
            for sentence, share in ids.items():
                if sentence[: len(prefix)] == prefix != sentence:
                    row[sentence[len(prefix)]] += share
        return (table / table.sum(1, keepdim=True).clamp(min=1e-9)).log()

    settings = SearchSettings(beams, 2, "per_beam", 9, [1], 0, 0.0, returned, False, diversity=diversity)
    features = MeanEmbedding(lambda tokens: torch.eye(len(WORDS))[tokens])
    found = search(step, torch.tensor([[0]]), features, settings)
    texts = [" ".join(WORDS[token] for token in row if token) for row in found.sequences[0].tolist()]
    assert found.scores[0].exp().tolist() == pytest.approx([sentences[text] for text in texts])
    return dict(zip(texts, found.clusters[0].tolist(), strict=True))


@pytest.mark.parametrize("beams", [2, 4])
def test_a_repeated_bigram_costs_diversity_nats(beams):
    gap = math.log(0.35 / 0.15)  # "the cat slept" repeats one bigram
    assert run(SENTENCES, gap - 0.01, beams) == {"the cat sat .": 0, "the cat slept .": 1}
    assert run(SENTENCES, gap + 0.01, beams) == {"the cat sat .": 0, "a dog .": 1}
    assert run(SENTENCES, 1e300, beams) == {"the cat sat .": 0, "a dog .": 1}


def test_further_sequences_join_the_nearest_cluster():
    found = run(SENTENCES, 1, beams=4, returned=3)
    assert list(found.items()) == [("the cat sat .", 0), ("a dog .", 1), ("the cat slept .", 0)]


def test_a_sequence_that_has_ended_is_still_not_repeated():
    sentences = {"a dog .": 0.5, "the cat sat a dog .": 0.3, "the cat sat a cat .": 0.2}
    assert list(run(sentences, 0.1)) == ["a dog .", "the cat sat a dog ."]
    assert list(run(sentences, 1)) == ["a dog .", "the cat sat a cat ."]


def test_a_loop_pays_for_itself_unless_it_is_the_best():
    assert list(run({"a dog .": 0.5, "ha ha ha ha .": 0.4, "the cat .": 0.1}, 1, 4)) == [
        "a dog .",
        "the cat .",
    ]
    assert list(run({"a dog .": 0.4, "ha ha ha ha .": 0.6}, 1, 4)) == ["ha ha ha ha .", "a dog ."]


@pytest.mark.parametrize("length", [0, 1, 7])
def test_bigram_counts_equal_counting_one_by_one(length):
    torch.manual_seed(length)
    stems, parents, tokens = (
        torch.randint(3, (2, 4, length)),
        torch.randint(4, (2, 9)),
        torch.randint(3, (2, 9)),
    )
    stems[:, 0, length // 2 :], tokens[parents == 0] = NO_TOKEN, NO_TOKEN
    bigrams = Bigrams(stems, parents, tokens)
    held = bigrams.held_by(torch.tensor([[2], [5]]), torch.tensor([[True], [False]]))
    for sample in range(2):
        rows = torch.cat([stems[sample, parents[sample]], tokens[sample, :, None]], 1).tolist()
        pairs = [list(pairwise(token for token in row if token != NO_TOKEN)) for row in rows]
        own = [sum(row[:index].count(pair) for index, pair in enumerate(row)) for row in pairs]
        shared = [sum(pair in pairs[2] for pair in row) if sample == 0 else 0 for row in pairs]
        assert bigrams.own_repeats()[sample].tolist() == own
        assert bigrams.count(held[:, None])[sample, :, 0].tolist() == shared


@pytest.mark.parametrize("early_stopping", [False, True, "never"])
@pytest.mark.parametrize("kind", ["gpt2", "bart"])
def test_a_prompt_gets_the_same_sequences_alone_and_the_best_comes_first(kind, early_stopping):
    model = tiny(kind).double()
    inputs = padded_batch(model)
    settings = {"num_clusters": 3, "num_return_sequences": 4, "early_stopping": early_stopping}
    together = clustered(model, inputs, **settings)
    for sample, ids in enumerate(inputs["input_ids"]):
        alone, rows = (
            clustered(model, {"input_ids": ids[ids != PAD][None]}, **settings),
            slice(4 * sample, 4 * sample + 4),
        )
        assert written(alone) == written(together)[rows] and len(set(map(tuple, written(alone)))) == 4
        assert alone.clusters.tolist() == together.clusters[rows].tolist()
        assert alone.sequences_scores.argmax() == 0


def test_more_diversity_shares_fewer_bigrams():
    model = tiny("gpt2")

    def distinct(diversity):
        settings = {"num_beams": 10, "num_return_sequences": 5, "min_new_tokens": 6, "diversity": diversity}
        rows = written(clustered(model, padded_batch(model), **settings))
        return len({(index // 5, pair) for index, row in enumerate(rows) for pair in pairwise(row)})

    assert distinct(0) < distinct(1) < distinct(10)
