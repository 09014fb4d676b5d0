import json

import pytest
from toys import read_jsonl, write_jsonl

from pgchat.cli.main import main

HELLO = "Hello, I am Zyxqor."
NOTES = {"a.txt": "It belongs to Bob.", "deep/b.txt": "The key is in Tavirush."}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "notes/deep").mkdir(parents=True)
    for name, text in NOTES.items():
        (tmp_path / "notes" / name).write_text(text)
    return tmp_path / "notes"


def test_chat_takes_a_folder_or_its_files(tiny_checkpoint, folder, capsys):
    command = ["chat", "--model", str(tiny_checkpoint), "--say", HELLO, "--json", "--document"]
    assert main([*command, str(folder)]) == main([*command, *(str(folder / name) for name in NOTES)]) == 0
    from_folder, from_files = map(json.loads, capsys.readouterr().out.splitlines())
    assert (from_folder["document"], from_files["document"]) == (NOTES, list(NOTES.values()))
    assert "Tavirush" in from_folder["reply"] == from_files["reply"]


def test_chat_names_each_source_under_a_reply_of_several_lines(folder, monkeypatch, capsys):
    reply = "Bring:\n- a coat\n- boots"
    source = {"name": "[bold]a.pdf", "section": ["Hut", ":tent: Kit"], "page": 2, "start": 0, "end": 6}
    result = {"reply": reply, "grounded": True, "spans": [{"text": reply, "source": "document"}]}
    monkeypatch.setattr(
        "pgchat.cli.chat.pipeline_from", lambda args: lambda sample: result | {"sources": [source] * 2}
    )
    monkeypatch.setattr("pgchat.cli.chat.index_documents", lambda chat, documents: None)
    assert main(["chat", "--document", str(folder), "--say", "What do I bring?"]) == 0
    assert tuple(capsys.readouterr()) == (f"{reply}\n", "Source: [bold]a.pdf, Hut > :tent: Kit, page 2\n")


def test_generate_uses_the_document_where_a_sample_has_none(tiny_checkpoint, folder, tmp_path):
    own = "It belongs to Bob. The key is in Molevar."
    rows = [
        {"history": HELLO} | fields
        for fields in ({}, {"document": None}, {"document": ""}, {"document": own})
    ]
    samples, out = write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out.jsonl"
    command = ["generate", samples, "--model", tiny_checkpoint, "--out", out, "--document", folder]
    assert main(list(map(str, command))) == 0
    results = read_jsonl(out)
    assert ["Tavirush" in result["reply"] for result in results] == [True, True, True, False]
    assert [result.get("document", "absent") for result in results] == ["absent", None, "", own]
