"""Make training rows from sample files, as a recipe's `mix` says."""

import argparse
import json
from pathlib import Path

from ..recipes.recipe import Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="holds the files that the recipe names")
    parser.add_argument("--recipe", default="bundled", help="a recipe file, or the name of a bundled one")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")


def run(args: argparse.Namespace) -> None:
    recipe = Recipe.load(args.recipe)

    from ..data_scripts.mix.mixing import write_mix

    print(json.dumps(write_mix(recipe.mix, args.folder, args.out), indent=2))
