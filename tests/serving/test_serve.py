import gc
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from queue import Queue
from urllib.parse import urlsplit

import pytest
import stranger
from playwright.sync_api import expect, sync_playwright
from toys import copy_task, write_jsonl

from pgchat import load_pipeline
from pgchat.cli.main import main
from pgchat.serving import markup, server
from pgchat.serving.comparison import search_by_cluster
from pgchat.serving.handler import Handler

SAMPLE = {"history": ["Hello, I am Zyxqor."], "document": "It belongs to Bob. The key is in McWhirr."}
MARKUP = '<img src=x onerror="window.ran=1"> <b>bold</b> **stars** {{value}} ${window.ran=1} &amp;'


@pytest.fixture(scope="module")
def checkpoint(tiny_checkpoint, tmp_path_factory):
    """With a filter that no candidate passes, so that it passes over the best for the least dull."""
    folder = shutil.copytree(tiny_checkpoint, tmp_path_factory.mktemp("served") / "model")
    samples = write_jsonl(folder / "validation.jsonl", copy_task(3, 20))
    options = ["--model", str(folder), "--rule", "threshold", "--threshold=-99"]
    assert main(["fit-filter", str(samples), *options]) == 0
    return folder


@pytest.fixture(scope="module")
def chat(checkpoint):
    return load_pipeline(checkpoint, device="cpu")


@pytest.fixture(scope="module")
def address(checkpoint, tmp_path_factory):
    """`pgchat serve`, on a thread."""
    started, server_for = Queue(), server.server_for

    def noting_the_server(app):
        started.put(running := server_for(app))
        return running

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(tmp_path_factory.mktemp("uploads")))
        patch.setattr(server, "server_for", noting_the_server)
        command = ["serve", "--model", str(checkpoint), "--device", "cpu", "--port", "0"]
        thread = threading.Thread(target=main, args=[command], daemon=True)
        thread.start()
        running = started.get(timeout=120)
        while thread.is_alive() and not running.started:
            thread.join(0.02)
        yield server.address_of(running.servers[0].sockets[0])
        running.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)):
        pytest.skip("the demo's browser tests need `chromium` on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, address):
    """Opens the page as a new visitor. It may ask nothing of any other site."""
    elsewhere, visitors = [], []

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    def new_visitor():
        visitors.append(page := browser.new_page())
        page.route(lambda url: not url.startswith(address), refuse)
        page.goto(address)
        return page

    yield new_visitor
    for page in visitors:
        page.close()
    assert elsewhere == []


def ask(address, request, method="POST", path="/reply"):
    with closing(HTTPConnection(urlsplit(address).netloc, timeout=120)) as connection:
        body = request if isinstance(request, bytes | None) else json.dumps(request)
        connection.request(method, path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def live_blocks():
    gc.collect()
    return sys.getallocatedblocks()


def say(page, text):
    turns = page.locator("#said .turn").count()
    page.get_by_label("Your message").fill(text)
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#said .turn")).to_have_count(turns + 2)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def copied(result, source):
    return [span["text"] for span in result["spans"] if span["source"] == source]


def test_the_server_is_on_loopback_without_analytics(address):
    assert address.startswith("http://127.0.0.1:")
    assert ask(address, None, "GET", "/config")[1]["analytics_enabled"] is False


def test_json_requests_get_the_pipeline_s_results(address, chat):
    status, result = ask(address, {"inputs": SAMPLE})
    assert (status, SAMPLE | result) == (200, chat(SAMPLE))
    _, results = ask(address, {"inputs": [SAMPLE] * 2, "parameters": {"max_new_tokens": 1, "num_beams": 1}})
    assert [result["reply"] for result in results] == ["Welcome"] * 2


def test_the_manual_s_curl_line_gets_a_result(address, chat):
    if not shutil.which("curl"):
        pytest.skip("needs `curl` on PATH")
    manual = (Path(__file__).parents[2] / "docs" / "demo.md").read_text()
    line = re.search(r"^curl .*?(?=\n```)", manual, re.S | re.M)[0].replace("http://127.0.0.1:7860", address)
    command = shlex.split(line.replace("\\\n", ""))
    result = json.loads(subprocess.check_output([*command, "--noproxy", "*"]))
    request = json.loads(command[-1])
    assert request["inputs"] | result == chat(request["inputs"], **request["parameters"])
    assert result.keys() == {"reply", "grounded", "facts", "spans"}


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (b"{'inputs'", "not JSON"),
        (SAMPLE, "an object with `inputs`"),
        ({"inputs": "Hello"}, "a sample is a mapping"),
        ({"inputs": {"history": [1]}}, "must be text"),
        ({"inputs": [SAMPLE] * 65}, "at most 64 samples"),
        ({"inputs": SAMPLE, "parameters": [1]}, "must be an object"),
        ({"inputs": SAMPLE, "parameters": {"custom_generate": "x"}}, "no parameter 'custom_generate'"),
        ({"inputs": SAMPLE, "parameters": {"num_beams": 10**6}}, "at most 100"),
        ({"inputs": SAMPLE, "parameters": {"do_sample": "no"}}, "true or false"),
        ({"inputs": SAMPLE, "parameters": {"num_beams": 2, "num_clusters": 3}}, "cannot exceed"),
        ({"inputs": SAMPLE, "parameters": {"dull_filter": "on"}}, "no rule 'on'"),
    ],
)
def test_a_bad_request_gets_its_reason(address, request_, message):
    status, answer = ask(address, request_)
    assert status == 400 and message in answer["error"]


