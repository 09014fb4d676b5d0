"""What a sample may be and what its result holds, with a reader and without."""

import json
import random

import pytest
import torch
from random_documents import random_document
from tiny_reader import tiny_reader_chat

from pgchat import PGChatConfig, PGChatModel
from pgchat.pipeline_pgchat import GroundedChatPipeline
from pgchat.processing_pgchat import DECLINING_REPLY, PGChatProcessor
from pgchat.text.turns import message_text
from pgchat.tokenization_pgchat import PGChatTokenizer

PAGES = {"empty.md": "", "keys.md": "# House\n\f## Keys\n\nThe key is in the hall."}
SAMPLE = {"history": ["where is the key?"], "document": PAGES}


def copying(chat, mode):
    """Makes the decoder copy from the history (1) or the facts (2) wherever it can."""
    with torch.no_grad():
        chat.model.mode.bias.copy_(30 * torch.eye(3)[mode])
    return chat


@pytest.fixture
def plain():
    torch.manual_seed(0)
    tokenizer = PGChatTokenizer(words=["the", "is", "."])
    sizes = {"embedding_size": 6, "hidden_size": 5, "attention_size": 7}
    model = PGChatModel(PGChatConfig(vocab_size=tokenizer.generated_size, **sizes)).eval()
    model.store_decoding_settings(
        {"num_beams": 4, "num_clusters": 2, "min_new_tokens": 6, "max_new_tokens": 6}
    )
    return GroundedChatPipeline(model, processor=PGChatProcessor(tokenizer), device="cpu")


@pytest.fixture
def reader(tmp_path):
    return tiny_reader_chat(tmp_path)


@pytest.fixture(params=["plain", "reader"])
def chat(request):
    return request.getfixturevalue(request.param)


def test_a_quote_names_its_file_section_and_page(reader):
    result = reader(SAMPLE)
    place = {"start": 18, "end": 41}
    assert result["spans"] == [{"text": "The key is in the hall.", "source": "document", "index": 1} | place]
    assert result["sources"] == [{"name": "keys.md", "section": ["House", "Keys"], "page": 2} | place]


def test_only_a_mapping_has_names_and_a_lone_string_has_no_index(chat):
    text = "The key is in the hall."
    for document, name, index in (({"a": "", 7: text}, "7", 1), (["", text], None, 1), (text, None, None)):
        result = copying(chat, 2)(SAMPLE | {"document": document})
        assert {span.get("index") for span in result["spans"] if span["source"] == "document"} == {index}
        assert {(one["name"], one["page"], *one["section"]) for one in result["sources"]} == {(name, None)}


def test_without_a_reader_there_are_sources_but_no_confidence_or_answer(plain):
    rng, grounded = random.Random(0), 0
    for _ in range(40):
        parts = {"a.md": random_document(rng), "b.md": "# Fees\n\n| a |\n| --- |\n| b |"}
        result = copying(plain, 2)({"history": "the key?", "document": parts})
        assert (result["confidence"], result["answer"]) == (None, None)
        assert bool(result["sources"]) == result["grounded"]
        for span in result["spans"] * result["grounded"]:
            assert span["source"] != "document" or any(
                one["name"] == list(parts)[span["index"]] and one["start"] <= span["start"] < one["end"]
                for one in result["sources"]
            )
        grounded += result["grounded"]
    assert grounded > 10


def test_a_reply_declines_exactly_under_min_confidence(reader):
    confidence = reader(SAMPLE)["confidence"]
    assert reader(SAMPLE, min_confidence=confidence)["grounded"]
    result = reader(SAMPLE, min_confidence=confidence + 1e-6, with_candidates=True)
    assert (result["reply"], result["grounded"], result["confidence"]) == (DECLINING_REPLY, False, confidence)
    assert (result["answer"], result["sources"]) == (None, [])
    assert [candidate["chosen"] for candidate in result["candidates"]] == [False]
    reader.processor.min_confidence = 1
    assert [reader(SAMPLE, **asked)["grounded"] for asked in ({}, {"min_confidence": 0})] == [False, True]


