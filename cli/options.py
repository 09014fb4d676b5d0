"""Flags that several commands share."""

import argparse
from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin

from ..recipes.recipe import Settings
from ..text.samples import FIELDS

SAMPLES_HELP = "JSON Lines, JSON, CSV, TSV, XLSX or Parquet, or a Hub dataset as hf:OWNER/NAME:SPLIT"

_DECODING_FLAGS: dict[str, dict[str, Any]] = {
    "num_beams": {"type": int, "help": "beam size; 1 is greedy search"},
    "num_clusters": {"type": int, "help": "K-means clusters; 1 is plain beam search"},
    "candidate_pool": {"choices": ("per_beam", "global"), "help": "which candidates are clustered"},
    "beam_margin": {"type": float, "help": "drop candidates this many nats behind the best; 0 drops none"},
    "min_new_tokens": {"type": int, "help": "fewest tokens before the end mark"},
    "max_new_tokens": {"type": int, "help": "most tokens, the end mark included"},
    "no_repeat_ngram_size": {"type": int, "help": "n-grams of this size may not repeat; 0 allows all"},
    "length_penalty": {"type": float, "help": "scores are divided by length to this power"},
    "early_stopping": {"action": argparse.BooleanOptionalAction, "help": "stop once a beamful has ended"},
    "do_sample": {"action": "store_const", "const": True, "help": "sample instead of searching"},
    "top_k": {"type": int, "help": "sample from this many words"},
    "top_p": {"type": float, "help": "sample from the words that hold this much probability"},
    "temperature": {"type": float, "help": "flatten (above 1) or sharpen sampling"},
    "projection": {"choices": ("auto", "float32", "int8"), "help": "how beam search scores rare words"},
    "dull_filter": {"choices": ("off", "threshold", "rerank"), "help": "the dull-reply filter's rule"},
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def add_settings(parser: argparse.ArgumentParser, section: type[Settings]) -> None:
    group = parser.add_argument_group("settings that override the recipe")
    for name, field in section.model_fields.items():
        if options := _flag_options(field.annotation):
            described = f"{field.description} (with no recipe: {field.default})"
            group.add_argument(_flag(name), help=described.replace("%", "%%"), **options)


def add_column_options(parser: argparse.ArgumentParser, names: Sequence[str] = FIELDS) -> None:
    group = parser.add_argument_group("columns that have other names")
    for name in names:
        group.add_argument(f"--{name}-column", metavar="NAME", help=f"the column to read as `{name}`")


def columns_from(args: argparse.Namespace) -> dict[str, str]:
    flags = vars(args).items()
    return {flag.removesuffix("_column"): name for flag, name in flags if flag.endswith("_column") and name}


def add_model_options(parser: argparse.ArgumentParser, one_at_a_time: bool = False) -> None:
    """For one small model's reply at a time, launching a GPU's kernels takes longer than a CPU's work."""
    device, described = ("cpu", "cpu") if one_at_a_time else (None, "a GPU if there is one")
    parser.add_argument("--model", help="a folder or a Hub id (default: the bundled model)")
    parser.add_argument("--device", default=device, help=f"such as cpu or cuda:0 (default: {described})")
    parser.add_argument("--seed", type=int, help="makes sampling repeatable")
    group = parser.add_argument_group("decoding settings (default: the model's own)")
    for name, options in _DECODING_FLAGS.items():
        group.add_argument(_flag(name), **options)


def pipeline_from(args: argparse.Namespace) -> Any:
    from transformers import set_seed

    from ..inference.loading import load_pipeline

    if args.seed is not None:
        set_seed(args.seed)
    settings = {name: getattr(args, name) for name in _DECODING_FLAGS if getattr(args, name) is not None}
    return load_pipeline(args.model, device=args.device, **settings)


def _flag_options(annotation: Any) -> dict[str, Any]:
    """How argparse reads a value of this type. A list or a mapping has no flag."""
    if get_origin(annotation) is Literal:
        return {"choices": get_args(annotation)}
    if annotation is bool:
        return {"action": argparse.BooleanOptionalAction}
    if annotation in (int, float, str):
        return {"type": annotation, "metavar": "TEXT" if annotation is str else "N"}
    return {}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
