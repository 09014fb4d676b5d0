import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from desks import PAGES, QUESTION, embedded_texts, serving, until
from tiny_reader import tiny_reader_chat

from pgchat.retrieval import hybrid
from pgchat.serving.workers import AbandonedError, Job

THINGS = list(product(["red", "green", "blue", "old"], ["hat", "cup", "bell", "drum"]))


def long_request(word="door"):
    """Long enough to be split on the text thread, and embedded in many blocks."""
    paragraph = f"The {word} is in the hall and " + "the book is on the map and " * 6 + "it is new.\n\n"
    return {"inputs": QUESTION | {"document": paragraph * 600}}


def test_sixteen_clients_get_the_replies_they_would_get_alone(client, tmp_path):
    def converse(number, reply_to):
        thing = " ".join(THINGS[number])
        own = (
            {"document": PAGES | {"own.txt": f"The {thing} is in the hall. It is small."}}
            if number % 2
            else {}
        )
        history, results = [], []
        for question in (f"Where is the {thing}?", "Is it large?", f"Who can ring the {thing}?"):
            result = reply_to({"history": [*history, question]} | own)
            history += [question, result["reply"]]
            results.append([result[name] for name in ("reply", "confidence", "sources")])
        return results

    def served(sample):
        everyone.wait()
        return client.reply(sample)

    everyone, chat = threading.Barrier(16, timeout=120), tiny_reader_chat(tmp_path / "pieces")
    alone = [converse(number, lambda sample: chat({"document": PAGES} | sample)) for number in range(16)]
    assert len(set(map(str, alone))) == 16
    with ThreadPoolExecutor(16) as clients:
        assert list(clients.map(converse, range(16), [served] * 16)) == alone


def test_past_the_queue_s_length_the_answer_is_503_without_waiting(chat, folder):
    with serving(chat, folder, max_queue=2) as client, ThreadPoolExecutor(3) as clients:
        client.desk.workers.model.submit((free := threading.Event()).wait, 120)
        asked = [clients.submit(client.fetch, "/reply", {"inputs": QUESTION}) for _ in range(3)]
        until(lambda: any(request.done() for request in asked))
        (refused,) = (request.result() for request in asked if request.done())
        assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
        assert client.fetch("/health").status == 200
        free.set()
        assert sorted(request.result().status for request in asked) == [200, 200, 503]
        assert client.reply()["grounded"]


def test_others_go_on_while_a_long_document_is_split_and_embedded(client, chat, monkeypatch):
    splitting, free, split = threading.Event(), threading.Event(), hybrid._split
    monkeypatch.setattr(
        hybrid, "_split", lambda document: (splitting.set(), free.wait(120), split(document))[2]
    )
    queued = []  # another request's step, which arrives during the first block

    def arrive():
        if not queued:
            queued.append(client.desk.workers.model.submit(lambda: len(texts)))

    texts = embedded_texts(chat, monkeypatch, arrive)
    with ThreadPoolExecutor(1) as other:
        long = other.submit(client.fetch, "/reply", long_request())
        assert splitting.wait(120) and client.reply()["grounded"] and not long.done()
        free.set()
        assert long.result().status == 200
    assert queued[0].result() < len(texts) / 10


def test_work_stops_when_its_clients_hang_up(client, chat, monkeypatch, caplog):
    jobs, reply, free = [], client.desk.reply, threading.Event()
    monkeypatch.setattr(client.desk, "reply", lambda job, *rest: jobs.append(job) or reply(job, *rest))
    blocks = []
    embedded_texts(chat, monkeypatch, lambda: (blocks.append(1), free.wait(120)))
    connections = [client.send("/reply", long_request(word)) for word in ("hat", "cup", "bell", "drum")]
    connections.append(client.send("/reply", b"{", {"Content-Length": "100"}))
    until(lambda: len(jobs) == 4 and blocks)
    for connection in connections:
        connection.close()
    until(lambda: all(job.is_abandoned for job in jobs))
    free.set()
    assert client.reply()["grounded"]
    client.desk.workers.close()
    assert len(blocks) == 1 and caplog.text == ""


def test_a_long_search_stops_when_it_is_abandoned(client, chat, monkeypatch):
    job, generate = Job(client.desk.workers), chat.model.generate

    def abandoning(**inputs):
        job.is_abandoned = True
        return generate(**inputs)

    monkeypatch.setattr(chat.model, "generate", abandoning)
    with pytest.raises(AbandonedError):
        client.desk.reply(job, QUESTION, num_beams=100)