def test_scores_that_overflow_give_no_confidence(reader):
    reader.model.reader.relevance.bias.data.fill_(torch.nan)
    result = reader(SAMPLE, min_confidence=0.01)
    assert not result["grounded"] and result["confidence"] < 0.01


@pytest.mark.parametrize("quoting", [True, False])
def test_a_sample_replies_alike_alone_and_in_a_batch(tmp_path, quoting):
    chat, rng = tiny_reader_chat(tmp_path, scale=2.0, small_talk=None, quoting=quoting), random.Random(0)
    copying(chat, 2).model.double()
    histories = [[], ["what?"], ["who is it?", "It is red.", "and where is the old key?"]]
    samples = [
        {"history": rng.choice(histories), "document": random_document(rng), "response": "The key is red."}
        for _ in range(16)
    ]
    settings = {"max_new_tokens": 8, "score_response": True}
    together = chat(samples, batch_size=16, **settings)
    assert sum(result["grounded"] for result in together) > 2
    for sample, result in zip(samples, together, strict=True):
        alone = chat(sample, **settings)
        json.dumps(alone, allow_nan=False)
        for name in ("confidence", "response_log_prob"):
            assert alone.pop(name) == pytest.approx(result.pop(name))
        assert alone == result


def user(content):
    return {"role": "user", "content": content}


@pytest.mark.parametrize(
    ("messages", "turns"),
    [
        ([user("hello"), user("the key?")], ["hello\nthe key?"]),
        ([user("the key?"), {"role": "developer", "content": "be brief"}], ["the key?"]),
        ([{"role": "System", "content": "be brief"}, user("the key?")], ["the key?"]),
        ([user([{"type": "text", "text": "the key?"}, {"type": "image_url"}])], ["the key?"]),
        ([user("hello"), {"role": "assistant", "content": None}, user("the key?")], ["hello\nthe key?"]),
        (
            [user("a"), user("b"), {"role": "assistant", "content": "c"}, user("d"), user("e")],
            ["a\nb", "c", "d\ne"],
        ),
    ],
)
def test_roles_decide_what_a_turn_is(chat, messages, turns):
    given, expected = (chat.processor(history, PAGES) for history in (messages, turns))
    torch.testing.assert_close(dict(given), dict(expected), rtol=0, atol=0)


def test_history_spans_refer_to_the_message_as_it_was_given(chat):
    history = [
        {"role": "system", "content": "be brief"},
        user("  red door"),
        user([{"type": "text", "text": "blue"}, {"type": "text", "text": "lamp"}]),
    ]
    settings = {"do_sample": True, "min_new_tokens": 8, "max_new_tokens": 8, "quoting": False}
    torch.manual_seed(0)
    results = copying(chat, 1)([{"history": history, "document": ""}] * 4, **settings)
    spans = [span for result in results for span in result["spans"] if span["source"] == "history"]
    assert {span["turn"] for span in spans} == {1, 2}
    for span in spans:
        copied = message_text(history[span["turn"]])[span["start"] : span["end"]]
        assert copied.split() == span["text"].lower().split()


def test_a_live_iterator_is_answered_before_it_is_read_further(chat):
    read = []
    results = chat(read.append(number) or SAMPLE | {"id": number} for number in range(99))
    assert [(next(results)["id"], len(read)) for _ in range(2)] == [(0, 1), (1, 2)]


@pytest.mark.parametrize("value", [-0.1, 1.5, float("nan"), "0.5", True])
def test_a_threshold_outside_0_to_1_is_refused(reader, value):
    with pytest.raises(ValueError, match="min_confidence must be a number from 0 to 1"):
        reader(SAMPLE, min_confidence=value)


def test_settings_that_the_model_lacks_are_refused(plain, tmp_path):
    for name, value in (("quoting", True), ("min_confidence", 0.5)):
        with pytest.raises(ValueError, match=f"{name} needs a model with a reader"):
            plain(SAMPLE, **{name: value})
    plain.processor.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="one of paper, latest_turn, hybrid, not 'latest-turn'"):
        PGChatProcessor.from_pretrained(tmp_path, retrieval="latest-turn")
    plain.processor.retrieval = "latest-turn"
    with pytest.raises(ValueError, match="not 'latest-turn'"):
        plain(SAMPLE)