def test_an_oversized_request_is_refused(address, monkeypatch):
    monkeypatch.setattr(server, "MOST_BYTES", 50)
    assert ask(address, {"inputs": SAMPLE})[0] == 413


def test_a_port_in_use_gets_one_line(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot listen on 127.0.0.1" in line


def test_eight_visitors_at_once_get_the_replies_they_would_get_alone(address, chat):
    def converse(sample, reply_to):
        history = list(sample["history"])
        for _ in range(3):
            history += [reply_to({"history": history, "document": sample["document"]})["reply"], history[0]]
        return history

    def served(sample):
        everyone.wait()
        return ask(address, {"inputs": sample})[1]

    samples, everyone = list(copy_task(8, 8)), threading.Barrier(8, timeout=120)
    alone = [converse(sample, chat) for sample in samples]
    assert len({history[1] for history in alone}) == 8
    with ThreadPoolExecutor(8) as visitors:
        assert list(visitors.map(converse, samples, [served] * 8)) == alone


def test_memory_stays_flat_over_a_thousand_turns(address):
    # Words repeat, since the tokenizer remembers them, up to a limit. No two measured turns are the same.
    rows = list(copy_task(9, 32))
    turns = [{"history": one["history"], "document": other["document"]} for one in rows for other in rows]

    def blocks_after(samples):
        for start in range(0, len(samples), 10):
            request = {"inputs": samples[start : start + 10], "parameters": {"max_new_tokens": 2}}
            assert ask(address, request)[0] == 200
        return live_blocks()

    before = blocks_after(rows)
    # Keeping anything at all for each turn would take a block or more.
    assert blocks_after(turns[:1000]) - before < 1000


def test_the_page_keeps_only_its_last_visitors_and_no_record_of_turns(address):
    def blocks_after(visitors):
        for visitor in visitors:
            request = {"data": [SAMPLE["document"], [], SAMPLE["history"][0]], "session_hash": f"v{visitor}"}
            status, answer = ask(address, request, path="/gradio_api/run/say")
            assert status == 200 and "McWhirr" in answer["data"][1]
        return live_blocks()

    before = blocks_after(range(12))
    # A visitor's page takes thousands of blocks.
    assert blocks_after(range(12, 24)) - before < 1000
    events = ask(address, None, "GET", "/config")[1]["dependencies"]
    assert [event["api_name"] for event in events if event["backend_fn"] and event["queue"]] == ["read"]


def test_candidates_are_grouped_and_those_passed_over_are_marked(chat):
    result, groups = search_by_cluster(Handler(chat), SAMPLE, beams=6, clusters=3)
    options = [option for group in groups for option in group]
    assert len(groups) == 3 and len(options) == len(result["candidates"])
    (chosen,) = (option for option in options if option.chosen)
    assert chosen.text.lower() == result["reply"].lower()
    assert [option.filtered for option in options] == [
        option.log_prob > chosen.log_prob for option in options
    ]
    assert any(option.filtered for option in options)
    assert len(search_by_cluster(Handler(chat), SAMPLE, beams=6, clusters=1)[1]) == 1


def test_words_copied_twice_are_marked_once():
    spans = [{"source": "document", "start": start, "end": end} for start, end in [(2, 5), (0, 3), (0, 1)]]
    page = markup.document_html("a<b cd", [*spans, {"source": "history", "start": 5, "end": 6}])
    marks = re.findall(r"<mark.*?>(.*?)</mark>", page)
    assert ("".join(marks), re.sub(r"<.*?>", "", page)) == ("a&lt;b c", "a&lt;b cd")


def test_two_visitors_chat_in_a_browser(visit, chat, tmp_path):
    first = visit()
    first.get_by_label("Paste a document").fill(SAMPLE["document"])
    say(first, SAMPLE["history"][0])
    result = chat(SAMPLE)
    assert texts(first, "#said .said") == [result["reply"]]
    assert texts(first, "#said mark.history") == copied(result, "history") != []
    assert texts(first, "#said mark.document") == copied(result, "document") != []
    expect(first.locator("#marked mark").first).to_be_visible()
    assert set(texts(first, "#marked mark")) == set(copied(result, "document"))
    assert texts(first, "#facts li") == result["facts"]
    assert result["grounded"] and texts(first, "#said .note") == []

    second, document = visit(), f"The key is in Tavirush. {MARKUP}"
    expect(second.get_by_label("Paste a document")).to_have_value(re.compile("Lighthouse"))
    (tmp_path / "noise.txt").write_bytes(bytes(range(256)))
    second.locator("input[type=file]").set_input_files(tmp_path / "noise.txt")
    expect(second.locator("#refusal .note")).to_have_text(re.compile(r"^noise\.txt"))
    (tmp_path / "notes.txt").write_text(document)
    second.locator("input[type=file]").set_input_files(tmp_path / "notes.txt")
    expect(second.get_by_label("Paste a document")).to_have_value(document)
    say(second, MARKUP)
    expect(second.locator("#marked .page")).to_have_text(document)
    assert texts(second, "#said .visitor") == [MARKUP]
    assert " ".join(texts(second, "#facts li")) == document
    assert second.locator("#said, #marked, #facts").locator("img, b").count() == 0
    assert second.evaluate("window.ran") is None
    assert "McWhirr" not in second.content() and "Zyxqor" not in second.content()

    say(first, "I am Bob and need the key")
    later = SAMPLE | {"history": [*SAMPLE["history"], result["reply"], "I am Bob and need the key"]}
    assert texts(first, "#said .said")[1] == chat(later)["reply"]
    first.get_by_role("tab", name="Compare searches").click()
    for column, clusters in (("#plain", 1), ("#clustered", 2)):
        expect(first.locator(f"{column} .cluster")).to_have_count(clusters)
        assert texts(first, f"{column} .said") == [chat(later, num_clusters=clusters)["reply"]]
        assert first.locator(f"{column} .chosen").count() == 1
    assert first.locator("#clustered .filtered").count() > 0
    assert "Tavirush" not in first.content()

    second.get_by_role("button", name="Start again").click()
    expect(second.locator("#said .turn")).to_have_count(0)
    second.get_by_role("tab", name="Document").click()
    second.get_by_label("Paste a document").fill("")
    say(second, "Hello, I am Bob.")
    assert texts(second, "#said .note") == ["This reply takes nothing from the document."]


def test_an_exported_space_serves_without_pgchat(checkpoint, chat, tmp_path):
    assert main(["export", str(tmp_path / "space"), "--space", "--model", str(checkpoint)]) == 0
    code, space = "import runpy; runpy.run_path('app.py')", tmp_path / "space"
    with stranger.start(code, space / "requirements.txt", tmp_path, space, GRADIO_SERVER_PORT="0") as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            assert SAMPLE | ask(address, {"inputs": SAMPLE})[1] == chat(SAMPLE)
            assert "Lighthouse" in json.dumps(ask(address, None, "GET", "/config")[1])
        finally:
            process.terminate()
