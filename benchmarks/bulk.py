"""Long jobs through the commands that users run, with each one's time and peak memory."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from commands import measure, measure_command
from timing import describe_machine
from workloads import paragraph_questions, write_folder

from pgchat.data_scripts.samples.files import Sample

_FOLDER_WORDS = 100_000


def written(rows: Iterable[Sample], path: Path) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def time_folder(args: argparse.Namespace, scratch: Path) -> None:
    write_folder(folder := scratch / "folder", args.corpus, _FOLDER_WORDS)
    rows = ({"history": row["history"]} for row in islice(paragraph_questions(args.corpus), args.rows))
    files = written(rows, scratch / "folder.jsonl"), "--out", scratch / "folder.out", "--document", folder
    measure_command(f"generate, {args.rows:,} rows about {_FOLDER_WORDS:,} new words", "generate", *files)


def time_documents(args: argparse.Namespace, scratch: Path) -> None:
    rows = islice(paragraph_questions(args.corpus), args.rows)
    files = written(rows, scratch / "own.jsonl"), "--out", scratch / "own.out"
    measure_command(f"generate, {args.rows:,} rows with a paragraph each", "generate", *files)


def time_pdf(args: argparse.Namespace, scratch: Path) -> None:
    if not args.pdf:
        sys.exit("give the file with --pdf")
    measure(
        "read_documents, the PDF", "-c", "import sys, pgchat; pgchat.read_documents(sys.argv[1])", args.pdf
    )
    shutil.rmtree(os.environ["PGCHAT_CACHE"])
    for title in ("chat --say, the PDF", "the same again"):
        measure_command(title, "chat", "--say", "How do I start?", "--document", args.pdf)


def main() -> None:
    jobs = {
        "folder": time_folder,
        "documents": time_documents,
        "pdf": time_pdf,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument(
        "--corpus", type=Path, help="a sample file of questions on paragraphs (default: docs/)"
    )
    parser.add_argument("--rows", type=int, default=5000, help="to generate")
    parser.add_argument("--pdf", type=Path)
    args = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PGCHAT_CACHE"] = str(Path(scratch, "cache"))
        for name in args.jobs:
            jobs[name](args, Path(scratch))


if __name__ == "__main__":
    main()
