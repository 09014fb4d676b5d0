import pytest
from tiny_reader import tiny_reader_chat, word_piece_tokenizer

TOKENIZER = word_piece_tokenizer()
DOCUMENT = "# Hall\n\nThe red key is old.\n\n# Shed\n\nThe new:\n\n- hats"
HISTORY = ["what key?", "The red key is old.", "and maps?"]
QUERY = "[CLS] and map ##s ? | the red key is old . | what key ? [SEP]"


@pytest.fixture(scope="module")
def processor(tmp_path_factory):
    return tiny_reader_chat(tmp_path_factory.mktemp("pieces")).processor


def spelled(pieces, ranges):
    return [" ".join(map(TOKENIZER.id_to_token, pieces.ids[start:end])) for start, end in ranges]


def test_each_window_is_read_behind_its_own_query(processor):
    pieces = processor.encode(HISTORY, DOCUMENT).pieces
    arrays = pieces.arrays()
    assert arrays["window_lengths"].tolist() == [35, 26]
    assert spelled(pieces, [(0, 35), (35, 99)]) == [
        f"{QUERY} o ##v ##e ##r ##v ##i ##e ##w > hall : the red key is old . [SEP]",
        f"{QUERY} shed : the new : - hat ##s [SEP]",
    ]
    query_marks = "00000" + "2222222" + "1111" + "0"
    marks = query_marks + "3" * 11 + "555555" + "4" + query_marks + "33" + "444444" + "4"
    assert "".join(map(str, arrays["piece_marks"])) == marks
    assert spelled(pieces, arrays["unit_pieces"]) == [
        "",
        "the red key is old .",
        "",
        "the new :",
        "- hat ##s",
    ]
    assert arrays["unit_windows"].tolist() == [0, 0, 1, 1, 1]
    assert [index.tolist() for index in arrays["unit_leads"].nonzero()] == [[4], [3]]


def test_the_way_back_to_words_and_characters(processor):
    pieces = processor.encode(HISTORY, DOCUMENT).pieces
    assert spelled(pieces, pieces.word_ranges()[-6:]) == ["shed", "the", "new", ":", "-", "hat ##s"]
    assert spelled(pieces, pieces.history_ranges(5)) == ["[CLS]", "and", "map ##s", "?", "[CLS]"]
    assert spelled(pieces, pieces.history_ranges(2)) == ["?", "[CLS]"]
    first, stop = pieces.covering(1, 4, 11)
    assert spelled(pieces, [(first, stop)]) == ["red key"]
    assert pieces.characters(1, first, stop - 1) == (4, 11)


def test_no_window_outgrows_the_reader_and_a_unit_past_the_end_has_no_pieces(processor):
    pieces = processor.encode("zzzzzzzzz " * 60, f"It is {'z.' * 400}z red. It is old.").pieces
    assert pieces.lengths == [1 + 150 + 1 + 350 + 1]
    assert spelled(pieces, pieces.unit_ranges()[-1:]) == [""]


def test_with_no_document_the_query_is_read_alone(processor):
    pieces = processor.encode("hello", "").pieces
    assert spelled(pieces, [(0, 99)]) == ["[CLS] hello [SEP] [SEP]"]
