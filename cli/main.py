"""Entry point. Command modules import their libraries inside `run`, which keeps `--help` instant."""

import argparse
import atexit
import gc
import io
import logging
import os
import re
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ..files.writing import no_space_error

COMMANDS = (
    "chat",
    "generate",
    "serve",
    "mix",
    "prepare",
    "train",
    "fit-filter",
    "evaluate",
    "export",
    "push",
)
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# On a CPU, torch raises a plain RuntimeError.
_OUT_OF_MEMORY = re.compile("MemoryError|can't allocate memory")


class _Parser(argparse.ArgumentParser):
    """Subcommands get the same class, so `--traceback` may stand anywhere on the command line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.add_argument(
            "--traceback", action="store_true", default=argparse.SUPPRESS, help="show an error's traceback"
        )


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pgchat", description="Chat about a document.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name.replace('-', '_')}", __package__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    # Libraries, models and indexes last, so searching them for cycles only slows the start and the exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # The libraries' progress bars would fill a log, and one would appear at the start of every chat.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # its warning would duplicate our refusal
    if isinstance(sys.stdout, io.TextIOWrapper):  # a reply may copy a letter that the terminal lacks
        sys.stdout.reconfigure(errors="replace")
    if "traceback" in args:
        args.run(args)
        return 0
    return _run_with_short_errors(args)


def _run_with_short_errors(args: argparse.Namespace) -> int:
    report_thread_error = threading.excepthook
    # TensorBoard writes in a thread, and raises that thread's error again in this one.
    threading.excepthook = lambda failure: no_space_error(failure.exc_value) or report_thread_error(failure)
    try:
        args.run(args)
    except BrokenPipeError:  # as under `| head`
        sys.stdout = None
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if (message := _refusal(error)) is None:
            raise
        print(f"pgchat {args.command}: {message}", file=sys.stderr)
        return 1
    finally:
        threading.excepthook = report_thread_error
    return 0


def _refusal(error: Exception) -> str | None:
    """The message for an error that the user can mend, or None for a bug."""
    if isinstance(error, OSError | ValueError):
        return _one_line(error)
    if isinstance(error, MemoryError | RuntimeError) and _OUT_OF_MEMORY.search(repr(error)):
        return "out of memory; use fewer beams or a smaller batch"
    cause = no_space_error(error)
    return _one_line(cause) if cause else None


def _one_line(error: Exception) -> str:
    """A message may quote a user's file, whose control codes must not reach the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(error).split()))
