"""Talk about your documents. Copied words are coloured, and each quote's source is named."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..retrieval.documents.reading import STANDARD_INPUT
from .documents import add_document_option, documents_from, index_documents
from .options import add_model_options, add_precision_option, pipeline_from

_STYLES = {"generated": "", "history": "cyan", "document": "green"}
_NOT_GROUNDED = "(This reply takes nothing from the document.)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_document_option(parser, "what to answer from")
    parser.add_argument("--say", metavar="TEXT", help="give one reply to this, then exit")
    parser.add_argument("--json", action="store_true", help="print each result as a line of JSON")
    add_precision_option(parser)
    add_model_options(parser, one_at_a_time=True)


def run(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.text import Text

    from ..text.citations import citations

    if STANDARD_INPUT in args.document and args.say is None:
        raise ValueError("--document - takes standard input, so give the turn with --say")
    documents = documents_from(args)
    chat = pipeline_from(args)
    index_documents(chat, documents)
    interactive = args.say is None and sys.stdin.isatty()
    # Standard output holds replies only, so that a script can read it.
    console, notes = Console(soft_wrap=True), Console(stderr=True, highlight=False, soft_wrap=True)
    if interactive:
        notes.print(
            "Words come from [green]the document[/], [cyan]the conversation[/] or the model. Ctrl-D quits."
        )
    history: list[str] = []
    for turn in _turns(interactive) if args.say is None else [args.say]:
        history.append(turn)
        result: dict[str, Any] = chat({"history": history, "document": documents})
        if args.json:
            print(json.dumps(_as_given(result, args.document)), flush=True)
        else:
            spans = [(span["text"], _STYLES[span["source"]]) for span in result["spans"]]
            console.print(Text.assemble(("bot> " if interactive else "", "bold"), *spans))
            for line in citations(result.get("sources", ())):
                notes.print(Text(f"Source: {line}", "dim"))
            if args.document and not result["grounded"]:
                notes.print(_NOT_GROUNDED, style="dim")
        history.append(result["reply"])


def _as_given(result: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    """`document` is text for one file, a list for several, and a mapping for a folder."""
    if any(Path(path).is_dir() for path in paths):
        return result
    texts = list(result["document"].values())
    if len(paths) > 1:
        return result | {"document": texts}
    spans = [{key: span[key] for key in span if key != "index"} for span in result["spans"]]
    return result | {"document": "".join(texts), "spans": spans}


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
