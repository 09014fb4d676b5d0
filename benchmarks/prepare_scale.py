"""Time `pgchat prepare dstc7` on inputs of the official shape, made from real text.

    python benchmarks/prepare_scale.py samples.jsonl cmu_dog.zip --share 0.01 0.1 --num-proc 1 2

Prints one JSON object per run. Memory is read from /proc, so this needs Linux.
"""

import argparse
import hashlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from pgchat.data_scripts.cmu_dog.corpus import CmuDog
from pgchat.data_scripts.samples.files import Sample, read_samples
from pgchat.text.samples import document_parts
from pgchat.text.words import split_words

FULL_TURNS, FULL_FACT_LINES = 2_364_228, 15_180_800
# The paper's Table 1: turns whose response has 8 to 20 tokens. Only these need retrieval.
FULL_KEPT_TURNS = 1_408_951
# Assumed. With these, a page is nearly twice the paper's average of 4,000 words before it is cleaned.
FULL_PAGES = 28_000
PARAGRAPH_SHARE = 0.15
PARAGRAPH_TOKENS = 60
# The source text runs out of new words, which a crawl never does, so each page gets its own.
NEW_WORDS_PER_PAGE = 60
CONTEXT_TOKENS = 200
INTERLEAVED_CONVERSATIONS = 20
_TOKEN = re.compile(r"\w+(?:['-]\w+)*|\S")


class RealText:
    """Document tokens and replies, lower-cased and space-separated as in the official files."""

    def __init__(self, sources: list[Path]) -> None:
        parts: dict[str, None] = {}
        self._replies: dict[bool, list[str]] = {True: [], False: []}
        for sample in chain.from_iterable(map(_samples, sources)):
            parts.update(dict.fromkeys(document_parts(sample.get("document"))))
            reply = " ".join(_TOKEN.findall(sample["response"].lower()))
            self._replies[8 <= len(split_words(reply)) <= 20].append(reply)
        self.tokens = [sys.intern(token) for part in parts for token in _TOKEN.findall(part.lower())]
        if not (self.tokens and all(self._replies.values())):
            raise ValueError(
                "the sources need documents, and responses both within and outside 8 to 20 tokens"
            )

    def reply(self, rng: random.Random) -> str:
        return rng.choice(self._replies[rng.random() < FULL_KEPT_TURNS / FULL_TURNS])

    def passage(self, rng: random.Random, tokens: int) -> str:
        start = rng.randrange(max(1, len(self.tokens) - tokens))
        return " ".join(self.tokens[start : start + tokens])


def write_inputs(text: RealText, share: float, folder: Path) -> dict[str, int]:
    """Write train.convos.txt and train.facts.txt, and return their sizes."""
    rng = random.Random(0)
    pages = max(1, round(share * FULL_PAGES))
    sizes = {"turns": round(share * FULL_TURNS), "fact_lines": round(share * FULL_FACT_LINES)}
    with (folder / "train.facts.txt").open("w", encoding="utf-8") as file:
        for page in range(pages):
            for line in _page(text, rng, page, _part(sizes["fact_lines"], pages, page)):
                file.write(_row(page, "example.org", line))
    with (folder / "train.convos.txt").open("w", encoding="utf-8") as file:
        for first in range(0, pages, INTERLEAVED_CONVERSATIONS):
            rows = [
                (position, _row(page, *cells))
                for page in range(first, min(pages, first + INTERLEAVED_CONVERSATIONS))
                for position, cells in enumerate(_thread(text, rng, _part(sizes["turns"], pages, page)))
            ]
            file.writelines(row for _, row in sorted(rows))
    return sizes


def measure(command: list[str]) -> dict[str, Any]:
    """Wall and CPU seconds, and the peak of memory summed over the command's processes."""
    start, before, peak = time.perf_counter(), os.times(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, _tree_memory(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return {
        "wall_seconds": round(time.perf_counter() - start, 1),
        "cpu_seconds": round(cpu, 1),
        "peak_megabytes": round(peak / 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sources", nargs="+", type=Path, help="sample files, or CMU_DoG's zip or folder")
    parser.add_argument("--share", nargs="+", type=float, default=[0.01], help="of the full training set")
    parser.add_argument("--num-proc", nargs="+", type=int, default=[2])
    parser.add_argument("--vectors", help="passed on to `pgchat prepare`")
    args = parser.parse_args()
    text = RealText(args.sources)
    for share in args.share:
        with tempfile.TemporaryDirectory() as folder:
            sizes = write_inputs(text, share, Path(folder))
            for run, processes in enumerate(args.num_proc):
                command = [sys.executable, "-m", "pgchat.cli", "prepare", "dstc7", folder]
                command += ["--out", f"{folder}/prepared-{run}", "--num-proc", str(processes)]
                command += ["--vectors", args.vectors] if args.vectors else []
                print(
                    json.dumps({"share": share, **sizes, "processes": processes, **measure(command)}),
                    flush=True,
                )


def _samples(source: Path) -> Iterator[Sample]:
    if not (source.is_dir() or source.suffix == ".zip"):
        return read_samples(source, ("response",))
    corpus = CmuDog(source)
    shards = chain.from_iterable(corpus.shards(Path()).values())
    return chain.from_iterable(corpus.samples(shard, Counter()) for shard in shards)


def _page(text: RealText, rng: random.Random, page: int, lines: int) -> Iterator[str]:
    """Paragraphs among short lines, which stand for menus, tables and captions."""
    yield f"<title> {text.passage(rng, 6)} </title>"
    yield f"<p> {' '.join(f'name{page}x{number}' for number in range(NEW_WORDS_PER_PAGE))} . </p>"
    for _ in range(lines - 2):
        if rng.random() < PARAGRAPH_SHARE:
            paragraph = text.passage(rng, rng.randint(1, 2 * PARAGRAPH_TOKENS))
            yield f"<p> {paragraph} [ {rng.randrange(99)} ] </p>"
        else:
            yield text.passage(rng, rng.randint(1, 10))


def _thread(text: RealText, rng: random.Random, turns: int) -> Iterator[tuple[str, ...]]:
    """A tree: each turn answers one that came before it."""
    paths: list[list[str]] = []
    for _ in range(turns):
        history, reply = rng.choice(paths) if paths else [], text.reply(rng)
        paths.append([*history, reply])
        context = " EOS ".join(["START", *history]).split()
        if len(context) > CONTEXT_TOKENS:
            context = ["...", *context[-CONTEXT_TOKENS:]]
        yield "1", str(len(history) + 1), " ".join(context), reply


def _part(total: int, parts: int, number: int) -> int:
    """The size of part `number` when `total` is split as evenly as possible."""
    return len(range(number, total, parts))


def _row(page: int, *cells: str) -> str:
    row = "\t".join(["todayilearned", f"c{page}", *cells])
    return f"{hashlib.sha224(row.encode()).hexdigest()}\t{row}\n"


def _tree_memory(pid: int) -> int:
    """Bytes of proportional set size, which counts a page that forked processes share only once."""
    try:
        usage = Path(f"/proc/{pid}/smaps_rollup").read_text()
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except (FileNotFoundError, ProcessLookupError):  # It has just ended.
        return 0
    own = 1024 * sum(map(int, re.findall(r"^Pss: +(\d+)", usage, re.MULTILINE)))
    return own + sum(_tree_memory(int(child)) for child in children.split())


if __name__ == "__main__":
    main()
