import pickle

import pytest
from tiny_reader import word_piece_tokenizer

from pgchat.text.pieces import Pieces, WordPieces

TOKENIZER = word_piece_tokenizer()


@pytest.fixture
def word_pieces(tmp_path):
    """From a file that asks for padding and truncation, as sentence-transformers' do."""
    stored = word_piece_tokenizer()
    stored.enable_padding(length=20)
    stored.enable_truncation(4)
    stored.save(str(tmp_path / "tokenizer.json"))
    return WordPieces(tmp_path / "tokenizer.json")


def spelled(pieces):
    return " ".join(map(TOKENIZER.id_to_token, pieces.ids))


def test_pieces_keep_their_characters(word_pieces):
    whole, empty = word_pieces.split(["The  Kéys\ud800東 map", ""], 9)
    assert spelled(whole) == "the key ##s [UNK] map"
    assert whole.offsets == [(0, 3), (5, 8), (8, 9), (10, 11), (12, 15)]
    assert empty == ([], [])
    assert spelled(word_pieces.split(["The keys"], 2)[0]) == "the key"
    assert [*map(TOKENIZER.id_to_token, (word_pieces.start_id, word_pieces.end_id))] == ["[CLS]", "[SEP]"]


def test_a_special_token_in_a_document_is_text_in_a_worker_s_copy_too(word_pieces):
    for one in (word_pieces, pickle.loads(pickle.dumps(word_pieces))):
        assert spelled(one.split(["[SEP]"], 9)[0]) == "[ s ##e ##p ]"


@pytest.mark.parametrize(
    ("characters", "expected"),
    [
        ((0, 3), (0, 1)),
        ((2, 6), (0, 2)),
        ((5, 9), (1, 3)),
        ((3, 5), (1, 1)),
        ((8, 99), (2, 3)),
        ((9, 12), (3, 3)),
    ],
)
def test_the_pieces_that_cover_some_characters(characters, expected):
    assert Pieces([7, 8, 9], [(0, 3), (5, 8), (8, 9)]).covering(*characters) == expected
