import pytest

from pgchat.data_scripts.dstc7.submission import submission_ids, write_submission

ROWS = ['b2\tnews\tc1\t4\t2\tSTART EOS the u . s . "navy\t', "a1\tnews\tc2\t1\t1\tSTART\t"]


@pytest.fixture
def convos(tmp_path):
    path = tmp_path / "test.convos.txt"
    path.write_text("".join(f"{row}__UNDISCLOSED__\n" for row in ROWS))
    return path


def test_only_the_last_column_changes_and_no_reply_breaks_the_layout(convos, tmp_path):
    write_submission(convos, {"a1": "", "b2": "é\tb\r\nc\u2028d\x85e", "extra": "x"}, tmp_path / "out")
    assert (tmp_path / "out").read_bytes().decode() == f"{ROWS[0]}é b c d e\n{ROWS[1]}\n"
    assert submission_ids(convos) == ["b2", "a1"]


def test_a_missing_reply_writes_nothing(convos, tmp_path):
    with pytest.raises(ValueError, match="line 2: there is no reply for a1"):
        write_submission(convos, {"b2": "yes"}, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [convos]


def test_the_input_is_not_overwritten(convos):
    with pytest.raises(ValueError, match="is the input file"):
        write_submission(convos, {"a1": "no", "b2": "yes"}, convos)
