"""Decoding settings: the paper's, and how one call's settings combine with the stored ones."""

from collections.abc import Mapping
from typing import Any

from transformers import GenerationConfig

from ..files.validation import validated
from .schema import DecodingSettings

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
_DEFAULTS: dict[str, Any] = {
    "candidate_pool": "per_beam",
    "diversity": 0.0,
    "warm_start": False,
    "projection": "auto",
}
_NAMES = {*DecodingSettings.model_fields, *vars(GenerationConfig()), *_SEARCH_ONLY}
_SAMPLING_ONLY = ("temperature", "top_k", "top_p")
_UNSUPPORTED = ("guidance_scale", "output_attentions", "output_hidden_states", "stop_strings")


def is_setting(name: str) -> bool:
    return name in _NAMES and not name.startswith("_")


def _settings_of(config: GenerationConfig) -> dict[str, Any]:
    return {name: value for name, value in vars(config).items() if not name.startswith("_")}


def stored_config(settings: Mapping[str, Any]) -> GenerationConfig:
    """The config to save: the paper's, overridden by `settings`. It returns the n-best with scores."""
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
        config.validate(strict=True)  # fail now, not when the model is saved
    except ValueError as error:
        raise ValueError(" ".join(str(error).split())) from error
    return config


def combine(
    stored: GenerationConfig, generation_config: GenerationConfig | None = None, **kwargs: Any
) -> dict[str, Any]:
    """One call's settings. Keywords override `generation_config`, which overrides the stored config."""
    values = _settings_of(stored)
    if generation_config is not None:
        values = _resolve(values, _settings_of(generation_config))
    return _resolve(values, {name: value for name, value in kwargs.items() if is_setting(name)})


def _resolve(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
    """`asked` over `stored`. Stored values are adjusted to fit; a conflict within `asked` is an error."""
    values = {name: value for layer in (stored, asked) for name, value in layer.items() if value is not None}
    asked = {name: value for name, value in asked.items() if value is not None}
    values = _DEFAULTS | values | validated(DecodingSettings, values).model_dump(exclude_unset=True)
    if unsupported := [name for name in _UNSUPPORTED if values.get(name)]:
        raise ValueError(f"this model's generate does not support {unsupported[0]}")
    refuse_beam_groups(values)

    def set_unless_asked(name: str, value: int) -> None:
        if name not in asked:
            values[name] = value

    stored_beams, sampling = stored.get("num_beams") or 1, values.get("do_sample")
    if asked.get("do_sample") and not stored.get("do_sample"):
        set_unless_asked("num_beams", 1)
        set_unless_asked("num_return_sequences", 1)
    beams = values.setdefault("num_beams", 1)
    set_unless_asked("num_clusters", 1 if sampling else min(values.get("num_clusters", 1), beams))
    if not sampling and "num_return_sequences" in values:
        whole_n_best = values["num_return_sequences"] == stored_beams
        set_unless_asked(
            "num_return_sequences", beams if whole_n_best else min(values["num_return_sequences"], beams)
        )
    # A margin leaves few replies, and a call that sizes the search itself wants them all.
    if "beam_margin" in values and asked.keys() & {"num_beams", "num_clusters", "num_return_sequences"}:
        set_unless_asked("beam_margin", 0)
    _resolve_lengths(values, asked)

    clusters, returned = values["num_clusters"], values.get("num_return_sequences", 1)
    if sampling and clusters > 1:
        raise ValueError(f"num_clusters={clusters} needs beam search, but do_sample is on")
    if sampling and asked.get("diversity"):
        raise ValueError(f"diversity={asked['diversity']} needs beam search, but do_sample is on")
    if clusters > beams:
        raise ValueError(f"num_clusters ({clusters}) cannot exceed num_beams ({beams})")
    if returned > beams and not (sampling and beams == 1):
        raise ValueError(f"num_return_sequences ({returned}) cannot exceed num_beams ({beams})")
    if not sampling and (unused := [name for name in _SAMPLING_ONLY if name in asked]):
        raise ValueError(f"{unused[0]} applies only to sampling, but do_sample is off")
    if (sampling or beams == 1) and (unused := [name for name in _SEARCH_ONLY if name in asked]):
        raise ValueError(f"{unused[0]} applies only to beam search")
    return values


def refuse_beam_groups(values: Mapping[str, Any]) -> None:
    """Diverse beam search's settings are answered with ours."""
    groups, penalty = values.get("num_beam_groups") or 1, values.get("diversity_penalty") or 0.0
    if groups == 1 and not penalty:
        return
    # The square root gives about the same variety on the curves in docs/any-model.md.
    equivalent = [f"num_clusters={groups}"] * (groups != 1) + [f"diversity={abs(penalty) ** 0.5:.2g}"] * bool(
        penalty
    )
    given = f"num_beam_groups={groups}" if groups != 1 else f"diversity_penalty={penalty}"
    raise ValueError(
        f"cluster beam search does not support {given}; leave out num_beam_groups and diversity_penalty, "
        f"and pass {', '.join(equivalent)}"
    )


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
