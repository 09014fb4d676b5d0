import gzip
import json
import random

import pyarrow.parquet
import pytest

from pgchat.cli.main import main
from pgchat.data_scripts.dstc7 import shards as dstc7_shards
from pgchat.data_scripts.preparation.prepared import PreparedData


def words(count):
    return " ".join(["word"] * count)


def write(folder, stem, turns, facts=(), ending=""):
    """`turns` are (hash, conversation, context, response), and `facts` are (conversation, line)."""
    rows = {
        "convos": [
            f"{key}\tnews\t{thread}\t1\t2\t{context}\t{reply}\n" for key, thread, context, reply in turns
        ],
        "facts": [f"hash\tnews\t{thread}\texample.org\t{line}\n" for thread, line in facts],
    }
    for kind, lines in rows.items():
        with (gzip.open if ending else open)(folder / f"{stem}.{kind}.txt{ending}", "wt") as file:
            file.writelines(lines)


def run(folder, *options, out="out"):
    return main(["prepare", "dstc7", str(folder), "--out", str(folder / out), "--num-proc", "1", *options])


def rows(folder, split):
    return pyarrow.parquet.read_table(PreparedData(folder).files(split)).to_pylist()


def test_training_keeps_8_to_20_tokens_and_the_test_set_keeps_all(tmp_path, capsys):
    turns = [(f"h{length}", "owls", "START EOS owls ?", words(length)) for length in (7, 8, 20, 21, 8)]
    facts = [("owls", "<p> owls hunt at night . </p>"), ("owls", "log in"), ("bats", "<p> no thread . </p>")]
    write(tmp_path, "train", turns, facts)
    hidden = ("t1", "bare", "START", "__UNDISCLOSED__")
    write(tmp_path, "test", [hidden, hidden, ("t2", "bare", "START", "no")])
    assert run(tmp_path) == 0
    assert json.loads(capsys.readouterr().out)["splits"]["train"] == {
        "kept": 2,
        "dropped: repeated row": 1,
        "dropped: response over 20 tokens": 1,
        "dropped: response under 8 tokens": 1,
        "page lines dropped: no conversation": 1,
        "page passages dropped: not prose": 1,
        "page passages kept": 1,
    }
    assert [(row["id"], row["history"], row["document"]) for row in rows(tmp_path / "out", "train")] == [
        (key, ["owls ?"], ["owls hunt at night ."]) for key in ("h8", "h20")
    ]
    test = [(row["id"], row["response"]) for row in rows(tmp_path / "out", "test")]
    assert test == [("t1", None), ("t1", None), ("t2", "no")]


def test_interleaved_monthly_rows_find_their_pages_with_any_number_of_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(dstc7_shards, "CONVERSATIONS_PER_SHARD", 3)
    monkeypatch.setattr(dstc7_shards, "_BUFFERED_CHARACTERS", 500)
    rng, expected = random.Random(0), {"train": {}, "test": {}}
    for stem, split, ending in [("2011-01", "train", ""), ("2016-12", "train", ".gz"), ("test", "test", "")]:
        threads = [f"{stem}c{number}" for number in range(8)]
        pages = {
            thread: [f"line {line} of {thread}" for line in range(rng.randrange(4))] for thread in threads
        }
        turns = [(f"{stem}h{number}", rng.choice(threads), "START EOS hi", words(9)) for number in range(40)]
        facts = sorted((line, thread) for thread, lines in pages.items() for line in lines)
        write(tmp_path, stem, turns, [(thread, f"<p> {line} </p>") for line, thread in facts], ending)
        expected[split].update({key: pages[thread] for key, thread, *_ in turns})
    assert run(tmp_path, out="one") == run(tmp_path, "--num-proc", "2", out="two") == 0
    one, two = tmp_path / "one", tmp_path / "two"
    for split, documents in expected.items():
        assert rows(one, split) == rows(two, split)
        assert {row["id"]: row["document"] for row in rows(two, split)} == documents
    assert [len(PreparedData(two).files(split)) for split in expected] == [2, 1]
    for name in ("prepared.json", "processor/idf.json", "processor/vocab.txt"):
        assert (one / name).read_bytes() == (two / name).read_bytes()


def test_500_tokens_hold_the_best_match_and_the_start_of_the_linked_section(tmp_path):
    def sentences(topic):
        return [f"the {topic} number {number} sat on a wall today ." for number in range(80)]

    lines = [f"<p> {text} </p>" for text in [*sentences("owl"), "a heron stood in the mud all day long ."]]
    lines += ["<anchor>", *sentences("fox")]
    write(tmp_path, "train", [("h", "c", "START EOS heron ?", words(9))], [("c", line) for line in lines])
    assert run(tmp_path, "--min-count", "1") == 0
    (row,) = rows(tmp_path / "out", "train")
    assert row["document"] == [
        *sentences("owl")[:39],
        "a heron stood in the mud all day long .",
        *sentences("fox")[:10],
    ]


def test_dev_is_the_validation_split_only_when_there_is_no_other(tmp_path):
    for stem in ("train", "dev"):
        write(tmp_path, stem, [(stem, "c", "START", words(9))])
    assert run(tmp_path, out="without") == 0
    write(tmp_path, "mine", [("mine", "c", "START", words(9))])
    assert run(tmp_path, "--validation", str(tmp_path / "mine.convos.txt"), out="with") == 0
    places = [("without", "validation"), ("with", "validation"), ("with", "dev")]
    assert [rows(tmp_path / out, split)[0]["id"] for out, split in places] == ["dev", "mine", "dev"]


@pytest.mark.parametrize(
    ("stem", "message"),
    [("2011-01", "2011-01.convos.txt, line 1: no response; give test rows"), ("test", "no training file")],
)
def test_test_rows_cannot_be_trained_on(tmp_path, capsys, stem, message):
    write(tmp_path, stem, [("h", "c", "START", "__UNDISCLOSED__")])
    assert run(tmp_path) == 1
    assert message in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 2
