"""Serve your documents as a help desk: a web page, an OpenAI-style API, and JSON requests at /reply."""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .documents import add_document_option
from .options import add_model_options, add_precision_option, pipeline_from, positive

_EXAMPLES = Path(__file__).parents[1] / "examples"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="the files and folders to answer from (default: an example)"
    )
    add_document_option(parser, "the same as PATH")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, for this machine alone")
    parser.add_argument("--port", type=int, default=7860, help="default: 7860; 0 takes a free one")
    parser.add_argument(
        "--max-queue", type=positive, default=32, metavar="N", help="refuse requests beyond N (default: 32)"
    )
    access = parser.add_argument_group(
        "access", "Any other host than loopback needs a key: PGCHAT_API_KEY, or else one that is printed."
    )
    repeated: dict[str, Any] = {"action": "append", "default": []}
    access.add_argument("--allow-host", metavar="NAME", help="admit a proxy's host name", **repeated)
    access.add_argument("--allow-origin", metavar="URL", help="admit another site's pages", **repeated)
    access.add_argument("--no-key", action="store_true", help="let all who can connect read the documents")
    gaps = parser.add_argument_group("what the documents lack")
    gaps.add_argument(
        "--unanswered", type=Path, metavar="FILE", help="append declined and low-confidence questions to FILE"
    )
    gaps.add_argument(
        "--low-confidence", type=float, default=0.5, metavar="N", help="what counts as low (default: 0.5)"
    )
    add_precision_option(parser)
    add_model_options(parser, one_at_a_time=True)


def run(args: argparse.Namespace) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise ValueError(
            'serving needs FastAPI and Uvicorn; in the source folder, run: pip install ".[demo]"'
        )
    if not 0 <= args.low_confidence <= 1:
        raise ValueError(f"--low-confidence must be from 0 to 1, not {args.low_confidence}")

    from ..serving.access import Access
    from ..serving.desk import HelpDesk
    from ..serving.library import Library
    from ..serving.server import listen, serve
    from ..serving.unanswered import UnansweredLog

    with listen(args.host, args.port) as listener:
        access = Access.of(listener.getsockname()[0], args.allow_host, args.allow_origin, args.no_key)
        library = Library([*args.paths, *args.document] or [_EXAMPLES])
        unanswered = args.unanswered and UnansweredLog(args.unanswered, args.low_confidence)
        serve(HelpDesk(pipeline_from(args), library, unanswered), listener, access, args.max_queue)
