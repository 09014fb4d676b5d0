"""Write a model, its Space or the search as a folder that is ready for the Hub."""

import argparse
from dataclasses import fields
from pathlib import Path

from ..files.writing import refuse_to_overwrite, staged
from .options import add_model_options, pipeline_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new folder")
    add_repo_options(parser)


def run(args: argparse.Namespace) -> None:
    refuse_to_overwrite(args.folder)
    with staged(args.folder) as folder:
        write_repo(args, folder, folder.name)
    print(args.folder)


def add_repo_options(parser: argparse.ArgumentParser) -> None:
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--space", action="store_true", help="the web demo with the model, as a Space")
    kind.add_argument("--custom-generate", action="store_true", help="cluster beam search for any model")
    card = parser.add_argument_group("the model card")
    card.add_argument("--license", metavar="ID", help="such as apache-2.0")
    card.add_argument("--dataset", metavar="NAME", help="the data that the results are for")
    card.add_argument("--results", type=Path, metavar="FILE", help="the output of `pgchat evaluate --json`")
    card.add_argument(
        "--examples", type=Path, metavar="SAMPLES", help="publish the first five rows as widget examples"
    )
    add_model_options(parser, one_at_a_time=True)


def write_repo(args: argparse.Namespace, folder: Path, repo: str) -> None:
    from ..hub.card import CardOptions
    from ..hub.export import write_custom_generate, write_model, write_space

    if args.custom_generate:
        _refuse_model_options(args)
        write_custom_generate(folder, repo)
    else:
        options = CardOptions(**{field.name: getattr(args, field.name) for field in fields(CardOptions)})
        write = write_space if args.space else write_model
        write(folder, repo, pipeline_from(args), args.model, options)


def _refuse_model_options(args: argparse.Namespace) -> None:
    parser = argparse.ArgumentParser()
    add_repo_options(parser)
    for name, default in vars(parser.parse_args(["--custom-generate"])).items():
        if getattr(args, name) != default:
            raise ValueError(
                f"--custom-generate writes no model, so --{name.replace('_', '-')} does not apply"
            )
