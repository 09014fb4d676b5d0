import math
from collections import Counter

import pytest

from pgchat.data_scripts.preparation.counting import WordCounts, commonest, may_be_stored
from pgchat.data_scripts.preparation.vocabulary import build_vocabulary
from pgchat.recipes.recipe import DataSettings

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


@pytest.mark.parametrize("word", ["1874", "1990s", "3.5", "10:30", "100,000", "@", "and/or", "imdb.com"])
def test_ordinary_words_and_short_numbers_may_be_stored(word):
    assert may_be_stored(word)


def test_addresses_long_numbers_and_rare_strings_reach_no_table(tmp_path):
    private = ["ann.lee@example.org", "@annlee", "4111111111111111", "555.867.5309", "ab12cd345", "x" * 40]
    private += ["https://example.org/reset", "example.org/u/ann"]
    texts = [f"{animal} wrote {' '.join(private)} in 1874" for animal in "ant bee cat dog eel fox".split()]
    samples = [{"history": [], "document": [text], "response": text} for text in [*texts, "zyxqor wrote"]]
    counts = WordCounts.of(samples, count_uncopied=False)
    assert all(counts.words[word] >= 5 for word in private)
    (tmp_path / "glove").write_text("".join(f"{word} 1 0\n" for word in ["wrote", *private[:5]]))
    tokenizer, _ = build_vocabulary(counts, DataSettings(), str(tmp_path / "glove"))
    assert set(tokenizer.words[4:]) == set(counts.idf_table(5).sentences_with_word) == {"wrote", "in", "1874"}
