"""Score replies: how often they are right or decline, how grounded they are, and as DSTC7 did."""

import argparse
import json
import sys
from pathlib import Path

from ..text.samples import FIELDS
from .documents import add_document_option, documents_from
from .options import add_column_options, columns_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "replies",
        nargs="+",
        type=Path,
        metavar="REPLIES",
        help="a .jsonl file from `pgchat generate`, or a DSTC7 submission",
    )
    parser.add_argument("--refs", type=Path, metavar="FILE", help="DSTC7's test.refs, matched by hash")
    parser.add_argument("--keys", type=Path, metavar="FILE", help="score only these ids, one on each line")
    parser.add_argument("--meteor-jar", type=Path, metavar="JAR", help="meteor-1.5.jar; needs Java")
    parser.add_argument(
        "--resamples",
        type=int,
        default=1000,
        metavar="N",
        help="bootstrap resamples; 0 for no intervals (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0, help="seed of the resampling (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print every score, one object for each file")
    add_document_option(parser, "the document of each row that has none, as given to `pgchat generate`")
    add_column_options(parser, ("reply", *FIELDS))


def run(args: argparse.Namespace) -> None:
    from ..evaluation.confidence import THRESHOLDS
    from ..evaluation.reply_files import read_keys, read_references, read_replies
    from ..evaluation.report import answer_tables, report
    from ..evaluation.table import render_table
    from ..files.reading import located

    references = read_references(args.refs) if args.refs else None
    keys = read_keys(args.keys) if args.keys else None
    stems_differ = len({path.stem for path in args.replies}) == len(args.replies)
    documents, systems = documents_from(args), {}
    for path in args.replies:
        rows = read_replies(path, references, keys, columns_from(args))
        if documents:
            rows = [row | {"document": row.get("document") or documents} for row in rows]
        with located(path):
            scores = report(rows, resamples=args.resamples, seed=args.seed, meteor_jar=args.meteor_jar)
        systems[path.stem if stems_differ else str(path)] = scores
    with_overlap = {system: scores for system, scores in systems.items() if "items" in scores}
    if with_overlap and args.meteor_jar is None:
        print("METEOR is left out; to include it, point --meteor-jar to meteor-1.5.jar.", file=sys.stderr)
    if any(len(scores["trade"]) < len(THRESHOLDS) for scores in systems.values() if "trade" in scores):
        print("For lower thresholds too, run `pgchat generate` with --min-confidence 0.", file=sys.stderr)
    if args.json:
        for system, scores in systems.items():
            print(json.dumps({"system": system, **scores}))
        return
    blocks = [render_table(with_overlap)] if with_overlap else []
    for system, scores in systems.items():
        if tables := answer_tables(scores):
            blocks += [f"Answers in {system}:", *tables]
    print("\n\n".join(blocks))
