"""Serve the web demo, and JSON requests at /reply."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from .options import add_model_options, pipeline_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--document", type=Path, help="the document that every visitor starts with")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, for this machine alone")
    parser.add_argument("--port", type=int, default=7860, help="default: 7860; 0 takes a free one")
    add_model_options(parser, one_at_a_time=True)


def run(args: argparse.Namespace) -> None:
    if find_spec("gradio") is None:
        raise ValueError('the demo needs Gradio; in the source folder, run: pip install ".[demo]"')

    from ..hub.card import EXAMPLE_DOCUMENT
    from ..retrieval.documents import read_document
    from ..serving.server import address_of, build_app, listen, server_for

    document = read_document(args.document or EXAMPLE_DOCUMENT)
    with listen(args.host, args.port) as listener:
        app = build_app(pipeline_from(args), document)
        print(address_of(listener), flush=True)
        server_for(app).run([listener])
