import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import product

import pytest
from desks import PAGES, QUESTION, embedded_texts, serving, until
from tiny_reader import tiny_reader_chat

from pgchat.retrieval import hybrid
from pgchat.retrieval.passage_index import PassageIndex
from pgchat.serving import desk, page_api, workers
from pgchat.serving.apart import run_apart
from pgchat.serving.workers import AbandonedError, Job

THINGS = list(product(["red", "green", "blue", "old"], ["hat", "cup", "bell", "drum"]))


@pytest.fixture
def one_model_thread(monkeypatch):
    """So that a test can hold all of them, and the steps have one order."""
    monkeypatch.setattr(workers, "_MAX_CORES", 1)


def long_request(word="door"):
    """Long enough to be embedded in many steps."""
    paragraph = f"The {word} is in the hall and " + "the book is on the map and " * 6 + "it is new.\n\n"
    return {"inputs": QUESTION | {"document": paragraph * 2000}}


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
        together = list(clients.map(converse, range(16), [served] * 16))
    # The size of a batch changes the order in which floats are added.
    assert together == [
        [[reply, pytest.approx(confidence, rel=1e-5), sources] for reply, confidence, sources in results]
        for results in alone
    ]


def test_waiting_requests_share_a_batch_but_not_their_settings_or_errors(
    one_model_thread, client, monkeypatch
):
    batcher, chat, sizes = client.desk._batcher, client.desk.chat, []
    monkeypatch.setattr(
        batcher, "_chat", lambda rows, **options: sizes.append(len(rows)) or chat(rows, **options)
    )
    bodies = [{"inputs": QUESTION}] * 4 + [{"inputs": QUESTION, "parameters": {"min_confidence": 1}}]
    bodies += [{"inputs": QUESTION}, {"inputs": {"history": [5]}}]
    client.desk.workers.model.submit((free := threading.Event()).wait, 120)
    with ThreadPoolExecutor(len(bodies)) as clients:
        asked = []
        for body in bodies:
            asked.append(clients.submit(client.ask, "/reply", body))
            until(lambda: client.desk.workers.model._work_queue.qsize() == len(asked))
        free.set()
        answers = [(status, result.get("grounded")) for status, result in map(Future.result, asked)]
    assert answers == [(200, True)] * 4 + [(200, False), (200, True), (400, None)]
    assert sizes == [4, 1, 2, 1, 1]


def test_past_the_queue_s_length_the_answer_is_503_without_waiting(one_model_thread, chat, folder):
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


def test_others_go_on_while_a_long_document_is_split_and_embedded(
    one_model_thread, client, chat, monkeypatch
):
    splitting, free, split = threading.Event(), threading.Event(), hybrid._split
    monkeypatch.setattr(hybrid, "_split", lambda *given: (splitting.set(), free.wait(120), split(*given))[2])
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


def test_work_stops_when_its_clients_hang_up(one_model_thread, client, chat, monkeypatch, caplog):
    jobs, reply, free = [], client.desk.reply, threading.Event()
    monkeypatch.setattr(client.desk, "reply", lambda job, *rest: jobs.append(job) or reply(job, *rest))
    blocks, embed = [], PassageIndex.vectors_of
    monkeypatch.setattr(
        PassageIndex, "vectors_of", lambda *given: (blocks.append(1), free.wait(120), embed(*given))[2]
    )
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


def test_a_long_text_gives_the_same_when_another_process_takes_it(client, monkeypatch, tmp_path):
    sample, steps = QUESTION | {"document": PAGES | {"own.txt": "The key is in the cup."}}, []
    monkeypatch.setattr(desk, "_VERY_LONG_TEXT", 0)
    monkeypatch.setattr(page_api, "_LARGE_UPLOAD_BYTES", 0)
    monkeypatch.setattr(workers, "run_apart", lambda *given: steps.append(1) or run_apart(*given))
    assert sample | client.reply(sample) == tiny_reader_chat(tmp_path / "pieces")(sample)
    assert client.ask("/page/read?name=a.md", b"The **key**.")[1]["text"] == "The key."
    assert client.ask("/page/read?name=a.md", b" ") == (400, {"error": "a.md: it has no text"})
    assert len(steps) == 3


def test_another_process_reports_its_failure_and_is_killed_when_abandoned():
    def check():
        raise AbandonedError

    assert run_apart(os.getpid, lambda: None) != os.getpid()
    with pytest.raises(ChildProcessError, match="status 3"):
        run_apart(partial(os._exit, 3), lambda: None)
    with pytest.raises(ChildProcessError, match="KeyError in another process") as failure:
        run_apart(partial({}.pop, "private words"), lambda: None)
    assert "private" not in str(failure.value)
    with pytest.raises(AbandonedError):
        run_apart(partial(time.sleep, 3600), check)  # which would not return if it waited
