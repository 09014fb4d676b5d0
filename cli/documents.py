"""The `--document` flag, which takes files and folders alike in every command."""

import argparse
from typing import Any


def add_document_option(parser: argparse.ArgumentParser, purpose: str) -> None:
    """`purpose` opens the help text, and says what the command does with the documents."""
    parser.add_argument(
        "--document",
        action="extend",
        nargs="+",
        default=[],
        metavar="PATH",
        help=f"{purpose}: files, folders, or - for standard input; may be repeated",
    )


def documents_from(args: argparse.Namespace) -> dict[str, str]:
    """The text of each file by its name. It is empty if the flag was not given."""
    from ..retrieval.documents.folders import read_documents
    from ..text.samples import check_length

    documents = read_documents(args.document)
    check_length(sum(map(len, documents.values())), "--document")
    return documents


def index_documents(chat: Any, documents: dict[str, str]) -> None:
    """Embed them now, with a progress bar, or take their vectors from the user's cache."""
    from ..inference.holding import hold_documents

    hold_documents(chat, documents)
