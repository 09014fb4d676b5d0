"""Talk about a document, with copied words coloured by their source."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..retrieval.documents.reading import STANDARD_INPUT, read_document
from .options import add_model_options, pipeline_from

_STYLES = {"generated": "", "history": "cyan", "document": "green"}
_NOT_GROUNDED = "(This reply takes nothing from the document.)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--document",
        action="extend",
        nargs="+",
        default=[],
        metavar="FILE",
        help="text, Markdown, HTML, PDF or DOCX, or - for standard input; may be repeated",
    )
    parser.add_argument("--say", metavar="TEXT", help="give one reply to this, then exit")
    parser.add_argument("--json", action="store_true", help="print each result as a line of JSON")
    add_model_options(parser, one_at_a_time=True)


def run(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.text import Text

    if STANDARD_INPUT in args.document and args.say is None:
        raise ValueError("--document - takes standard input, so give the turn with --say")
    texts = [read_document(path) for path in args.document]
    document = texts if len(texts) > 1 else "".join(texts)
    chat = pipeline_from(args)
    interactive = args.say is None and sys.stdin.isatty()
    # Standard output holds replies only, so that a script can read it.
    console, notes = Console(soft_wrap=True), Console(stderr=True, highlight=False)
    if interactive:
        notes.print(
            "Words come from [green]the document[/], [cyan]the conversation[/] or the model. Ctrl-D quits."
        )
    history: list[str] = []
    for turn in _turns(interactive) if args.say is None else [args.say]:
        history.append(turn)
        result: dict[str, Any] = chat({"history": history, "document": document})
        if args.json:
            print(json.dumps(result), flush=True)
        else:
            spans = [(span["text"], _STYLES[span["source"]]) for span in result["spans"]]
            console.print(Text.assemble(("bot> " if interactive else "", "bold"), *spans))
            if args.document and not result["grounded"]:
                notes.print(_NOT_GROUNDED, style="dim")
        history.append(result["reply"])


def _turns(interactive: bool) -> Iterator[str]:
    if interactive:
        with suppress(ImportError):
            import readline  # noqa: F401  (gives `input` line editing)
    with suppress(EOFError):
        while True:
            if turn := input("you> " if interactive else "").strip():
                yield turn
    if interactive:
        print()
