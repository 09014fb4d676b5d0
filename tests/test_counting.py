import math
from collections import Counter

import pytest

from pgchat.data_scripts.counting import WordCounts, commonest

DOCUMENT = ["Owls hunt mice. Owls eat owls.", "Mice hide"]
# The second and the last sample answer the same turn, as in a Reddit thread.
SAMPLES = [
    {"history": ["hello"], "document": DOCUMENT, "response": "owls wow wow"},
    {"history": ["hello", "owls wow wow"], "document": DOCUMENT, "response": "wow indeed"},
    {"history": ["hello"], "document": DOCUMENT, "response": "hello"},
    {"history": ["hello", "owls wow wow"], "document": DOCUMENT, "response": "mice"},
]


def test_documents_and_earlier_turns_count_once():
    words = WordCounts.of(SAMPLES, count_uncopied=False).words
    assert [words[word] for word in ("owls", "mice", "hello", "wow", "hide")] == [4, 3, 2, 3, 1]


def test_uncopied_words_are_in_neither_source():
    assert WordCounts.of(SAMPLES, count_uncopied=True).uncopied == {"wow": 2, "indeed": 1}


def test_idf_counts_sentences_over_all_shards():
    counts = WordCounts.of(SAMPLES, count_uncopied=False)
    counts.add(WordCounts.of([{"history": [], "document": ["Mice run"], "response": "owls"}], False))
    idf = counts.idf_table(min_count=2)
    assert idf.sentences_with_word == {"mice": 3, "owls": 2, ".": 2}
    assert idf["mice"] == pytest.approx(math.log(4 / 3))


def test_ties_are_alphabetical():
    assert commonest(Counter("ccbbdaaa"), min_count=2) == ["a", "b", "c"]
