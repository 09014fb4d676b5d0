import json
import math
import random

import pytest
import torch
from random_documents import check_quote, has_plain_sentence, random_document
from tiny_reader import STOCK_REPLIES, WORDS, tiny_reader_chat
from torch.testing import assert_close

from pgchat.generation.quoting import QuotingRule, within_length
from pgchat.processing_pgchat import DECLINING_REPLY

END = 3
REPLIES = torch.tensor([[[4, END, 0], [4, 5, END], [6, END, 0]], [[7, END, 0], [0, 0, 0], [0, 0, 0]]])
SAMPLING = {"do_sample": True}
SETTINGS = [
    {},
    {"num_beams": 1},
    {"num_beams": 2, "num_clusters": 1, "early_stopping": True},
    {"num_beams": 12, "num_clusters": 12, "candidate_pool": "per_beam", "length_penalty": 2.0},
    {"beam_margin": 0.5},
    SAMPLING | {"temperature": 50.0},
    SAMPLING | {"top_k": 1, "top_p": 0.1, "temperature": 0.01, "num_return_sequences": 3},
    SAMPLING | {"num_beams": 3},
    {"min_new_tokens": 40},
    {"max_new_tokens": 6},
    {"num_beams": 1, "min_new_tokens": 6, "max_new_tokens": 6},
    {"repetition_penalty": 9.0, "no_repeat_ngram_size": 1},
    {"bad_words_ids": [[token] for token in range(4, 18)]},
    {"num_beams": 1, "suppress_tokens": list(range(200))},
    {"forced_eos_token_id": END, "max_new_tokens": 6, "renormalize_logits": True},
]


class Recorder:
    def __init__(self):
        self.tokens = []

    def put(self, tokens):
        self.tokens += tokens.flatten().tolist()

    def end(self):
        pass


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([[2], [2]], [{4, 6}, {7}]),
        ([[2, 4], [2, 6], [2, 7], [2, 4]], [{END, 5}, {END}, {END}, {END}]),
        ([[2, 4, 5], [2, 7, END]], [{END}, {END}]),
        ([[2, 4, 5, END], [2, 7, END, 0]], [{END}, {END}]),
    ],
)
def test_the_rule_allows_only_what_continues_a_reply(written, expected):
    scores = QuotingRule(REPLIES, END)(torch.tensor(written), torch.zeros(len(written), 8))
    assert [set(row.isfinite().nonzero()[:, 0].tolist()) for row in scores] == expected


def test_the_rule_renormalises_and_outranks_a_ban():
    probabilities = torch.tensor([[0.2, 0.2, 0.1, 0.1, 0.1, 0, 0.3, 0], [0.5, 0.5, 0, 0, 0, 0, 0, 0]])
    scores = QuotingRule(REPLIES, END)(torch.tensor([[2], [2]]), probabilities.log())
    assert_close(scores.exp(), torch.tensor([[0, 0, 0, 0, 0.25, 0, 0.75, 0], [0, 0, 0, 0, 0, 0, 0, 1]]))


def test_a_reply_that_the_limit_would_cut_is_not_allowed():
    assert within_length(REPLIES, 2)[0].tolist() == [[4, END, 0], [0, 0, 0], [6, END, 0]]
    assert torch.equal(within_length(REPLIES, 3), REPLIES)


def random_sample(rng):
    turns = [
        " ".join(rng.choices(WORDS, k=rng.choice([0, 4, 4, 90]))) for _ in range(rng.choice([0, 1, 1, 3]))
    ]
    parts = [random_document(rng) for _ in range(rng.choice([1, 1, 2]))]
    forms = [parts, {f"page-{index}.md": part for index, part in enumerate(parts)}, parts[0]]
    return {"history": turns, "document": rng.choice(forms[: 4 - len(parts)]), "parts": parts}


def check_result(result):
    json.dumps(result | {"candidates": []}, allow_nan=False)
    assert result["reply"] == "".join(span["text"] for span in result["spans"])
    if not result["grounded"]:
        assert result["reply"] in (DECLINING_REPLY, *STOCK_REPLIES)
        assert (result["sources"], result["answer"]) == ([], None)
        return
    assert 0 <= result["confidence"] <= 1
    assert (result["answer"] or "") in " ".join(result["reply"].split())
    for quote in (result, *result["candidates"]):
        check_quote(quote["spans"], result["parts"])
        for span in (span for span in quote["spans"] if span["source"] == "document"):
            assert any(one["start"] <= span["start"] < span["end"] <= one["end"] for one in quote["sources"])


@pytest.mark.parametrize(
    ("scale", "dtype"),
    [
        (1, torch.float32),
        (0, torch.float32),
        (30, torch.float32),
        (1e6, torch.float32),
        (math.nan, torch.float32),
        (3, torch.bfloat16),
        (3, torch.float16),
        (300, torch.float16),
    ],
)
def test_no_weights_and_no_settings_can_misquote(tmp_path, scale, dtype):
    rng = random.Random(f"{scale} {dtype}")
    chat = tiny_reader_chat(tmp_path, seed=rng.randrange(1000), scale=scale)
    chat.model.to(dtype)
    for settings in SETTINGS:
        for result in chat([random_sample(rng) for _ in range(3)], with_candidates=True, **settings):
            check_result(result)
            assert result["grounded"] or not any(map(has_plain_sentence, result["parts"])), settings


def test_small_talk_gets_a_stock_reply_and_is_not_grounded(tmp_path):
    chat, rng = tiny_reader_chat(tmp_path, small_talk=True, min_confidence=0.99), random.Random(0)
    for settings in SETTINGS:
        result = chat(random_sample(rng), **settings)
        assert result["reply"] in STOCK_REPLIES, settings
        assert (result["grounded"], result["confidence"], result["sources"]) == (False, None, [])


def test_a_limit_that_no_quote_fits_declines_and_cuts_nothing(tmp_path):
    chat, sample = tiny_reader_chat(tmp_path), {"history": "what?", "document": "Bring:\n\n- a hat"}
    for beams in (1, 4):
        replies = [chat(sample, num_beams=beams, max_new_tokens=limit)["reply"] for limit in (1, 2, 3)]
        assert replies == [DECLINING_REPLY, DECLINING_REPLY, "Bring:\n- a hat"]


def test_a_streamer_gets_the_units_of_the_reply(tmp_path):
    chat, streamer = tiny_reader_chat(tmp_path), Recorder()
    inputs = chat.processor("where is the key?", "The key is in the hall. It is red. It is old.")
    outputs = chat.model.generate(**inputs, num_beams=1, streamer=streamer)
    (result,) = chat.processor.decode_replies(outputs, inputs)
    streamed = chat.processor.tokenizer_for(inputs).decode(streamer.tokens, skip_special_tokens=True)
    assert result["grounded"] and streamed == result["reply"]
