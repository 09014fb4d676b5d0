"""Which files of a folder are read, and under which names."""

import os
import warnings

import pytest

from pgchat import read_documents
from pgchat.retrieval.documents import list_documents


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"This is {name}.")


def test_a_folder_gives_its_documents_and_nothing_hidden_or_outside(tmp_path):
    write(tmp_path, "secret.txt", "other/b.txt")
    folder = tmp_path / "docs"
    write(folder, "b.MD", "a.txt", "sub/a.txt", ".env.txt", ".git/a.txt", "~$a.docx", "key.pem", "app.py")
    for name, target in {
        "out.txt": "../secret.txt",
        "out": "../other",
        "loop": ".",
        "self.txt": "self.txt",
    }.items():
        (folder / name).symlink_to(target)
    for name, target in {
        "0.txt": "a.txt",
        "env.txt": ".env.txt",
        "gone.txt": "nothing",
        "key.txt": "key.pem",
    }.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.txt")
    assert read_documents(folder) == {name: f"This is {name}." for name in ("a.txt", "b.MD", "sub/a.txt")}
    assert list_documents(str(folder)) == {name: folder / name for name in ("a.txt", "b.MD", "sub/a.txt")}


def test_a_file_that_is_named_is_read_whatever_it_is_called(tmp_path):
    write(tmp_path, ".notes")
    assert read_documents(tmp_path / ".notes") == {".notes": "This is .notes."}


def test_names_never_collide_and_a_file_is_read_once(tmp_path, monkeypatch):
    write(tmp_path, "a/x/faq.md", "b/x/faq.md", "b/x/fees.md", "faq.md")
    monkeypatch.chdir(tmp_path / "a")
    documents = read_documents(["x", "../b/x", "../faq.md", tmp_path / "a/x/faq.md"])
    assert documents == {
        "a/x/faq.md": "This is a/x/faq.md.",
        "b/x/faq.md": "This is b/x/faq.md.",
        "fees.md": "This is b/x/fees.md.",
        f"{tmp_path.name}/faq.md": "This is faq.md.",
    }


def test_a_file_that_cannot_be_read_is_named_and_the_rest_go_on(tmp_path, caplog):
    write(tmp_path, "good.txt", "bad\x1b.docx", "old.ods")
    assert list(read_documents(tmp_path)) == ["good.txt"]
    bad, old = caplog.messages
    assert r"bad\x1b.docx: cut off, damaged" in bad
    assert "old.ods: it is an OpenDocument spreadsheet" in old


def test_a_pdf_s_warning_is_logged_with_its_name(tmp_path, caplog, monkeypatch):
    def half_scanned(content):
        warnings.warn("page 2 has no text", stacklevel=1)
        return "The cover."

    monkeypatch.setattr("pgchat.retrieval.documents.pdf_text.pdf_text", half_scanned)
    write(tmp_path, "a.pdf", "b.pdf")
    assert list(read_documents(tmp_path)) == ["a.pdf", "b.pdf"]
    assert caplog.messages == [f"{tmp_path / name}: page 2 has no text" for name in ("a.pdf", "b.pdf")]


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="no documents found"):
        read_documents(tmp_path)
    write(tmp_path, "a.docx", "b.docx", "c.txt")
    with pytest.raises(ValueError, match=r"a\.docx: cut off"):
        read_documents(tmp_path / "a.docx")
    with pytest.raises(ValueError, match="none of the files can be read"):
        read_documents([tmp_path / "a.docx", tmp_path / "b.docx"])
    with pytest.raises(FileNotFoundError, match="mistyped"):
        read_documents([tmp_path / "c.txt", tmp_path / "mistyped"])
    with pytest.raises(ValueError, match="path is empty"):
        read_documents("")
