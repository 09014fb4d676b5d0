"""Train a model on a prepared dataset."""

import argparse
import json
import sys
from pathlib import Path

from ..recipes.recipe import DataSettings, Recipe, TrainingSettings
from .options import add_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--recipe", help="a recipe file, or the name of a bundled one (default: the paper's sizes)"
    )
    parser.add_argument("--data", type=Path, required=True, help="a folder from `pgchat prepare`")
    parser.add_argument("--out", type=Path, required=True, help="a new folder; it holds the best model")
    parser.add_argument(
        "--init-from", metavar="MODEL", help="fine-tune this model, and compare the result with it"
    )
    parser.add_argument("--resume", action="store_true", help="continue the run in --out")
    add_settings(parser, TrainingSettings)


def run(args: argparse.Namespace) -> None:
    recipe = Recipe.load(args.recipe)
    recipe.training.overridden(vars(args))  # refuses a bad flag before the slow imports

    from ..data_scripts.preparation.checkpoint_facts import RETRIEVAL_SETTINGS, retrieval_settings
    from ..data_scripts.preparation.prepared import PreparedData
    from ..hub.base_model import record_base_model
    from ..training.loop import Run

    data = PreparedData(args.data)
    recipe = recipe.for_model(data.is_for_reader)
    recipe = recipe.replace(training=recipe.training.overridden(vars(args)))
    data_settings = DataSettings().overridden(data.manifest["settings"])
    prepared = {name: getattr(data_settings, name) for name in RETRIEVAL_SETTINGS}
    if args.init_from is not None:  # the checkpoint decides these, so the recipe cannot be at odds
        recipe = recipe.replace(data=recipe.data.overridden(prepared))
    training = Run(recipe, data, args.out, args.init_from, args.resume)
    is_main_process = training.accelerator.is_main_process
    if is_main_process and args.init_from is not None:
        record_base_model(args.init_from, args.out)
    if is_main_process and prepared != retrieval_settings(training.processor):
        print(
            f"The facts in {args.data} were not retrieved as {args.init_from} retrieves them in chat; "
            "give `pgchat prepare` the same --init-from.",
            file=sys.stderr,
        )
    summary = training.train()
    if is_main_process:
        print(json.dumps(summary))
