"""Flags that several commands share."""

import argparse
from collections.abc import Sequence
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from ..files.validation import validated
from ..generation.schema import ReplySettings
from ..recipes.recipe import Settings
from ..text.samples import FIELDS

SAMPLES_HELP = "JSON Lines, JSON, CSV, TSV, XLSX or Parquet, or a Hub dataset as hf:OWNER/NAME:SPLIT"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def add_settings(parser: argparse.ArgumentParser, section: type[Settings]) -> None:
    _add_flags(parser, "settings that override the recipe", section)


def add_column_options(parser: argparse.ArgumentParser, names: Sequence[str] = FIELDS) -> None:
    group = parser.add_argument_group("columns that have other names")
    for name in names:
        group.add_argument(f"--{name}-column", metavar="NAME", help=f"the column to read as `{name}`")


def columns_from(args: argparse.Namespace) -> dict[str, str]:
    flags = vars(args).items()
    return {flag.removesuffix("_column"): name for flag, name in flags if flag.endswith("_column") and name}


def add_model_options(parser: argparse.ArgumentParser, one_at_a_time: bool = False) -> None:
    """`one_at_a_time` defaults to the CPU, which is faster than a GPU for a single small reply."""
    device, described = ("cpu", "cpu") if one_at_a_time else (None, "a GPU if there is one")
    parser.add_argument("--model", help="a folder or a Hub id (default: the bundled model)")
    parser.add_argument("--device", default=device, help=f"such as cpu or cuda:0 (default: {described})")
    parser.add_argument("--seed", type=int, help="makes sampling repeatable")
    _add_flags(parser, "decoding settings (default: the model's own)", ReplySettings)


def add_precision_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=("auto", "float32"),
        help="float32 is exact and slower; the default uses 8-bit arithmetic where the processor has it",
    )


def pipeline_from(args: argparse.Namespace) -> Any:
    from transformers import set_seed

    from ..inference.loading import load_pipeline

    if args.seed is not None:
        set_seed(args.seed)
    flags = {name: getattr(args, name, None) for name in ReplySettings.model_fields}
    settings = validated(ReplySettings, flags).model_dump(exclude_none=True)
    precision = getattr(args, "precision", None)  # An export does not store one.
    return load_pipeline(args.model, device=args.device, precision=precision, **settings)


def _add_flags(parser: argparse.ArgumentParser, title: str, schema: type[BaseModel]) -> None:
    """One flag for each scalar field. A flag that is not given parses as None."""
    group = parser.add_argument_group(title)
    for name, field in schema.model_fields.items():
        if options := _flag_options(field.annotation):
            default = "" if field.default is None else f" (with no recipe: {field.default})"
            description = f"{field.description}{default}".replace("%", "%%")
            group.add_argument("--" + name.replace("_", "-"), help=description, **options)


def _flag_options(annotation: Any) -> dict[str, Any]:
    """How argparse reads a value of this type. A list or a mapping has no flag."""
    if NoneType in get_args(annotation):
        annotation = get_args(annotation)[0]
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    if annotation is bool or True in choices:
        return {"action": argparse.BooleanOptionalAction}
    if choices:
        return {"choices": choices}
    if annotation in (int, float, str):
        return {"type": annotation, "metavar": "TEXT" if annotation is str else "N"}
    return {}
