"""Decoding settings: the paper's, and how one call's settings combine with the stored ones."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from transformers import GenerationConfig

from .candidates import POOLS

PAPER_SETTINGS: dict[str, Any] = {
    "num_beams": 50,
    "num_clusters": 10,
    "candidate_pool": "per_beam",
    "no_repeat_ngram_size": 2,
    "length_penalty": 0.0,
    "early_stopping": True,
    "min_new_tokens": 8,
    "max_new_tokens": 20,
}
_SEARCH_ONLY = ("candidate_features", "pruning_rule")
# The first of each is the default.
_CHOICES = {"candidate_pool": POOLS, "projection": ("auto", "float32", "int8")}
_NAMES = {*PAPER_SETTINGS, *_CHOICES, *vars(GenerationConfig()), *_SEARCH_ONLY, "beam_margin"}
_LEAST = {
    "num_beams": 1,
    "num_clusters": 1,
    "num_return_sequences": 1,
    "max_new_tokens": 1,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
    "top_k": 0,
}
_RANGES = {"length_penalty": (-math.inf, math.inf), "temperature": (0, math.inf), "top_p": (0, 1)}
_SAMPLING_ONLY = ("temperature", "top_k", "top_p")
_UNSUPPORTED = ("guidance_scale", "output_attentions", "output_hidden_states", "stop_strings")


def is_setting(name: str) -> bool:
    return name in _NAMES and not name.startswith("_")


def _settings_of(config: GenerationConfig) -> dict[str, Any]:
    return {name: value for name, value in vars(config).items() if not name.startswith("_")}


def stored_config(settings: Mapping[str, Any]) -> GenerationConfig:
    """What a checkpoint keeps: `settings` over the paper's, returning the whole n-best with its scores."""
    for name in settings:
        if not is_setting(name):
            raise ValueError(f"{name!r} is not a decoding setting")
    defaults = {**PAPER_SETTINGS, "return_dict_in_generate": True}
    values = _resolve(defaults, settings)
    values.setdefault("num_return_sequences", values["num_beams"])
    if values["num_beams"] == 1:
        # transformers refuses to save these without beams.
        del values["length_penalty"], values["early_stopping"]
    config = GenerationConfig(**values)
    try:
        config.validate(strict=True)  # as saving will
    except ValueError as error:
        raise ValueError(" ".join(str(error).split())) from error
    return config


def combine(
    stored: GenerationConfig, generation_config: GenerationConfig | None = None, **kwargs: Any
) -> dict[str, Any]:
    """The settings of one call: its keywords over its `generation_config` over the model's own."""
    values = _settings_of(stored)
    if generation_config is not None:
        values = _resolve(values, _settings_of(generation_config))
    return _resolve(values, {name: value for name, value in kwargs.items() if is_setting(name)})


def _resolve(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
    """`asked` over `stored`. Stored settings yield; only a conflict within `asked` is an error."""
    values = {name: value for layer in (stored, asked) for name, value in layer.items() if value is not None}
    asked = {name: value for name, value in asked.items() if value is not None}
    values = {name: choices[0] for name, choices in _CHOICES.items()} | values
    _check_each(values)

    def yield_to(name: str, value: int) -> None:
        if name not in asked:
            values[name] = value

    stored_beams, sampling = stored.get("num_beams") or 1, values.get("do_sample")
    if asked.get("do_sample") and not stored.get("do_sample"):
        yield_to("num_beams", 1)
        yield_to("num_return_sequences", 1)
    beams = values.setdefault("num_beams", 1)
    yield_to("num_clusters", 1 if sampling else min(values.get("num_clusters", 1), beams))
    if not sampling and "num_return_sequences" in values:
        whole_n_best = values["num_return_sequences"] == stored_beams
        yield_to(
            "num_return_sequences", beams if whole_n_best else min(values["num_return_sequences"], beams)
        )
    # A margin leaves few replies, and a call that sizes the search itself wants them all.
    if "beam_margin" in values and asked.keys() & {"num_beams", "num_clusters", "num_return_sequences"}:
        yield_to("beam_margin", 0)
    _resolve_lengths(values, asked)

    clusters, returned = values["num_clusters"], values.get("num_return_sequences", 1)
    if sampling and clusters > 1:
        raise ValueError(f"num_clusters={clusters} needs beam search, but do_sample is on")
    if clusters > beams:
        raise ValueError(f"num_clusters ({clusters}) cannot exceed num_beams ({beams})")
    if returned > beams and not (sampling and beams == 1):
        raise ValueError(f"num_return_sequences ({returned}) cannot exceed num_beams ({beams})")
    if not sampling and (unused := [name for name in _SAMPLING_ONLY if name in asked]):
        raise ValueError(f"{unused[0]} applies only to sampling, but do_sample is off")
    if (sampling or beams == 1) and (unused := [name for name in _SEARCH_ONLY if name in asked]):
        raise ValueError(f"{unused[0]} applies only to beam search")
    return values


def _check_each(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if name in _LEAST and (not isinstance(value, Integral) or int(value) < _LEAST[name]):
            raise ValueError(f"{name} must be a whole number of at least {_LEAST[name]}, not {value!r}")
        if name in _RANGES and not (
            isinstance(value, Real) and _RANGES[name][0] < float(value) <= _RANGES[name][1]
        ):
            raise ValueError(
                f"{name} must be a number in ({_RANGES[name][0]}, {_RANGES[name][1]}], not {value!r}"
            )
        if name == "beam_margin" and not (isinstance(value, Real) and float(value) >= 0):
            raise ValueError(f"beam_margin must be a number of at least 0, not {value!r}")
        if name in _CHOICES and value not in _CHOICES[name]:
            raise ValueError(f"{name} must be {' or '.join(_CHOICES[name])}, not {value!r}")
        if name in _UNSUPPORTED and value:
            raise ValueError(f"this model's generate does not support {name}")


def _resolve_lengths(values: dict[str, Any], asked: Mapping[str, Any]) -> None:
    """transformers lets a stored `max_new_tokens` beat an asked `max_length`; here the asked one wins."""
    for bound in ("min", "max"):
        if f"{bound}_length" in asked and f"{bound}_new_tokens" not in asked:
            values.pop(f"{bound}_new_tokens", None)
    shortest, longest = values.get("min_new_tokens", 0), values.get("max_new_tokens")
    if longest is None or shortest <= longest:
        return
    if "min_new_tokens" not in asked:
        values["min_new_tokens"] = longest
    elif "max_new_tokens" not in asked:
        values["max_new_tokens"] = shortest
    else:
        raise ValueError(f"min_new_tokens ({shortest}) cannot exceed max_new_tokens ({longest})")
