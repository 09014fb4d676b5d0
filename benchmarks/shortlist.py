"""What it costs in answers to embed only the passages that words shortlist, as for a very long request."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

from questions import read_questions, replies_to
from workloads import write_documents, write_folder

from pgchat import load_pipeline, read_documents
from pgchat.evaluation.answers import figures, judge
from pgchat.evaluation.confidence import at_threshold
from pgchat.evaluation.report import figures_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="about folders, which are pooled with a million words")
    parser.add_argument("--corpus", type=Path, help="a sample file to take those words from (default: docs/)")
    parser.add_argument("--cache", type=Path, help="keep the vectors here between runs")
    args = parser.parse_args()
    rows, table = read_questions(args.questions), {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PGCHAT_CACHE"] = str(args.cache or Path(scratch, "cache"))
        write_folder(folder := Path(scratch, "pages"), args.corpus, 1_000_000)
        for source, pages in {row["source"]: row["document"] for row in rows}.items():
            write_documents(folder / source, pages)
        pooled = read_documents(folder)
        # With text that is not from a file, it is a call's own document.
        documents = {"Embedded whole": pooled, "Shortlisted": pooled | {"note": "Sent with a call."}}
        for name, document in documents.items():
            chat, asked = load_pipeline(), [row | {"document": document} for row in rows]
            verdicts = judge(replies_to(asked, partial(chat.stream, min_confidence=0)))
            table[f"{name}, never declining"] = figures(verdicts)
            table[f"{name}, by default"] = figures(at_threshold(verdicts, chat.processor.min_confidence))
    print(figures_table(f"{sum(map(len, pooled.values())):,} characters", table))


if __name__ == "__main__":
    main()
