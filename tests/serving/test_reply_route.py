import gc
import json
import sys
from pathlib import Path

import pytest
from desks import PAGES, QUESTION, serving
from fastapi.openapi.models import OpenAPI

from pgchat import load_pipeline
from pgchat.generation.schema import ReplySettings
from pgchat.serving import admission
from pgchat.serving.api_schema import Result

SAMPLE = QUESTION | {"document": "The hat is in the hall. The cup is in the kitchen.", "id": 7}
WITHOUT_A_READER = Path(__file__).parents[1] / "released" / "format_1" / "matching"
BAD_REQUESTS = [
    (b"{'inputs'", "not JSON"),
    ([SAMPLE], "an object with `inputs`"),
    ({"inputs": QUESTION, "document": "The key is here."}, "has 'document'"),
    ({"inputs": SAMPLE, "parameter": {}}, "has 'parameter'"),
    ({"inputs": QUESTION | {"documnet": "The key is here."}}, "'documnet' must be named"),
    ({"inputs": QUESTION | {"document": 0}}, "`document` must be text"),
    ({"inputs": "Hello"}, "a sample is a mapping"),
    ({"inputs": {"history": [1]}}, "must be text"),
    ({"inputs": [SAMPLE] * 65}, "at most 64 samples"),
    ({"inputs": SAMPLE, "parameters": [1]}, "must be a mapping"),
    ({"inputs": SAMPLE, "parameters": {"custom_generate": "x"}}, "no setting 'custom_generate'"),
    ({"inputs": SAMPLE, "parameters": {"num_beams": 10**6}}, "at most 100"),
    ({"inputs": SAMPLE, "parameters": {"length_penalty": -11}}, "at most 10"),
    ({"inputs": SAMPLE, "parameters": {"do_sample": "no"}}, "true or false"),
    ({"inputs": SAMPLE, "parameters": {"min_confidence": 2}}, "min_confidence must be at most 1"),
    ({"inputs": SAMPLE, "parameters": {"num_beams": 2, "num_clusters": 3}}, "cannot exceed"),
]


def test_requests_get_the_pipeline_s_results_without_what_they_sent(client, chat):
    result = client.reply(SAMPLE)
    assert SAMPLE | result == chat(SAMPLE)
    assert result.keys() == {"id", *Result.model_fields}
    settings = {"num_beams": 3, "with_candidates": True, "min_confidence": 1}
    expected = json.loads(json.dumps(chat(SAMPLE, **settings)))
    assert [SAMPLE | result for result in client.reply([SAMPLE] * 2, **settings)] == [expected] * 2


def test_a_sample_with_no_document_gets_the_server_s(client, chat):
    expected = chat(QUESTION | {"document": PAGES})
    assert expected["sources"][0]["name"] in PAGES
    for none in ({}, {"document": None}, {"document": ""}, {"document": []}):
        assert expected | client.reply(QUESTION | none) == expected


def test_a_model_without_a_reader_is_served_too(folder, cache):
    chat, long = load_pipeline(WITHOUT_A_READER), SAMPLE | {"document": "The key is in the hall. " * 5000}
    with serving(chat, folder) as client:
        assert client.reply()["facts"] == chat(QUESTION | {"document": PAGES})["facts"] != []
        assert long | client.reply(long, num_beams=4) == chat(long, num_beams=4)
        assert client.ask("/page/ask", QUESTION)[1]["reply"] == client.reply()["reply"]
    assert len(list(cache.iterdir())) == len(PAGES)  # their texts, and no vectors


def test_a_bad_request_gets_its_reason(client):
    for request, reason in BAD_REQUESTS:
        status, answer = client.ask("/reply", request)
        assert status == 400 and reason in answer["error"], (request, answer)


def test_an_oversized_request_is_refused_with_or_without_a_length(client, monkeypatch):
    monkeypatch.setattr(admission, "MAX_BYTES", 50)
    assert client.ask("/reply", {"inputs": SAMPLE})[0] == 413
    chunked = b"40\r\n" + b" " * 64 + b"\r\n0\r\n\r\n"
    assert client.ask("/reply", chunked, {"Transfer-Encoding": "chunked"})[0] == 413


def test_the_schema_is_valid_and_lists_every_setting(client):
    _, schema = client.ask("/openapi.json")
    OpenAPI.model_validate(schema)
    assert {"/reply", "/health", "/v1/models", "/v1/chat/completions"} <= schema["paths"].keys()
    models = schema["components"]["schemas"]
    assert models["Parameters"]["properties"].keys() == {*ReplySettings.model_fields, "with_candidates"}
    references = json.dumps(schema).split('"#/components/schemas/')[1:]
    assert {reference.partition('"')[0] for reference in references} == models.keys()


def test_a_failure_is_logged_without_anyone_s_text(client, chat, monkeypatch, caplog):
    def fail(history, *_, **__):
        raise KeyError(history[0])

    monkeypatch.setattr(chat.processor, "encode", fail)
    status, answer = client.ask("/reply", {"inputs": QUESTION})
    assert status == 500 and "KeyError" in caplog.text
    assert "the key" not in caplog.text + answer["error"]


@pytest.mark.parametrize("path", ["/reply", "/page/ask"])
def test_nothing_is_kept_of_a_turn(client, path):
    def blocks_after(turns):
        for turn in turns:
            # Words repeat, since the tokenizer remembers them, up to a limit. No two turns are the same.
            words = " ".join(["red", "old"][int(bit)] for bit in f"{turn:08b}")
            sample = {"history": [f"Where is the {words} key?"]}
            request = {"inputs": sample | {"document": words}} if path == "/reply" else sample
            assert client.ask(path, request)[0] == 200
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(range(150))
    # A request or its result takes dozens of blocks.
    assert blocks_after(range(150, 250)) - before < 500
