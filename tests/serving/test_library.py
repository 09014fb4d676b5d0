import json
import os
import stat
import time

import pytest
import torch
from desks import PAGES, QUESTION, embedded_texts, serving, write_pages
from tiny_reader import tiny_reader_chat

from pgchat.cli.main import main
from pgchat.files import cache as cache_module
from pgchat.files.cache import DiskCache
from pgchat.inference.holding import hold_documents
from pgchat.retrieval.documents import cache_key, read_documents, reading
from pgchat.serving import library
from pgchat.serving.desk import HelpDesk
from pgchat.serving.library import Library
from pgchat.serving.unanswered import UnansweredLog
from pgchat.text import samples


@pytest.fixture
def restart(tmp_path, monkeypatch):
    """Indexes documents as a new process would, and gives the index and what it had to embed."""

    def start(documents=PAGES, seed=0):
        chat = tiny_reader_chat(tmp_path / "pieces", seed)
        texts = embedded_texts(chat, monkeypatch)
        return hold_documents(chat, documents), texts

    return start


def same_vectors(one, other):
    return all(
        torch.equal(getattr(one, name), getattr(other, name)) for name in ("passage_vectors", "unit_vectors")
    )


def test_a_restart_embeds_only_what_changed(restart, cache):
    first, texts = restart()
    assert len(texts) == 3
    again, texts = restart()
    assert texts == [] and same_vectors(first, again)
    (text,) = restart(PAGES | {"boats/red.md": "The boat is new."})[1]
    assert "The boat is new." in text
    assert len(restart(seed=1)[1]) == 3  # another model's vectors are no use
    assert {stat.S_IMODE(path.stat().st_mode) for path in cache.iterdir()} == {0o600}
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700


def test_a_restart_converts_only_what_changed_and_repeats_what_it_left_out(
    folder, cache, monkeypatch, caplog
):
    converted = []

    def convert(content, suffix):
        converted.append(content)
        return content.decode(), ["page 2 has no text"]

    monkeypatch.setattr(reading, "_extracted", convert)
    assert read_documents(folder) == read_documents(folder) == PAGES
    assert len(converted) == 2 and caplog.text.count("house.md: page 2 has no text") == 2
    assert not any(b"shed" in path.read_bytes() for path in cache.iterdir())
    write_pages(folder, {"house.md": "The key is lost."})
    assert read_documents(folder)["house.md"] == "The key is lost." and len(converted) == 3
    monkeypatch.setattr(cache_key, "_readers_digest", lambda: "a later version")
    read_documents(folder)
    assert len(converted) == 5


def test_a_damaged_cache_is_rebuilt(restart, cache):
    first, _ = restart()
    one, other = cache.iterdir()
    good = one.read_bytes()
    for damaged in (b"", good[:-2], good[:-1] + bytes([good[-1] ^ 1]), other.read_bytes()):
        one.write_bytes(damaged)
        index, texts = restart()
        assert texts and same_vectors(first, index) and one.read_bytes() == good


def test_a_cache_that_cannot_be_made_costs_one_warning(restart, cache, caplog):
    cache.parent.write_text("a file is in the way")
    assert len(restart()[1]) == 3
    assert len(caplog.records) == 1 and "PGCHAT_CACHE" in caplog.text


def test_the_cache_drops_the_unused_and_then_the_least_recently_used(cache, monkeypatch):
    store, keys = DiskCache(cache), [b"a", b"b", b"c", b"d"]
    (cache / "notes.txt").write_text("not the cache's")
    for key, days in zip(keys, (31, 3, 2, 1), strict=True):
        store[key] = b"content"
        os.utime(store.path(key), (time.time() - days * 24 * 3600,) * 2)
    store.prune()
    assert store.get(keys[0]) is None and store.get(keys[1]) is not None
    monkeypatch.setattr(cache_module, "MAX_BYTES", 2 * store.path(keys[1]).stat().st_size)
    store.prune()
    assert set(cache.iterdir()) == {store.path(keys[1]), store.path(keys[3]), cache / "notes.txt"}


def test_chat_and_generate_share_the_cache(restart, chat, folder, tmp_path, cache, monkeypatch):
    (tmp_path / "in.jsonl").write_text(json.dumps(QUESTION))
    for command in (
        ["chat", "--say", "Where?"],
        ["generate", tmp_path / "in.jsonl", "--out", tmp_path / "out"],
    ):
        fresh = tiny_reader_chat(tmp_path / "pieces")
        texts = embedded_texts(fresh, monkeypatch)
        monkeypatch.setattr(f"pgchat.cli.{command[0]}.pipeline_from", lambda args, fresh=fresh: fresh)
        assert main([*map(str, command), "--document", str(folder)]) == 0
        assert len(texts) == (3 if command[0] == "chat" else 0)


