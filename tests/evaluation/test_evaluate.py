import csv
import json

import pytest

from pgchat.cli.main import main


def evaluate(*arguments):
    return main(["evaluate", *map(str, arguments)])


def test_a_submission_and_generated_rows_score_alike(tmp_path, capsys):
    (tmp_path / "test.refs").write_text("h1\t1|i do n't know .\nh2\t1|unscored\n")
    (tmp_path / "keys").write_text("h1\n")
    (tmp_path / "a.txt").write_text("h1\t-\ti do n't care .\n")
    (tmp_path / "b.jsonl").write_text(json.dumps({"id": "h1", "reply": "I don't care."}))
    options = ["--refs", tmp_path / "test.refs", "--keys", tmp_path / "keys", "--resamples", 5, "--json"]
    assert evaluate(tmp_path / "a.txt", tmp_path / "b.jsonl", *options) == 0
    output = capsys.readouterr()
    submission, generated = map(json.loads, output.out.splitlines())
    assert submission | {"system": "b"} == generated
    assert generated["bleu1"] == pytest.approx(4 / 5)
    assert "meteor" not in generated
    assert "METEOR is left out" in output.err


def test_files_of_one_name_get_a_row_each(tmp_path, capsys):
    paths = [tmp_path / run / "replies.jsonl" for run in ("first", "second")]
    for path in paths:
        path.parent.mkdir()
        path.write_text(json.dumps({"reply": "Yes.", "response": "No."}))
    assert evaluate(*paths, "--resamples", 0) == 0
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split("|")[1].strip() for row in rows] == list(map(str, paths))


def test_an_empty_file_is_a_one_line_error(tmp_path, capsys):
    path = tmp_path / "replies.jsonl"
    path.touch()
    assert evaluate(path) == 1
    assert capsys.readouterr() == ("", f"pgchat evaluate: {path}: there are no replies to score\n")


def test_matches_the_official_scorer(reference_data, capsys):
    folder = reference_data("dstc7_scoring")
    official = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    files = [folder / f"{row['system']}.txt" for row in official]
    assert evaluate(*files, "--refs", folder / "test.refs", "--resamples", 0, "--json") == 0
    for theirs, ours in zip(official, map(json.loads, capsys.readouterr().out.splitlines()), strict=True):
        for name in theirs.keys() - {"system", "meteor"}:
            assert round(ours[name], 4) == float(theirs[name]), (theirs["system"], name)
