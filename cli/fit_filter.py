"""Fit the dull-reply filter on validation samples and store it in a checkpoint."""

import argparse
import json
from pathlib import Path

from ..recipes.recipe import RECIPE_NAME, FilterSettings, Recipe
from .documents import add_document_option, documents_from
from .options import add_column_options, add_settings, columns_from, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "samples", nargs="+", type=Path, metavar="SAMPLES", help="sample files, never the test set"
    )
    parser.add_argument("--model", type=Path, required=True, help="the checkpoint's folder")
    parser.add_argument("--recipe", help=f"default: the {RECIPE_NAME} that training left in the folder")
    parser.add_argument(
        "--max-samples", type=positive, default=5000, help="evenly spaced rows to decode (5000)"
    )
    parser.add_argument("--replace", action="store_true", help="replace the filter that the checkpoint has")
    parser.add_argument("--device", help="such as cpu or cuda:0 (default: a GPU if there is one)")
    add_document_option(parser, "the document of each sample that has none")
    add_column_options(parser, ("history", "document"))
    add_settings(parser, FilterSettings)


def run(args: argparse.Namespace) -> None:
    own_recipe = args.model / RECIPE_NAME
    recipe = Recipe.load(args.recipe or (own_recipe if own_recipe.is_file() else None))
    settings = recipe.dull_filter.overridden(vars(args))

    from ..data_scripts.samples.files import read_samples
    from ..training.filter_fitting import add_filter

    samples = [sample for path in args.samples for sample in read_samples(path, columns=columns_from(args))]
    count = min(len(samples), args.max_samples)
    samples = [samples[number * len(samples) // count] for number in range(count)]
    if documents := documents_from(args):
        samples = [sample | {"document": sample.get("document") or documents} for sample in samples]
    print(json.dumps(add_filter(args.model, samples, settings, args.replace, args.device)))