def test_edited_added_and_removed_files_take_effect(client, chat, folder, monkeypatch, caplog):
    served_meanwhile = []
    texts = embedded_texts(
        chat, monkeypatch, lambda: served_meanwhile.append(set(client.desk.library.documents))
    )

    def facts():
        client.desk.refresh()
        return " ".join(client.reply()["facts"])

    assert "shed" in facts() and texts == []
    write_pages(folder, {"new.txt": "The drum is in the cellar.", "broken.pdf": "%PDF-"})
    (folder / "boats/red.md").unlink()
    assert "cellar" in facts() and "boat" not in facts() and len(texts) == 1
    assert served_meanwhile == [{"house.md"}] and caplog.text.count("broken.pdf") == 1
    before = (folder / "new.txt").stat()
    write_pages(folder, {"new.txt": "The drum is in the garden."})
    os.utime(folder / "new.txt", ns=(before.st_atime_ns, before.st_mtime_ns))  # as `rsync -t` might
    assert "garden" in facts() and "cellar" not in facts()
    folder.rename(folder.with_name("away"))
    assert facts() == ""
    folder.with_name("away").rename(folder)
    assert "shed" in facts()


def test_a_file_that_vanishes_or_breaks_its_reader_holds_up_no_other_edit(folder, monkeypatch, caplog):
    served, read = Library([folder]), library.read_document

    def troubled_read(path, cache):
        if path.name == "a.txt":
            raise RecursionError(path.read_text())
        if path.name == "b.txt":
            path.unlink()
        return read(path, cache)

    monkeypatch.setattr(library, "read_document", troubled_read)
    write_pages(folder, {"a.txt": "private words", "b.txt": "Two.", "house.md": "The key is lost."})
    for _ in range(2):
        served.refresh(lambda documents: None)
        assert served.documents == PAGES | {"house.md": "The key is lost."}
    assert "a.txt" in caplog.text and "b.txt" in caplog.text and "private words" not in caplog.text


def test_a_folder_that_outgrows_the_limit_keeps_what_it_had(client, folder, monkeypatch, caplog):
    monkeypatch.setattr(samples, "MAX_CHARACTERS", 200)
    write_pages(folder, {"long.txt": "The bell is blue. " * 10})
    client.desk.refresh()
    assert client.desk.library.documents == PAGES and "over the limit" in caplog.text


def test_uploads_stay_private_and_the_folder_is_not_embedded_again(
    client, chat, cache, tmp_path, monkeypatch
):
    stored, texts = set(cache.iterdir()), embedded_texts(chat, monkeypatch)
    uploads = {"house.md": "The ring is in the cup."}
    for history in (["Where is the ring?"], ["Where is the ring?", "In the cup.", "And the key?"]):
        assert client.ask("/page/ask", {"history": history, "uploads": uploads})[0] == 200
    assert len(texts) == 1 and set(cache.iterdir()) == stored
    assert "ring" not in " ".join(client.reply({"history": ["Where is the ring?"]})["facts"])
    assert client.ask("/page/document?name=house.md")[1]["text"] == PAGES["house.md"]
    # Copied vectors are those that embedding would give, wherever the parts now stand.
    sample = QUESTION | {"document": {"yours/house.md": uploads["house.md"], **PAGES}}
    assert sample | client.reply(sample) == tiny_reader_chat(tmp_path / "pieces")(sample)
    assert len(texts) == 1


def test_unanswered_questions_are_written_only_for_the_owner_s_documents(chat, folder, tmp_path):
    log = UnansweredLog(tmp_path / "gaps.jsonl", below=0)
    with serving(chat, folder, unanswered=log) as client:
        client.reply({"history": ["Sure?"]})
        client.reply({"history": ["Hello", "Hi", "Declined?"]}, min_confidence=1)
        log.below = 1
        unsure = client.reply({"history": ["Unsure?"]})
        client.reply({"history": ["Mine?"], "document": "The cup is red."}, min_confidence=1)
        client.ask("/page/ask", {"history": ["Uploaded?"], "uploads": {"a.txt": "The cup is red."}})
        client.ask("/page/compare", {"history": ["Compared?"], "beams": 2, "clusters": 2})
    with serving(tiny_reader_chat(tmp_path / "pieces", small_talk=True), folder, unanswered=log) as client:
        assert not client.reply({"history": ["Thanks"]})["grounded"]
    entries = [json.loads(line) for line in log.path.read_text().splitlines()]
    assert [(entry["question"], entry["declined"]) for entry in entries] == [
        ("Declined?", True),
        ("Unsure?", False),
    ]
    assert entries[1]["sources"] == unsure["sources"] and stat.S_IMODE(log.path.stat().st_mode) == 0o600


def test_the_questions_cannot_become_a_document(chat, folder):
    with pytest.raises(ValueError, match="would be served"):
        HelpDesk(chat, Library([folder]), UnansweredLog(folder / "gaps.txt", 0.5))
