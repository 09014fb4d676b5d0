"""Entry point. Command modules import their libraries inside `run`, which keeps `--help` instant."""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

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
# On a CPU, torch raises a plain RuntimeError.
_OUT_OF_MEMORY = re.compile("MemoryError|can't allocate memory")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pgchat", description="Chat about a document.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name.replace('-', '_')}", __package__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    # The libraries' own bars would fill a log, and the one for loading weights would open every chat.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of each file that is then refused
    if isinstance(sys.stdout, io.TextIOWrapper):  # a reply may copy a letter that the terminal lacks
        sys.stdout.reconfigure(errors="replace")
    try:
        args.run(args)
    except BrokenPipeError:  # as under `| head`
        sys.stdout = None
        return 141
    except (OSError, ValueError) as error:
        print(f"pgchat {args.command}: {_one_line(error)}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if not _OUT_OF_MEMORY.search(repr(error)):
            raise
        print(f"pgchat {args.command}: out of memory; use fewer beams or a smaller batch", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _one_line(error: Exception) -> str:
    """A message may quote a user's file, whose control codes must not reach the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(error).split()))
