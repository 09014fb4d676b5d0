import csv
import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from toys import write_jsonl

from pgchat.data_scripts.sample_files import read_samples

ROWS = [
    {"history": ["Hi", 'Who is "Zoë"?'], "document": "Line one,\nline two.", "response": "NA", "tag": "x"},
    {"history": [], "document": "[1] cites.", "response": "1984", "tag": ""},
]


def test_every_format_gives_the_same_samples(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", ROWS)
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress((tmp_path / "a.jsonl").read_bytes()))
    (tmp_path / "a.json").write_text(json.dumps(ROWS), encoding="utf-8-sig")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "a.parquet")
    for name, delimiter, cell in (("a.csv", ",", json.dumps), ("a.tsv", "\t", "\n".join)):
        with (tmp_path / name).open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list(ROWS[0]), delimiter=delimiter)
            writer.writeheader()
            writer.writerows(row | {"history": cell(row["history"])} for row in ROWS)
    assert [list(read_samples(path)) for path in tmp_path.iterdir()] == [ROWS] * 6


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"history": "a"}\n{"history": ', "row 2"),
        ("a.jsonl", b'{"turns": []}', "row 1: no `history`; the row has 'turns'"),
        ("a.jsonl", b"[1]", "must be an object"),
        ("a.jsonl", b'{"history": "a", "response": 4}', "`response` must be text"),
        ("a.csv", b"history\na,b", "more cells"),
        ("a.tsv", b'history\tdocument\n"Who?\ta\nHow long?\t6"\n', "fewer cells"),
        ("a.csv", b"history, document\na,b", "must be named `document`"),
        ("a.csv", b"history\n\xff", "not UTF-8"),
        ("a.jsonl.gz", gzip.compress(b'{"history": "a"}\n')[:-9], "cut off"),
        ("a.parquet", b"text", "Parquet"),
        ("a.doc", b"", "must end in"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        list(read_samples(tmp_path / name))
