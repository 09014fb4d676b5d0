"""Decoding settings: the paper's, and how one call's settings combine with the stored ones."""

from collections.abc import Mapping
from typing import Any

from transformers import GenerationConfig

from .candidates import POOLS

PAPER_SETTINGS: dict[str, Any] = {
    "num_beams": 50,
    "num_clusters": 10,
    "candidate_pool": "per_beam",
    "no_repeat_ngram_size": 2,
    "length_penalty": 0.0,
    "min_new_tokens": 8,
    "max_new_tokens": 20,
}
_SEARCH_ONLY = ("candidate_features", "pruning_rule")
# The first of each is the default.
_CHOICES = {"candidate_pool": POOLS, "projection": ("auto", "float32", "int8")}
_NAMES = {*PAPER_SETTINGS, *_CHOICES, *vars(GenerationConfig()), *_SEARCH_ONLY}
_LEAST = {
    "num_beams": 1,
    "num_clusters": 1,
    "num_return_sequences": 1,
    "max_new_tokens": 1,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
}
_SAMPLING_ONLY = ("temperature", "top_k", "top_p")


def is_setting(name: str) -> bool:
    return name in _NAMES and not name.startswith("_")


def settings_of(config: GenerationConfig) -> dict[str, Any]:
    return {name: value for name, value in vars(config).items() if not name.startswith("_")}


def stored_config(settings: Mapping[str, Any]) -> GenerationConfig:
    """What a checkpoint keeps: `settings` over the paper's, returning the whole n-best with its scores."""
    for name in settings:
        if not is_setting(name):
            raise ValueError(f"{name!r} is not a decoding setting")
    defaults = {**PAPER_SETTINGS, "return_dict_in_generate": True}
    values = resolve(defaults, settings)
    values.setdefault("num_return_sequences", values["num_beams"])
    if values["num_beams"] == 1:
        del values["length_penalty"]  # transformers refuses to save it without beams
    return GenerationConfig(**values)


def resolve(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
    """`asked` over `stored`. Stored settings yield; only a conflict within `asked` is an error."""
    values = {name: value for layer in (stored, asked) for name, value in layer.items() if value is not None}
    asked = {name: value for name, value in asked.items() if value is not None}
    for name, least in _LEAST.items():
        if name in values and (type(values[name]) is not int or values[name] < least):
            raise ValueError(f"{name} must be a whole number of at least {least}, not {values[name]!r}")
    for name, choices in _CHOICES.items():
        if values.setdefault(name, choices[0]) not in choices:
            raise ValueError(f"{name} must be {' or '.join(choices)}, not {values[name]!r}")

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
    if not sampling and beams > 1 and asked.get("early_stopping", True) is not True:
        raise ValueError("the search stops when num_beams replies have ended, so early_stopping must be True")
    return values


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
