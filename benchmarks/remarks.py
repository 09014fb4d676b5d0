"""Replies to remarks: the share that are grounded, their F1, and whether they find the topic among all."""

import argparse
from pathlib import Path
from statistics import fmean

from questions import read_questions, replies_to

from pgchat import load_pipeline
from pgchat.evaluation.overlap import unigram_f1
from pgchat.evaluation.report import figures_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "samples", type=Path, help="JSON Lines with `topic`, `history`, `document`, `response`"
    )
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--device")
    args = parser.parse_args()

    chat, rows = load_pipeline(args.model, device=args.device), read_questions(args.samples)
    # A file's name is part of what retrieval reads, so the pooled documents have none.
    topics = {row["document"]: row["topic"] for row in rows}
    documents, scores = list(topics), {}
    for name, samples in (("Its own", rows), ("All topics", [row | {"document": documents} for row in rows])):
        results = replies_to(samples, chat.stream)
        scores[name] = {
            "grounded": fmean(result["grounded"] for result in results),
            "f1": fmean(unigram_f1(result["reply"], [result["response"]]) for result in results),
            "words": fmean(len(result["reply"].split()) for result in results),
        }
    quoted = [
        {topics[documents[span["index"]]] for span in result["spans"] if span["source"] == "document"}
        for result in results
    ]
    scores["All topics"]["right topic"] = fmean(
        result["grounded"] and own == {result["topic"]} for result, own in zip(results, quoted, strict=True)
    )
    print(f"{len(rows)} remarks on {len(set(topics.values()))} topics. A reply that declines has no topic.\n")
    print(
        figures_table(
            "Document", scores, {"grounded": ".1%", "f1": ".1%", "words": ".1f", "right topic": ".1%"}
        )
    )


if __name__ == "__main__":
    main()
