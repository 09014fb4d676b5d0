import io
import json
import shutil
import subprocess
import sys

import pytest
from toys import copy_task, read_jsonl, write_jsonl
from transformers.utils import logging

from pgchat.cli.main import main


@pytest.fixture
def chat_command(tiny_checkpoint, tmp_path):
    (tmp_path / "notes.txt").write_text("It belongs to Bob. The key is in Tavirush.")
    return ["chat", "--model", str(tiny_checkpoint), "--document", str(tmp_path / "notes.txt")]


@pytest.fixture
def no_library_progress_bars():
    """`main` turns them off through a variable that is read on import, and here that came first."""
    was_enabled = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    yield
    if was_enabled:
        logging.enable_progress_bar()


def test_help_imports_no_heavy_library():
    script = (
        "import sys; from pgchat.cli.main import build_parser; build_parser().format_help()\n"
        "assert not {'torch', 'numpy', 'spacy', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_say_prints_the_reply_and_nothing_else(chat_command, capsys):
    assert main([*chat_command, "--say", "Hello, I am Zyxqor."]) == 0
    assert capsys.readouterr().out == "Welcome Zyxqor, look in Tavirush.\n"


def test_a_reply_that_takes_nothing_from_the_document_says_so(chat_command, tmp_path, capsys):
    assert main([*chat_command, "--say", "Hello, I am Zyxqor."]) == 0
    assert "takes nothing" not in capsys.readouterr().err
    (tmp_path / "notes.txt").write_text("It is.")
    assert main([*chat_command, "--say", "Hello, I am Zyxqor."]) == 0
    printed = capsys.readouterr()
    assert "takes nothing from the document" in printed.err and "takes nothing" not in printed.out


def test_generate_writes_whether_each_reply_is_grounded(tiny_checkpoint, tmp_path):
    documents = ["It belongs to Bob. The key is in Tavirush.", ""]
    rows = [{"history": "Hello, I am Zyxqor.", "document": text, "grounded": not text} for text in documents]
    samples, out = write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out.jsonl"
    assert main(["generate", str(samples), "--model", str(tiny_checkpoint), "--out", str(out)]) == 0
    assert [row["grounded"] for row in read_jsonl(out)] == [True, False]


def test_copied_words_are_coloured_by_source(chat_command, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert main([*chat_command, "--say", "Hello, I am Zyxqor."]) == 0
    coloured = [piece.partition("m") for piece in capsys.readouterr().out.split("\x1b[")]
    colours = {word.strip(".,"): code for code, _, text in coloured for word in text.split()}
    assert (colours["Zyxqor"], colours["Tavirush"]) == ("36", "32")


def test_a_chat_keeps_the_conversation(chat_command, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("Hello, I am Zyxqor.\n\nThanks\n"))
    assert main([*chat_command, "--json"]) == 0
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert second["history"] == ["Hello, I am Zyxqor.", first["reply"], "Thanks"]
    copied = [span for span in first["spans"] if span["source"] == "document"]
    assert copied and all(first["document"][span["start"] : span["end"]] == span["text"] for span in copied)


def test_generate_writes_every_row_in_order_on_one_process_or_two(
    tiny_checkpoint, tiny_chat, on_two_processes, tmp_path
):
    rows = list(copy_task(2, 41))
    command = [
        "generate",
        str(write_jsonl(tmp_path / "in.jsonl", rows)),
        "--model",
        str(tiny_checkpoint),
        "--out",
    ]
    assert main([*command, str(tmp_path / "one.jsonl")]) == 0
    on_two_processes("-m", "pgchat.cli", *command, tmp_path / "two.jsonl")
    assert read_jsonl(tmp_path / "one.jsonl") == read_jsonl(tmp_path / "two.jsonl") == tiny_chat(rows)


def test_generated_replies_can_be_scored(tiny_checkpoint, tmp_path, capsys):
    samples, out = write_jsonl(tmp_path / "in.jsonl", copy_task(2, 20)), str(tmp_path / "out.jsonl")
    assert (
        main(["generate", str(samples), "--model", str(tiny_checkpoint), "--out", out, "--perplexity"]) == 0
    )
    assert main(["evaluate", out, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert 1 < scores["perplexity"] < 1.5 and scores["bleu2"] > 0.8


def test_generate_writes_a_dstc7_submission(tiny_checkpoint, tmp_path):
    context = "todayilearned\tabc\t1\t2\tSTART EOS hello"
    (tmp_path / "test.convos.txt").write_text(f"h1\t{context}\t__UNDISCLOSED__\n")
    row = {
        "id": "h1",
        "history": "Hello, I am Zyxqor.",
        "document": "The key is in Tavirush. It belongs to Bob.",
    }
    paths = [
        "--submission",
        tmp_path / "test.convos.txt",
        "--out",
        tmp_path / "out.txt",
        "--model",
        tiny_checkpoint,
    ]
    assert main(["generate", *map(str, [write_jsonl(tmp_path / "in.jsonl", [row]), *paths])]) == 0
    assert (tmp_path / "out.txt").read_text() == f"h1\t{context}\tWelcome Zyxqor, look in Tavirush.\n"


def test_no_command_changes_the_bundled_model(tiny_checkpoint, train_command, tmp_path, monkeypatch, capsys):
    bundled = shutil.copytree(tiny_checkpoint, tmp_path / "pretrained")
    (bundled / "state.safetensors").unlink()
    monkeypatch.setattr("pgchat.training.filter_fitting.BUNDLED_MODEL", bundled)
    (tmp_path / "link").symlink_to(bundled)
    samples = write_jsonl(tmp_path / "in.jsonl", copy_task(2, 4))
    before = {path: path.stat().st_mtime_ns for path in bundled.iterdir()}
    for command, message in [
        (["fit-filter", samples, "--model", tmp_path / "link", "--replace"], "never changed"),
        (train_command(bundled, "--init-from", bundled, "--resume"), "already exists"),
        (["prepare", "files", samples, "--out", bundled], "already exists"),
        (["generate", samples, "--out", bundled / "vocab.txt"], "already exists"),
    ]:
        assert main(list(map(str, command))) == 1 and message in capsys.readouterr().err
    assert {path: path.stat().st_mtime_ns for path in bundled.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("chat --document missing.txt", "missing.txt"),
        ("chat --model missing", "neither a folder nor a Hub id"),
        ("chat --model MODEL --num-beams 2 --num-clusters 3", "num_clusters (3) cannot exceed"),
        ("chat --model MODEL --say Hi --num-beams 100000000000000000", "out of memory"),
        ("chat --model MODEL --dull-filter rerank", "has no filter"),
        ("chat --model MODEL --device toaster", "device toaster"),
        ("generate bad.jsonl --model MODEL --out out.jsonl", "bad.jsonl, row 2"),
        ("generate bad.jsonl --out bad.jsonl", "already exists"),
        ("generate bad.jsonl --out out.csv", "plain .jsonl file"),
        ("train --data . --out out", "pgchat prepare"),
    ],
)
@pytest.mark.filterwarnings("error")  # pytest would keep a warning out of stderr
@pytest.mark.usefixtures("no_library_progress_bars")
def test_bad_input_gets_one_line_and_leaves_nothing(
    arguments, message, tiny_checkpoint, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "bad.jsonl", [{"history": "a"}, {"turns": "b"}])
    capfd.readouterr()
    assert main([str(tiny_checkpoint) if word == "MODEL" else word for word in arguments.split()]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["bad.jsonl"]


@pytest.mark.parametrize("position", [0, 1, 6])
def test_a_flag_shows_the_traceback(position, tmp_path):
    command = ["prepare", "files", "a.jsonl", "--out", str(tmp_path / "out"), "--min-count=0"]
    assert main(command) == 1
    command.insert(position, "--traceback")
    with pytest.raises(ValueError, match="min_count must be at least 1"):
        main(command)
