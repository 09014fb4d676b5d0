"""Any transformers model as the search sees it: a step function that keeps the model's cache."""

import copy
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from transformers import EncoderDecoderCache, GenerationConfig, PreTrainedModel
from transformers.generation.utils import ALL_CACHE_NAMES

from .shared_prompt import is_shareable_cache, reorder, share, unshare

_LAYER_OUTPUTS = {
    "output_attentions": ("attentions", "decoder_attentions", "cross_attentions"),
    "output_hidden_states": ("hidden_states", "decoder_hidden_states"),
}
_ROW_INPUTS = ("attention_mask", "decoder_attention_mask", "inputs_embeds", "position_ids", "token_type_ids")


def _decoder_embeddings(model: PreTrainedModel) -> torch.nn.Module:
    """An encoder-decoder model may read one vocabulary and write another."""
    decoder = model.get_decoder() if model.config.is_encoder_decoder else model
    # FSMT's decoder is a plain module, without transformers' methods.
    return (
        decoder.get_input_embeddings() if hasattr(decoder, "get_input_embeddings") else decoder.embed_tokens
    )


class ModelStepper:
    """A `StepFunction` that drives a model and its cache through the hooks that `generate` itself uses."""

    def __init__(self, model: PreTrainedModel, config: GenerationConfig, inputs: dict[str, Any]) -> None:
        self.model, self.config, self.inputs = model, config, inputs
        self.embeddings = _decoder_embeddings(model)
        self.layer_outputs: dict[str, tuple[Any, ...]] = defaultdict(tuple)
        self.wanted = [
            name for flag, names in _LAYER_OUTPUTS.items() if getattr(config, flag) for name in names
        ]
        self.reads_once = self._can_read_once()

    def __call__(self, sequences: Tensor, rows: Tensor | None, counts: list[int]) -> Tensor:
        model = self.model
        if rows is None and self.reads_once:
            outputs = self._read_once(sequences)
        elif rows is None:
            outputs = model._prefill(sequences, self.config, self.inputs)
        else:
            self._reorder_cache(rows)
            new_tokens = 1 if self.config.use_cache else None
            inputs = model.prepare_inputs_for_generation(
                sequences, next_sequence_length=new_tokens, **self.inputs
            )
            outputs = model(**inputs, return_dict=True)
        self.inputs = model._update_model_kwargs_for_generation(
            outputs, self.inputs, is_encoder_decoder=model.config.is_encoder_decoder
        )
        for name in self.wanted:
            if outputs.get(name):
                self.layer_outputs[name] += (outputs[name],)
        return outputs.logits[:, -1].to(sequences.device, torch.float32)

    def _can_read_once(self) -> bool:
        """Only inputs known to have a row for each beam can be cut down to a row for each prompt."""
        given = {name for name, value in self.inputs.items() if not isinstance(value, int | None)}
        positions = self.inputs.get("position_ids")
        return (
            given <= {*_ROW_INPUTS, "encoder_outputs", "cache"}
            and (positions is None or positions.ndim == 2)
            and is_shareable_cache(self.inputs.get("cache"))
            and not hasattr(self.model, "_reorder_cache")
            # RecurrentGemma keeps its state in its own layers, where it cannot be repeated.
            and self.model.config.model_type != "recurrent_gemma"
            and not self.wanted
        )

    def _read_once(self, sequences: Tensor) -> Any:
        """Equals `_prefill` in its logits and cache, from one row for each prompt."""
        beams = self.config.num_beams
        inputs = self.inputs | {
            name: self.inputs[name][::beams] for name in _ROW_INPUTS if self.inputs.get(name) is not None
        }
        if (encoded := inputs.get("encoder_outputs")) is not None:
            inputs["encoder_outputs"] = encoded = copy.copy(encoded)
            for name, value in list(encoded.items()):
                encoded[name] = value[::beams] if isinstance(value, Tensor) else value
        outputs = self.model._prefill(sequences[::beams], self.config, inputs)
        outputs["logits"] = outputs.logits[:, -1:].repeat_interleave(beams, 0)
        share(outputs.get("cache", inputs["cache"]), len(sequences) // beams, beams)
        return outputs

    def _reorder_cache(self, rows: Tensor) -> None:
        """Only self-attention differs between a prompt's beams, so nothing else needs reordering."""
        name = next((name for name in ALL_CACHE_NAMES if name in self.inputs), "")
        if (cache := self.inputs.get(name)) is None:
            return
        if self.reads_once:
            reorder(cache, rows)
        elif hasattr(self.model, "_reorder_cache"):
            self.inputs[name] = self.model._reorder_cache(cache, rows)
        elif isinstance(cache, EncoderDecoderCache):
            cache.self_attention_cache.reorder_cache(rows)
        else:
            cache.reorder_cache(rows)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.embeddings(tokens.to(self.model.device)).to(tokens.device)

    def outputs(self) -> dict[str, Any]:
        """The cache, and the attentions and hidden states that were asked for."""
        if self.reads_once:
            unshare(self.inputs["cache"])
        encoded = self.inputs.get("encoder_outputs") or {}
        of_encoder = {f"encoder_{name}": encoded[name] for name in self.wanted if name in encoded}
        return {"cache": self.inputs.get("cache"), **self.layer_outputs, **of_encoder}
