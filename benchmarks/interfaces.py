"""What each interface adds to the model's own work, on a real sample file."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from timing import describe_machine, interleaved_medians, print_ratios

from pgchat import load_pipeline
from pgchat.data_scripts.samples.files import Sample, read_samples
from pgchat.text.samples import document_parts

PGCHAT = [sys.executable, "-m", "pgchat.cli"]
IMPORTS = "import torch, spacy, nltk, sklearn; from transformers import Pipeline, PreTrainedModel"


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def time_start_up(model_flags: list[str]) -> None:
    document = Path(__file__).parents[1] / "examples" / "lighthouse.txt"
    functions = {
        "importing the libraries": partial(run, sys.executable, "-c", IMPORTS),
        "pgchat chat --say": partial(
            run, *PGCHAT, "chat", "--document", document, "--say", "Who built it?", *model_flags
        ),
        "pgchat --help": partial(run, *PGCHAT, "--help"),
    }
    print_ratios("Start-up", interleaved_medians(functions, 3))


def time_turns(chat: Any, rows: list[Sample]) -> None:
    text = "\n\n".join(dict.fromkeys(part for row in rows for part in document_parts(row.get("document"))))
    for size in (2_000, 100_000, 10_000_000):
        document = (text * (size // len(text) + 1))[:size]
        start = time.perf_counter()
        chat({"history": rows[0]["history"], "document": document})
        first = time.perf_counter() - start
        samples = [{"history": row["history"], "document": document} for row in rows[:21]]
        inputs = [chat.processor(**sample).to(chat.device) for sample in samples]
        bare, whole = iter(inputs), iter(samples)
        functions = {
            "generate alone": lambda bare=bare: chat.model.generate(**next(bare)),
            "a warm turn": lambda whole=whole: chat(next(whole)),
        }
        seconds = interleaved_medians(functions, len(samples) - 1) | {"the first turn": first}
        print_ratios(f"Chat about {size:,} characters", seconds)


def time_batch(chat: Any, rows: list[Sample], model_flags: list[str], scratch: Path) -> None:
    (scratch / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    encoded = sorted((chat.processor.encode(row["history"], row.get("document")) for row in rows), key=len)
    size = chat.default_batch_size()
    batches = [
        chat.processor.collate(encoded[start : start + size]).to(chat.device)
        for start in range(0, len(rows), size)
    ]
    start = time.perf_counter()
    for batch in batches:
        chat.model.generate(**batch)
    middle = time.perf_counter()
    run(*PGCHAT, "generate", scratch / "in.jsonl", "--out", scratch / "out.jsonl", *model_flags)
    seconds = {
        "generate alone": middle - start,
        "pgchat generate, with start-up": time.perf_counter() - middle,
    }
    print_ratios(f"{len(rows):,} rows", seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--rows", type=int, default=5000)
    args = parser.parse_args()
    print(describe_machine())
    rows, model_flags = (
        list(islice(read_samples(args.samples), args.rows)),
        ["--model", args.model] if args.model else [],
    )
    chat = load_pipeline(args.model)
    time_start_up(model_flags)
    time_turns(chat, rows)
    with tempfile.TemporaryDirectory() as scratch:
        time_batch(chat, rows, model_flags, Path(scratch))


if __name__ == "__main__":
    main()
