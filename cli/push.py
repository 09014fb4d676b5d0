"""Upload what `pgchat export` writes to the Hub. A new repo is private unless --public is given."""

import argparse
import tempfile
from pathlib import Path

from .export import add_repo_options, write_repo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", metavar="REPO", help="owner/name")
    parser.add_argument("--public", action="store_true", help="let anyone see a new repo")
    parser.add_argument("--overwrite", action="store_true", help="add a commit if the repo exists")
    add_repo_options(parser)


def run(args: argparse.Namespace) -> None:
    from huggingface_hub.utils import validate_repo_id

    from ..hub.push import push_folder

    validate_repo_id(args.repo)
    if "/" not in args.repo:
        raise ValueError(f"name the repo with its owner, as in owner/{args.repo}")
    with tempfile.TemporaryDirectory() as scratch:
        write_repo(args, Path(scratch), args.repo)
        print(push_folder(Path(scratch), args.repo, args.space, args.public, args.overwrite))
