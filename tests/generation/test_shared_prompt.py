"""Reading a prompt once changes nothing but the work done."""

import pytest
import torch
from tiny_transformers import PAD, WORDS, assert_matches_stock, clustered, tiny
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close
from transformers import DynamicCache

from pgchat.generation.shared_prompt import SharedStates

GROUPED = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
GROUPED |= {"intermediate_size": 16, "initializer_range": 0.3}
MODELS = {
    "gpt2": {},
    "llama": GROUPED,
    "mistral": {"sliding_window": 12},  # which begins to slide during the search
    "bart": {},
    "t5": {
        "d_model": 16,
        "d_kv": 4,
        "d_ff": 16,
        "num_layers": 2,
        "num_heads": 2,
        "decoder_start_token_id": 2,
    },
}


def long_batch(model, lengths=(10, 3, 7)):
    ids = torch.randint(3, WORDS, (len(lengths), max(lengths)), generator=torch.Generator().manual_seed(0))
    ids = ids.where(torch.arange(max(lengths)) < torch.tensor(lengths)[:, None], PAD)
    ids = ids if model.config.is_encoder_decoder else ids.flip(1)
    return {"input_ids": ids, "attention_mask": (ids != PAD).long()}


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("kind", MODELS)
def test_one_cluster_is_the_stock_beam_search_on_long_prompts(kind, attention):
    model = tiny(kind, attention, **MODELS[kind])
    for lengths in [(10, 3, 7), (9,)]:
        assert_matches_stock(model, long_batch(model, lengths), min_new_tokens=4)


def test_a_window_may_slide_past_the_whole_prompt():
    model = tiny("mistral", "sdpa", sliding_window=9)
    assert_matches_stock(model, long_batch(model), min_new_tokens=12, max_new_tokens=12)


@pytest.mark.parametrize("kind", MODELS)
def test_a_prompt_is_read_once_and_never_copied(kind, monkeypatch):
    model, rows = tiny(kind, "sdpa", **MODELS[kind]), []
    model.get_output_embeddings().register_forward_hook(lambda _, inputs, logits: rows.append(len(logits)))
    monkeypatch.setattr(SharedStates, "whole", None)
    shared = []
    monkeypatch.setattr(SharedStates, "__init__", lambda _, prompt, own: shared.append(len(prompt)))
    clustered(model, long_batch(model), min_new_tokens=6, return_dict_in_generate=False)
    assert rows == [3] + [3 * 6] * 5 and set(shared) == {3}


def test_the_caller_gets_an_ordinary_cache():
    model = tiny("gpt2", "sdpa")
    inputs, own = long_batch(model), DynamicCache()
    returned = clustered(model, inputs).cache
    clustered(model, inputs, cache=own, return_dict_in_generate=False)
    for ours, unshared in zip(returned.layers, own.layers, strict=True):
        assert type(ours.keys) is type(unshared.keys) is torch.Tensor
        assert_close(ours.values[:, :, 7:], unshared.values[:, :, 7:])  # after the padding


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("new_tokens", [0, 3])
@pytest.mark.parametrize("mask", [None, "bool", "bias"])
def test_attention_in_two_parts_equals_attention_to_the_whole(dtype, new_tokens, mask):
    torch.manual_seed(0)
    parts = [(torch.randn(2, 2, 5, 8).to(dtype), torch.randn(6, 2, new_tokens, 8).to(dtype)) for _ in "kv"]
    whole = [torch.cat([shared.repeat_interleave(3, 0), own], 2) for shared, own in parts]
    query, length = torch.randn(6, 4, 2, 8).to(dtype), 5 + new_tokens
    masks = {"bool": torch.randn(6, 1, 2, length) > -1, "bias": torch.randn(1, 4, 1, length).to(dtype)}
    states = [SharedStates(*part) for part in parts]
    found, expected = (
        scaled_dot_product_attention(query, *tensors, masks.get(mask), enable_gqa=True)
        for tensors in (states, whole)
    )
    assert_close(found, expected, **{"atol": 0.02, "rtol": 0} if dtype == torch.bfloat16 else {})
    assert torch.equal(states[0].transpose(2, 3) * 2, whole[0].transpose(2, 3) * 2)
