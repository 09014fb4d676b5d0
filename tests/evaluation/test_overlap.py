import math
import random

import pytest
from nltk.translate.nist_score import corpus_nist
from sacrebleu.metrics import BLEU

from pgchat.evaluation.overlap import nist_and_bleu_tally, unigram_f1


def sentences(rng, count):
    return [" ".join(rng.choices("aabbcdefgh", k=rng.randint(4, 12))) for _ in range(count)]


def scores(replies, references):
    return nist_and_bleu_tally(replies, references).scores()


@pytest.mark.parametrize("seed", range(8))
def test_bleu_equals_sacrebleu(seed):
    rng = random.Random(seed)
    replies, streams = sentences(rng, 5), [sentences(rng, 5) for _ in range(3)]
    ours = scores(replies, list(zip(*streams, strict=True)))
    for order in range(1, 5):
        theirs = BLEU(max_ngram_order=order).corpus_score(replies, streams).score
        assert 100 * ours[f"bleu{order}"] == pytest.approx(theirs)


@pytest.mark.parametrize("seed", range(8))
def test_nist_equals_nltk_with_one_reference(seed):
    rng = random.Random(seed)
    replies, references = sentences(rng, 20), sentences(rng, 20)
    ours = scores(replies, [[text] for text in references])
    for order in range(1, 5):
        theirs = corpus_nist([[text.split()] for text in references], [r.split() for r in replies], order)
        assert ours[f"nist{order}"] == pytest.approx(theirs)


def test_nist_pools_the_references_and_counts_a_repeated_one_twice():
    nist1 = scores(["a c"], [["a b", "c d", "c d"]])["nist1"]
    assert nist1 == pytest.approx((math.log2(6 / 1) + math.log2(6 / 2)) / 2)


@pytest.mark.parametrize(("first", "bigram_information"), [("0", math.log2(2 / 1)), ("7", math.log2(1 / 1))])
def test_a_bigram_after_zero_is_weighed_against_all_words(first, bigram_information):
    result = scores([f"{first} x"], [[f"{first} x"]])
    assert result["nist2"] - result["nist1"] == pytest.approx(bigram_information)


def test_an_empty_reply_is_five_tokens_that_miss():
    assert scores(["x", ""], [["x"], ["y"]])["bleu1"] == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("reply", "references", "f1"),
    [
        ("I don't know the way!", ["i do n't know a way ."], 1),
        ("red red fox", ["red hen"], 2 * 1 / (3 + 2)),
        ("red fox", ["blue hen", "red hen"], 2 * 1 / (2 + 2)),
        ("The.", ["a"], 0),
    ],
)
def test_unigram_f1(reply, references, f1):
    assert unigram_f1(reply, references) == pytest.approx(f1)
