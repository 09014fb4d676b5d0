import numpy as np
import pytest
import spacy

from pgchat.data_scripts.preparation.vectors import WordVectors, check_vector_source


def glove(tmp_path, text):
    (tmp_path / "glove.txt").write_text(text, encoding="utf-8")
    return WordVectors(str(tmp_path / "glove.txt"))


def test_words_may_hold_spaces_or_be_numbers(tmp_path):
    vectors = glove(tmp_path, ". . . 1 2\n. 3 -4e-1\nat 5 6 7\n5 8 9 \na\xa0b 0 1\n")
    assert list(vectors.words()) == [". . .", ".", "at 5", "5", "a\xa0b"]
    np.testing.assert_allclose(vectors.read(["5", "."]), [[8, 9], [3, -0.4]])


def test_the_lower_case_entry_wins_and_else_the_first(tmp_path):
    vectors = glove(tmp_path, "Owl 1 1\nowl 2 2\nOWL 3 3\nParis 4 4\nPARIS 5 5\n")
    assert vectors.read(["owl", "paris"]).tolist() == [[2, 2], [4, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("owl 1 2\nbat 3\n", "line 2: expected a word"),
        ("this is just prose\n", "line 1: expected a word"),
        ("bat 1 2\nowl 1 x\n", "'owl' is damaged"),
        ("bat 1 2\nowl 1 nan\n", "'owl' is damaged"),
    ],
)
def test_damage_is_located(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"glove.txt.*{message}"):
        glove(tmp_path, text).read(["owl"])


def test_a_spacy_model_gives_its_vectors(tmp_path):
    model = spacy.blank("en")
    for word, vector in {"Owl": [1, 2, 3], "bat": [4, 5, 6]}.items():
        model.vocab.set_vector(word, np.array(vector, dtype=np.float32))
    model.to_disk(tmp_path)
    vectors = WordVectors(str(tmp_path))
    assert set(vectors.words()) == {"owl", "bat"}
    assert vectors.read(["bat", "owl"]).tolist() == [[4, 5, 6], [1, 2, 3]]


def test_an_unknown_source_is_refused():
    with pytest.raises(FileNotFoundError, match="neither a GloVe file nor a spaCy model"):
        check_vector_source("no_such_vectors")
