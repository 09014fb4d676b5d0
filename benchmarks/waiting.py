"""Where a person waits: a turn, indexing and start-up, each against what it is fair to compare it with."""

import argparse
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from timing import describe_machine, interleaved_medians, print_ratios
from workloads import ROOT, folder_questions, write_folder

from pgchat import load_pipeline, read_documents

PEER = "the peer, float32"
IMPORTS = "import torch; from transformers import BertModel; print()"
FIRST_REPLY = """import sys; from pgchat import load_pipeline, read_documents
print(load_pipeline()({"history": [sys.argv[1]], "document": read_documents(sys.argv[2])})["reply"])"""


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_turns(args: argparse.Namespace, scratch: Path) -> None:
    """Each system indexes a folder and then answers its questions, before the next system's turn."""
    chats = {f"pgchat, {name}": load_pipeline(args.model, precision=name) for name in ("auto", "float32")}
    peer = args.peer and runpy.run_path(str(args.peer))["Peer"](args.peer_reader, torch.float32)
    indexing, turns, words = defaultdict[str, float](float), defaultdict[str, list[float]](list), 0
    for chat in chats.values():
        chat({"history": ["Hello"], "document": "This call loads what the first one needs."})
    if peer:
        with torch.no_grad():
            peer.index("This call loads what the first one needs. " * 50)
    for _, group in groupby(folder_questions(args.questions), lambda row: row.get("source")):
        rows = list(group)
        documents = rows[0]["document"]
        histories = [row["history"] for row in rows[:: args.every]]
        words += sum(len(text.split()) for text in documents.values())
        for name, chat in chats.items():
            os.environ["PGCHAT_CACHE"] = tempfile.mkdtemp(dir=scratch)
            reply = partial(_reply, chat, documents)
            first, *warm = (seconds_of(partial(reply, one)) for one in histories[:1] + histories)
            indexing[name] += first - warm[0]
            turns[name] += warm
        if peer:
            with torch.no_grad():
                indexing[PEER] += seconds_of(partial(peer.index, "\n\n".join(documents.values())))
                turns[PEER] += [seconds_of(partial(peer.reply, one)) for one in histories]
    medians = {name: statistics.median(times) for name, times in turns.items()}
    print_ratios(f"A warm turn, the median of {len(turns[min(turns)])}", medians)
    print_ratios(f"Indexing {words:,} words", indexing)


def time_size(args: argparse.Namespace, scratch: Path) -> None:
    """Both folders are asked the same questions, about paragraphs that both hold."""
    functions = {}
    histories = write_folder(scratch / "100000", args.corpus, 100_000)
    write_folder(scratch / "1000000", args.corpus, 1_000_000)
    for words in (100_000, 1_000_000):
        chat, documents = load_pipeline(args.model), read_documents(scratch / str(words))
        asked = iter(histories[:: len(histories) // 61])  # The untimed first round indexes the folder.
        functions[f"{words:,} words"] = partial(_reply_to_next, chat, documents, asked)
    print_ratios("A warm turn, the median of 60", interleaved_medians(functions, 60))


def time_start(args: argparse.Namespace, scratch: Path) -> None:
    question = "When does it open?"
    write_folder(scratch / "1000000", args.corpus, 1_000_000)
    chat = ["-m", "pgchat.cli", "chat", "--say", question, *["--model", args.model] * bool(args.model)]
    commands = {
        "importing torch and BertModel": ["-c", IMPORTS],
        "pgchat chat, the example": [*chat, "--document", ROOT / "examples"],
        "pgchat chat, an indexed million words": [*chat, "--document", scratch / "1000000"],
        "load_pipeline, the example": ["-c", FIRST_REPLY, question, ROOT / "examples"],
        "load_pipeline, an indexed million words": ["-c", FIRST_REPLY, question, scratch / "1000000"],
    }
    functions = {name: partial(_until_first_line, command) for name, command in commands.items()}
    print_ratios("From start to the first reply", interleaved_medians(functions, args.rounds))


def _until_first_line(arguments: list[Any]) -> None:
    with subprocess.Popen([sys.executable, "-u", *arguments], stdout=subprocess.PIPE) as process:
        line = process.stdout and process.stdout.readline()
        process.kill()
    if not line:
        sys.exit(f"{arguments} printed nothing")


def _reply(chat: Any, documents: dict[str, str], history: list[str]) -> object:
    return chat({"history": history, "document": documents})


def _reply_to_next(chat: Any, documents: dict[str, str], histories: Iterator[list[str]]) -> object:
    return _reply(chat, documents, next(histories))


def main() -> None:
    measures = {"turns": time_turns, "size": time_size, "start": time_start}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--questions", type=Path, help="questions about folders (default: about docs/)")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask every Nth question")
    parser.add_argument(
        "--peer", type=Path, help="a script whose `Peer(reader, dtype)` can `index` and `reply`"
    )
    parser.add_argument("--peer-reader", default="deepset/tinyroberta-squad2")
    parser.add_argument("--corpus", type=Path, help="a sample file to make long folders of (default: docs/)")
    parser.add_argument("--cache", type=Path, help="keep the long folders' vectors here between runs")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--model")
    args = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.measures:
            os.environ["PGCHAT_CACHE"] = str(args.cache or Path(scratch, "cache"))
            measures[name](args, Path(scratch))


if __name__ == "__main__":
    main()
