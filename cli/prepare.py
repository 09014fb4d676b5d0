"""Turn a corpus into a training dataset with retrieved facts, a vocabulary and an idf table."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from ..recipes.recipe import DataSettings, Recipe
from ..text.samples import FIELDS
from .documents import add_document_option, documents_from
from .options import SAMPLES_HELP, add_column_options, add_settings, columns_from, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    corpora = parser.add_subparsers(dest="corpus", required=True)
    dstc7 = _add_corpus(corpora, "dstc7", "DSTC7 Track 2, Reddit threads about web pages", recipe="paper")
    dstc7.add_argument(
        "sources",
        nargs="*",
        type=Path,
        metavar="SOURCE",
        help="*.convos.txt and *.facts.txt, or their folders",
    )
    for split in ("train", "validation", "test"):
        dstc7.add_argument(
            f"--{split}", nargs="+", type=Path, default=[], help=f"{split} files, whatever their names"
        )
    cmu_dog = _add_corpus(corpora, "cmu-dog", "CMU_DoG, chats about 30 films")
    cmu_dog.add_argument("archive", type=Path, metavar="ARCHIVE", help="the zip file, or its unpacked folder")
    cmu_dog.add_argument(
        "--hold-out", nargs="+", default=[], metavar="FILM", help="films whose chats make up the test split"
    )
    files = _add_corpus(corpora, "files", "your own samples, chat exports or sheets of questions")
    files.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help=f"to train on: {SAMPLES_HELP}")
    files.add_argument(
        "--validation", nargs="+", type=Path, default=[], help="default: conversations held out of SOURCE"
    )
    files.add_argument("--test", nargs="+", type=Path, default=[], help="files for a test split")
    files.add_argument(
        "--speaker",
        action="append",
        default=[],
        metavar="NAME",
        help="read the files as chat exports, and learn this speaker's replies; may be repeated",
    )
    add_document_option(files, "the document of every sample that has none")
    add_column_options(files, (*FIELDS, "conversation", "speaker", "text"))


def run(args: argparse.Namespace) -> None:
    settings = Recipe.load(args.recipe).data.overridden(vars(args))

    from ..data_scripts.preparation.checkpoint_facts import CheckpointFacts
    from ..data_scripts.preparation.prepared import prepare

    processor = None
    if args.init_from is not None:
        processor, settings = _checkpoint(settings, args)
    for_reader = settings.retrieval == "hybrid"
    corpus = _corpus(args, for_reader)
    if for_reader:
        manifest = prepare(corpus, args.out, settings, processor=processor)
        if args.vectors is not None:
            advice = "" if processor else " For a model without one, give --recipe from_scratch."
            unused = "--vectors was not used: a model with a reader needs no word vectors."
            print(unused + advice, file=sys.stderr)
    else:
        corpus = CheckpointFacts(corpus, processor) if processor else corpus
        manifest = prepare(corpus, args.out, settings, args.vectors, args.num_proc)
        if args.vectors is None:
            words = "every word" if args.init_from is None else "every word that the model lacks"
            print(f"No --vectors were given, so {words} gets a fixed random vector.", file=sys.stderr)
    print(json.dumps(manifest, indent=2))


def _checkpoint(settings: DataSettings, args: argparse.Namespace) -> tuple[Any, DataSettings]:
    """The processor of the model to fine-tune, and the settings with those that it decides."""
    from ..data_scripts.preparation.checkpoint_facts import retrieval_settings
    from ..inference.loading import load_pipeline

    processor = load_pipeline(args.init_from, device="cpu").processor
    processor.dull_filter = None  # retrieval needs none, and the processor is sent to other processes
    own = retrieval_settings(processor)
    for name, value in own.items():
        if getattr(args, name) not in (None, value):
            raise ValueError(f"{name} is {value} in {args.init_from}, and fine-tuning cannot change it")
    return processor, settings.overridden(own)


def _corpus(args: argparse.Namespace, for_reader: bool) -> Any:
    from ..data_scripts.cmu_dog.corpus import CmuDog
    from ..data_scripts.dstc7.corpus import Dstc7
    from ..data_scripts.user_files.corpus import UserFiles

    if args.corpus == "dstc7":
        return Dstc7(args.sources, args.train, args.validation, args.test)
    if args.corpus == "cmu-dog":
        return CmuDog(args.archive, args.hold_out)
    splits = (args.sources, args.validation, args.test)
    return UserFiles(*splits, args.speaker, documents_from(args), columns_from(args), for_reader)


def _add_corpus(corpora: Any, name: str, about: str, recipe: str | None = None) -> argparse.ArgumentParser:
    parser = corpora.add_parser(name, help=about, description=f"Prepare {about}.")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument(
        "--recipe", default=recipe, help="a recipe file, or the name of a bundled one (default: %(default)s)"
    )
    parser.add_argument(
        "--init-from", metavar="MODEL", help="the model to be fine-tuned; facts are retrieved as it does"
    )
    parser.add_argument("--vectors", help="a GloVe text file, or a spaCy model's name or folder")
    parser.add_argument(
        "--num-proc", type=positive, default=min(os.cpu_count() or 1, 8), help="processes to work with"
    )
    add_settings(parser, DataSettings)
    return parser
