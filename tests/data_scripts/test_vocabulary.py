from collections import Counter

import pytest

from pgchat.data_scripts.preparation.counting import WordCounts
from pgchat.data_scripts.preparation.vocabulary import build_vocabulary
from pgchat.recipes.recipe import DataSettings

COUNTS = WordCounts(words=Counter(the=9, owl=6, bat=5, fox=2, elk=1, gnu=1), uncopied=Counter(bat=5, the=1))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, ["the", "owl", "bat"]),
        ({"vocab_size": 6}, ["the", "owl"]),
        ({"min_count": 2}, ["the", "owl", "bat", "fox"]),
        ({"vocabulary_from": "uncopied"}, ["bat"]),
    ],
)
def test_the_commonest_words_are_generated(settings, words):
    tokenizer, table = build_vocabulary(COUNTS, DataSettings(**settings), None)
    assert (tokenizer.words[4:], table) == (words, None)


def test_the_table_grows_by_training_words_and_then_by_plain_words_of_the_source(tmp_path):
    entries = ["a1", "yak", "elk", "bat", "fox", "the", "emu"]
    (tmp_path / "glove").write_text("".join(f"{word} {number} 0\n" for number, word in enumerate(entries)))
    tokenizer, table = build_vocabulary(
        COUNTS, DataSettings(embedding_table_size=10), str(tmp_path / "glove")
    )
    assert tokenizer.words[4:] == ["the", "owl", "bat", "fox", "elk", "yak"]
    assert tokenizer.generated_size == 7
    assert table["rows"].tolist() == [4, 6, 7, 8, 9]
    assert [entries[int(number)] for number in table["vectors"][:, 0]] == ["the", "bat", "fox", "elk", "yak"]


def test_vectors_for_another_language_are_refused(tmp_path):
    (tmp_path / "glove").write_text("eule 1 2\n")
    with pytest.raises(ValueError, match="no vector for any word of the training text"):
        build_vocabulary(COUNTS, DataSettings(), str(tmp_path / "glove"))
