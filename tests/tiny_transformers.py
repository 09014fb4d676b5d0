"""Tiny random transformers models, and `cluster_beam_search` on them."""

import torch
import transformers
from torch.testing import assert_close
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from pgchat import cluster_beam_search

PAD, END, WORDS = 0, 1, 14
SPECIAL = {"vocab_size": WORDS, "pad_token_id": PAD, "eos_token_id": END, "bos_token_id": 2}
LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
DECODER = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_start_token_id": 2, "init_std": 0.4}
CONFIGS = {
    "gpt2": {**LAYERS, "initializer_range": 0.4},
    "mistral": {**LAYERS, "num_key_value_heads": 1, "sliding_window": 3, "initializer_range": 0.3},
    "mamba": {"hidden_size": 16, "num_hidden_layers": 1, "initializer_range": 0.4},
    "bart": {**LAYERS, **DECODER, "forced_eos_token_id": None},
}
FULL = {"return_dict_in_generate": True, "output_scores": True}


def tiny(kind, attention="eager", **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **CONFIGS.get(kind, {}) | SPECIAL | changes)
    auto = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    return auto.from_config(config, attn_implementation=attention).eval()


def padded_batch(model):
    ids = torch.tensor([[PAD, PAD, 5, 6], [7, 8, 9, 4], [PAD, 3, 3, 11]])
    ids = ids.flip(1) if model.config.is_encoder_decoder else ids
    return {"input_ids": ids, "attention_mask": (ids != PAD).long()}


def clustered(model, inputs, **settings):
    settings = {"num_beams": 6, "max_new_tokens": 6, **FULL} | settings
    return model.generate(**inputs, custom_generate=cluster_beam_search, **settings)


def written(output):
    """Each row's new tokens, without padding."""
    steps = output.beam_indices.shape[1]
    rows = zip(output.sequences[:, -steps:], output.beam_indices, strict=True)
    return [tokens[beams >= 0].tolist() for tokens, beams in rows]


def assert_matches_stock(model, inputs, **settings):
    settings = {"num_beams": 4, "num_return_sequences": 3, "max_new_tokens": 6, **FULL} | settings
    stock, ours = model.generate(**inputs, **settings), clustered(model, inputs, num_clusters=1, **settings)
    assert isinstance(ours, type(stock)) and written(ours) == written(stock)
    assert_close(ours.sequences_scores, stock.sequences_scores)
    return ours, stock
