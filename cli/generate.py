"""Write one result for each row of a sample file, in order. If it is interrupted, run it again."""

import argparse
from pathlib import Path

from ..files.writing import refuse_to_overwrite
from ..retrieval.documents.reading import STANDARD_INPUT
from .documents import add_document_option, documents_from, index_documents
from .options import (
    SAMPLES_HELP,
    add_column_options,
    add_model_options,
    add_precision_option,
    columns_from,
    pipeline_from,
    positive,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("samples", type=Path, metavar="SAMPLES", help=SAMPLES_HELP)
    parser.add_argument("--out", type=Path, required=True, help="a new JSON Lines file")
    add_document_option(parser, "the document of each sample that has none")
    parser.add_argument("--batch-size", type=positive, help="default: suits the model and the device")
    parser.add_argument("--perplexity", action="store_true", help="also score each row's `response`")
    parser.add_argument(
        "--submission",
        type=Path,
        metavar="CONVOS",
        help="write --out as the DSTC7 submission file for this test.convos.txt",
    )
    add_column_options(parser)
    add_precision_option(parser)
    add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    refuse_to_overwrite(args.out)
    if args.out.is_dir() or args.out.suffix.lower() in (".csv", ".gz", ".json", ".parquet", ".tsv", ".xlsx"):
        raise ValueError(f"--out {args.out} must name a plain {'text' if args.submission else '.jsonl'} file")

    from ..inference.replying import launched_processes, write_replies

    processes = launched_processes()
    if processes.num_processes > 1 and STANDARD_INPUT in args.document:
        raise ValueError("several processes cannot share standard input; give --document a file")
    documents = documents_from(args)
    if processes.num_processes > 1 or processes.device.type == "cpu":
        args.device = args.device or processes.device
    chat = pipeline_from(args)
    index_documents(chat, documents)
    options = {"batch_size": args.batch_size, "seed": args.seed, "score_response": args.perplexity}
    write_replies(
        chat, args.samples, args.out, args.submission, columns_from(args), document=documents, **options
    )
    processes.destroy_process_group()
