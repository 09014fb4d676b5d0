import math
import random

import pytest

from pgchat.retrieval.bm25 import BM25

WORDS = ["key", "door", "lamp", "map", "hat", "bell"]


def by_the_formula(texts, query):
    """Lucene's BM25, over the score of a text that holds every term without end."""
    texts = [text.split() for text in texts]
    mean_length = sum(map(len, texts)) / len(texts)
    idf = {}
    for term in query:
        holding = sum(term in text for text in texts)
        idf[term] = math.log(1 + (len(texts) - holding + 0.5) / (holding + 0.5))
    return [
        sum(
            weight
            * text.count(term)
            * 2.2
            / (text.count(term) + 1.2 * (0.25 + 0.75 * len(text) / mean_length))
            for term, weight in idf.items()
        )
        / (2.2 * sum(idf.values()))
        for text in texts
    ]


def test_scores_follow_the_formula():
    rng = random.Random(0)
    for _ in range(50):
        texts = [" ".join(rng.choices(WORDS, k=rng.randint(1, 9))) for _ in range(rng.randint(1, 6))]
        query = rng.choices([*WORDS, "unseen", "a"], k=rng.randint(1, 4))
        assert BM25(texts).scores(" ".join(query)) == pytest.approx(by_the_formula(texts, query), abs=1e-6)


def test_case_endings_and_question_words_do_not_count():
    index = BM25(["How do I park?", "Booked tours cost 5 EUR."])
    assert index.scores("How do I BOOK a tour?").tolist() == index.scores("book a tour").tolist()
    assert index.scores("book a tour")[0] == 0 < index.scores("book a tour")[1]


@pytest.mark.parametrize(
    ("texts", "query"), [([], "key"), (["", "…"], "key a"), (["key"], ""), (["how"], "how")]
)
def test_nothing_to_match_scores_zero(texts, query):
    assert BM25(texts).scores(query).tolist() == [0] * len(texts)
