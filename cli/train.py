"""Train a model on a prepared dataset."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from ..recipe_pgchat import Recipe, TrainingSettings
from .options import add_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--recipe", help="a recipe file, or the name of a bundled one (default: the paper's sizes)"
    )
    parser.add_argument("--data", type=Path, required=True, help="a folder from `pgchat prepare`")
    parser.add_argument("--out", type=Path, required=True, help="a new folder; it holds the best model")
    parser.add_argument(
        "--init-from", metavar="MODEL", help="fine-tune this model, adding the data's common words"
    )
    parser.add_argument("--resume", action="store_true", help="continue the run in --out")
    add_settings(parser, TrainingSettings)


def run(args: argparse.Namespace) -> None:
    recipe = Recipe.load(args.recipe)
    recipe = replace(recipe, training=recipe.training.overridden(vars(args)))

    from ..data_scripts.prepared import PreparedData
    from ..training.loop import Run

    training = Run(recipe, PreparedData(args.data), args.out, args.init_from, args.resume)
    is_main_process = training.accelerator.is_main_process
    summary = training.train()
    if is_main_process:
        print(json.dumps(summary))
