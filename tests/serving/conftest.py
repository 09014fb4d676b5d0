import pytest
from desks import serving, write_pages
from tiny_reader import tiny_reader_chat


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PGCHAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PGCHAT_API_KEY", raising=False)
    return tmp_path / "cache" / "pgchat-entries"


@pytest.fixture
def chat(tmp_path):
    return tiny_reader_chat(tmp_path / "pieces")


@pytest.fixture
def folder(tmp_path):
    return write_pages(tmp_path / "pages")


@pytest.fixture
def client(chat, folder):
    with serving(chat, folder) as client:
        yield client
