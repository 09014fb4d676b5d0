import gzip
import json

import pytest

from pgchat.evaluation.reply_files import read_keys, read_references, read_replies

REFERENCES = {"h1": ["one"], "h2": ["two"]}


def write(path, *lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("given", "chosen"), [("a", "aaaaaa"), ("ab", "aaaaaa"), ("abc", "accacc"), ("abcdefg", "accdef")]
)
def test_six_references_without_the_human_system(tmp_path, given, chosen):
    path = write(tmp_path / "test.refs", "\t".join(["h", *(f"5|{text}|cut" for text in given)]))
    assert read_references(path) == {"h": list(chosen)}


@pytest.mark.parametrize("lines", [[], ["h"], ["h\tno score"], ["h\t1|a", "h\t1|b"]])
def test_bad_references_are_refused(tmp_path, lines):
    with pytest.raises(ValueError, match=r"test\.refs"):
        read_references(write(tmp_path / "test.refs", *lines))


def test_a_submission_is_joined_by_hash_and_may_hold_more(tmp_path):
    path = tmp_path / "system.txt.gz"
    path.write_bytes(gzip.compress(b'h9\t-\textra\nh2\t"a\rb\t\r\n\nh1\t-\tfirst\nh1\t-\tfirst\n'))
    assert read_replies(path, REFERENCES) == [
        {"id": "h1", "reply": "first", "references": ["one"]},
        {"id": "h2", "reply": "", "references": ["two"]},
    ]


def test_keys_pick_generated_rows(tmp_path):
    rows = [{"id": key, "reply": "x", "response": "y"} for key in ("h2", 7, 7)]
    path = write(tmp_path / "system.jsonl", *map(json.dumps, rows))
    assert read_replies(path, keys=read_keys(write(tmp_path / "keys", "7 ", "", "7"))) == rows[1:]
    assert read_replies(path, REFERENCES, ["h2"]) == [rows[0] | {"references": ["two"]}]


@pytest.mark.parametrize(
    ("lines", "references", "keys", "message"),
    [
        (["h1\tx"], None, None, "needs --refs"),
        (["h1\tx"], REFERENCES, None, "no reply for 1 of the 2 scored items, first h2"),
        (["h3\tx"], REFERENCES, ["h3"], "no references for 1 of the 1"),
        (["h1\tx", "h1\ty"], REFERENCES, ["h1"], "several different replies"),
        (["h1\t__UNDISCLOSED__"], REFERENCES, ["h1"], "item h1: it has no reply"),
        (["h1\tx", "h2 y"], REFERENCES, None, "line 2"),
    ],
)
def test_bad_submissions_are_refused(tmp_path, lines, references, keys, message):
    with pytest.raises(ValueError, match=rf"system\.txt.*{message}"):
        read_replies(write(tmp_path / "system.txt", *lines), references, keys)
