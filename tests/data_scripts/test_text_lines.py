import gzip

import pytest

from pgchat.data_scripts.samples import text_lines
from pgchat.data_scripts.samples.text_lines import numbered_lines


@pytest.mark.parametrize(("name", "pack"), [("a.txt", bytes), ("a.txt.gz", gzip.compress)])
def test_only_line_feeds_end_lines(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack("\ufeffone\r\n\ntwo\rtoo\u2028é\t\nlast".encode()))
    assert list(numbered_lines(tmp_path / name)) == [(1, "one"), (3, "two\rtoo\u2028é\t"), (4, "last")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"fine\ncaf\xe9\n", "a.txt, line 2: not UTF-8"),
        ("a.gz", gzip.compress(b"one\n" + b"o" * 99), "a.gz, line 2: over the limit"),
        ("a.gz", gzip.compress(b"one\ntwo\n")[:-4], "a.gz: cut off or damaged"),
    ],
    ids=["latin-1", "endless", "cut off"],
)
def test_damage_is_located(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(text_lines, "_MAX_LINE_BYTES", 50)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        list(numbered_lines(tmp_path / name))
