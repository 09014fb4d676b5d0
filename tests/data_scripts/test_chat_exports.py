import csv
import json
import random

import pytest
from toys import write_jsonl

from pgchat.cli.main import main
from pgchat.data_scripts.samples.files import read_samples

HEADER = ("conversation", "speaker", "text")
FAQ = "Parcels ship on Monday."


def export(path, messages, header=HEADER):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *messages])
    return path


def prepare(tmp_path, *arguments):
    (tmp_path / "faq.txt").write_text(FAQ)
    flags = ["--document", tmp_path / "faq.txt", "--out", tmp_path / "data", "--num-proc", 1]
    return main(["prepare", "files", *map(str, [*arguments, *flags])])


def rows_of(tmp_path, split):
    return [row for path in sorted(tmp_path.glob(f"data/data/{split}-*")) for row in read_samples(path)]


def test_each_turn_of_the_speakers_is_a_sample(tmp_path, capsys):
    messages = [
        ("a", "Ann", "Welcome!"),
        ("b", "guest", "Hello?"),
        ("a", "guest", "When do you ship?"),
        ("a", "Ann", "On\nMonday."),
        ("b", " Bob ", "Yes?"),
        ("a", "guest", ""),
        ("a", "Ann", "Always."),
        ("a", "guest", "Thanks."),
    ]
    path = export(tmp_path / "chats.csv", messages, ("Ticket", "Speaker", "body"))
    flags = [
        "--conversation-column",
        "ticket",
        "--text-column",
        "body",
        "--speaker",
        "Ann",
        "--speaker",
        "Bob",
    ]
    assert prepare(tmp_path, path, "--validation", path, *flags) == 0
    assert [(row["history"], row["response"], row["document"]) for row in rows_of(tmp_path, "train")] == [
        (["Welcome!", "When do you ship?"], "On Monday. Always.", [FAQ]),
        (["Hello?"], "Yes?", [FAQ]),
    ]
    assert json.loads(capsys.readouterr().out)["splits"]["train"] == {
        "kept": 2,
        "dropped: opens its conversation": 1,
        "skipped: message with no text": 1,
    }


def test_conversations_that_all_open_alike_are_split_whole(tmp_path, capsys):
    turns = [
        ("agent", "Welcome!"),
        ("guest", "Hi"),
        ("agent", "Yes?"),
        ("guest", None),
        ("guest", 7),
        ("agent", "Ok"),
    ]
    order = [chat for chat in range(60) for _ in turns]
    random.Random(0).shuffle(order)
    unsaid = [iter(turns) for _ in range(60)]
    messages = [dict(zip(HEADER, (chat, *next(unsaid[chat])), strict=True)) for chat in order]
    assert prepare(tmp_path, write_jsonl(tmp_path / "chats.jsonl", messages), "--speaker", "agent") == 0
    train, validation = (
        [row["id"].split("-")[0] for row in rows_of(tmp_path, split)] for split in ("train", "validation")
    )
    assert (len(train), len(validation)) == (114, 6) and set(train).isdisjoint(validation)
    assert rows_of(tmp_path, "train")[1]["history"] == ["Welcome!", "Hi", "Yes?", "7"]
    assert json.loads(capsys.readouterr().out)["splits"]["validation"]["dropped: opens its conversation"] == 3


def test_the_shared_document_goes_only_to_samples_without_one(tmp_path):
    samples = [{"history": "a", "response": "b", "document": text} for text in ("Owls hunt.", "", None)]
    path = write_jsonl(tmp_path / "samples.jsonl", samples)
    assert prepare(tmp_path, path, "--validation", path) == 0
    assert [row["document"] for row in rows_of(tmp_path, "train")] == [["Owls hunt."], [FAQ], [FAQ]]


@pytest.mark.parametrize(
    ("last", "header", "flags", "message"),
    [
        ("b", HEADER, [], "needs --speaker; most are from 'guest' (2), 'agent' (1)"),
        ("b", HEADER, ["--speaker", "Agent"], "no message is from 'Agent'; most are from 'guest' (2)"),
        ("b", HEADER, ["--speaker", "agent"], "1 conversation(s) are too few"),
        ("", HEADER, ["--speaker", "agent"], "message 3 has no `conversation`"),
        ("b", ("conversation", "speaker", "body"), ["--speaker", "agent"], "no `text`"),
    ],
)
def test_a_bad_export_gets_one_line(tmp_path, capsys, last, header, flags, message):
    messages = [("a", "guest", "Hi"), ("a", "agent", "Hello"), (last, "guest", "Hi")]
    assert prepare(tmp_path, export(tmp_path / "chats.csv", messages, header), *flags) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and "chats.csv" in line and not (tmp_path / "data").exists()
