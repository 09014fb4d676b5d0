"""`pgchat generate` when it is interrupted."""

import json
import shutil
import signal

import pytest
from filelock import FileLock
from forking import before_call, kill, linux_only, run_forked
from toys import copy_task, file_size_limit, read_jsonl, write_jsonl

from pgchat.cli.main import main
from pgchat.inference import replying
from pgchat.inference.journal import Journal

ROWS = list(copy_task(3, 21))
ROUND = 8


@pytest.fixture
def generate(tiny_checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(replying, "_ROWS_PER_ROUND", ROUND)
    monkeypatch.setattr(replying, "_BATCHES_PER_ROUND", 0)
    write_jsonl(tmp_path / "in.jsonl", ROWS)

    def run(*flags, out="out.jsonl", rounds=None, after_round=lambda: None):
        """Returns the exit status and the rows decoded. Ctrl-C comes after `rounds` rounds."""
        decoded, append = [], Journal.append

        def counted(journal, results):
            append(journal, results := list(results))
            decoded.extend(row["id"] for row in results)
            after_round()
            if len(decoded) == ROUND * (rounds or -1):
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(Journal, "append", counted)
            return main(
                ["generate", "in.jsonl", "--model", str(tiny_checkpoint), "--out", out, *flags]
            ), decoded

    return run


@pytest.mark.parametrize("flags", [[], ["--do-sample", "--temperature", "3", "--seed", "1"]])
def test_an_interrupted_run_continues_and_ends_as_an_unbroken_one(generate, tmp_path, flags):
    assert generate(*flags, out="whole.jsonl") == (0, list(range(21)))
    assert generate(*flags, rounds=1) == (130, list(range(8)))
    assert not (tmp_path / "out.jsonl").exists()
    with (tmp_path / "out.jsonl.partial/rows.jsonl").open("a") as file:
        file.write('{"id": 8, "hist')
    assert generate(*flags) == (0, list(range(8, 21)))
    assert (tmp_path / "out.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", "out.jsonl", "whole.jsonl"}


@linux_only
def test_a_killed_run_continues_on_any_number_of_processes(generate, tiny_checkpoint, tiny_chat, tmp_path):
    rows = list(copy_task(4, 45))
    write_jsonl(tmp_path / "in.jsonl", rows)
    command = ["generate", "in.jsonl", "--model", str(tiny_checkpoint), "--out", "out.jsonl"]
    for processes, saved in ((1, 8), (2, 16)):
        status = run_forked(command, processes, lambda: before_call(2, kill, (Journal, "append")))
        assert status == -signal.SIGKILL
        assert len(read_jsonl(tmp_path / "out.jsonl.partial/rows.jsonl")) == saved
    assert run_forked(command, 2) == 0
    assert read_jsonl(tmp_path / "out.jsonl") == tiny_chat(rows)


def test_a_full_disk_loses_no_finished_row(generate, tiny_chat, tmp_path, capsys):
    with file_size_limit(6000):
        assert generate()[0] == 1
    assert "cannot write out.jsonl.partial" in capsys.readouterr().err
    status, decoded = generate()
    assert status == 0 and 0 < decoded[0] < 21
    assert read_jsonl(tmp_path / "out.jsonl") == tiny_chat(ROWS)


def test_nothing_resumes_onto_other_input_model_or_settings(generate, tiny_checkpoint, tmp_path, capsys):
    generate(rounds=1)
    saved = (tmp_path / "out.jsonl.partial/rows.jsonl").read_bytes()
    settings = shutil.copytree(tiny_checkpoint, tmp_path / "other") / "processor_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_bytes()) | {"max_fact_tokens": 5}))
    changes = {
        "num_beams": ["--num-beams", "4"],
        "score_response": ["--perplexity"],
        "dull_filter": ["--dull-filter", "off"],
        "model": ["--model", "other"],
        "input": ["--history-column", "response"],
    }
    for name, flags in changes.items():
        assert generate(*flags) == (1, [])
        assert f"different {name}" in capsys.readouterr().err
    write_jsonl(tmp_path / "in.jsonl", ROWS[::-1])
    assert generate() == (1, []) and "different input" in capsys.readouterr().err
    assert (tmp_path / "out.jsonl.partial/rows.jsonl").read_bytes() == saved


def test_input_that_changes_during_a_run_is_noticed(generate, tmp_path, capsys):
    def add_a_row():
        with (tmp_path / "in.jsonl").open("a") as file:
            file.write('{"id": 21, "history": "Hi"}\n')

    assert generate(after_round=add_a_row)[0] == 1
    assert "in.jsonl changed" in capsys.readouterr().err and not (tmp_path / "out.jsonl").exists()


def test_neither_a_second_run_nor_a_late_file_is_overwritten(generate, tmp_path, capsys):
    generate(rounds=1)
    with FileLock(tmp_path / "out.jsonl.partial/lock"):
        assert generate() == (1, []) and "another run" in capsys.readouterr().err
    assert generate(after_round=lambda: (tmp_path / "out.jsonl").write_text("mine"))[0] == 1
    assert (tmp_path / "out.jsonl").read_text() == "mine"
    (tmp_path / "out.jsonl").unlink()
    assert generate() == (0, []) and len(read_jsonl(tmp_path / "out.jsonl")) == 21


def test_a_run_resumes_only_with_the_same_shared_document(generate, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("One.")
    generate("--document", "notes.txt", rounds=1)
    (tmp_path / "notes.txt").write_text("Two.")
    for flags in ([], ["--document", "notes.txt"]):
        assert generate(*flags) == (1, []) and "different document" in capsys.readouterr().err
    (tmp_path / "notes.txt").write_text("One.")
    assert generate("--document", "notes.txt") == (0, list(range(8, 21)))
