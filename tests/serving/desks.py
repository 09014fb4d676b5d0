"""A real server on a thread, and the small documents and clients that its tests share."""

import json
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from pgchat.serving.access import Access
from pgchat.serving.desk import HelpDesk
from pgchat.serving.library import Library
from pgchat.serving.server import Server, address_of, listen

PAGES = {
    "house.md": "# House\n\n## Keys\n\nThe key is in the shed.\n\n## Lamps\n\nThe lamp is in the attic.",
    "boats/red.md": "# Boat\n\nThe red boat is old. The map is in the boat.",
}
QUESTION = {"history": ["Where is the key?"]}


def write_pages(folder, pages=PAGES):
    for name, text in pages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Client:
    def __init__(self, address, desk=None):
        self.address, self.desk = address, desk

    def send(self, path, body=None, headers=(), method=None):
        """The open connection, with its request sent."""
        connection = HTTPConnection(self.address.removeprefix("http://"), timeout=120)
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        connection.request(method or ("GET" if body is None else "POST"), path, content, dict(headers))
        return connection

    def fetch(self, *request, **options):
        with closing(self.send(*request, **options)) as connection:
            response = connection.getresponse()
            response.content = response.read()
            return response

    def ask(self, *request, **options):
        response = self.fetch(*request, **options)
        return response.status, json.loads(response.content)

    def reply(self, sample=QUESTION, **parameters):
        status, result = self.ask("/reply", {"inputs": sample, "parameters": parameters})
        assert status == 200, result
        return result


@contextmanager
def serving(chat, folder, access=None, unanswered=None, **options):
    """Its documents change only when a test calls `desk.refresh`."""
    desk = HelpDesk(chat, Library([folder]), unanswered)
    server = Server(desk, access or Access(), **options)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            yield Client(address_of(listener), desk)
        finally:
            server.should_exit = True
            desk.workers.close()
            thread.join()


def embedded_texts(chat, monkeypatch, before=lambda: None):
    """A list that gains each passage that is embedded from now on. `before` runs ahead of each block."""
    embedder, texts = chat.processor.hybrid.embedder, []
    embed = embedder.passages

    def noting(windows):
        if windows[0].units:  # a query has none
            before()
            texts.extend(window.text for window in windows)
        return embed(windows)

    monkeypatch.setattr(embedder, "passages", noting)
    return texts
