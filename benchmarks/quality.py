"""A model's replies beside two baselines: quoting Eq. 1's best sentence, and flan-t5-small."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from reply_measures import measures
from timing import describe_machine
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from pgchat import load_pipeline
from pgchat.data_scripts.samples.files import Sample, read_samples
from pgchat.retrieval.context import Conversation
from pgchat.retrieval.index import DocumentIndex
from pgchat.retrieval.sentence_retrievers import PaperRetriever
from pgchat.text.samples import document_parts
from pgchat.text.turns import history_turns, read_turns

PEER = "google/flan-t5-small"


def best_sentence(idf: Any, row: Sample) -> Sample:
    index = DocumentIndex(tuple(document_parts(row["document"])))
    best = index.sentences[
        PaperRetriever(idf).scores(Conversation.of(read_turns(row["history"]), 10**6), index).argmax()
    ]
    return row | {"reply": index.parts[best.part][best.start : best.end]}


def peer() -> Callable[[Sample], Sample]:
    tokenizer, model = AutoTokenizer.from_pretrained(PEER), AutoModelForSeq2SeqLM.from_pretrained(PEER)

    def reply(row: Sample) -> Sample:
        document, turns = " ".join(document_parts(row["document"])), "\n".join(history_turns(row["history"]))
        task = "answer the question" if row.get("answer") else "write the next turn of the conversation"
        prompt = tokenizer(f"Read the text and {task}.\n\n{document}\n\n{turns}", return_tensors="pt")
        tokens = model.generate(**prompt, max_new_tokens=48)
        return row | {"reply": tokenizer.decode(tokens[0], skip_special_tokens=True)}

    return reply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, nargs="+")
    parser.add_argument("--model")
    args = parser.parse_args()
    print(describe_machine())
    chat = load_pipeline(args.model, device="cpu")
    systems = {"pgchat": chat, "best sentence": partial(best_sentence, chat.processor.idf), PEER: peer()}
    for path in args.samples:
        rows = list(read_samples(path))
        results: dict[str, list[Sample]] = {name: [] for name in systems}
        # The systems take turns, one row at a time; the first row is run twice, to warm them.
        for row in [rows[0], *rows]:
            for name, system in systems.items():
                start = time.perf_counter()
                results[name].append(system(row) | {"seconds": time.perf_counter() - start})
        print(f"\n{path.name}, {len(rows)} rows")
        for name, (_, *replies) in results.items():
            scores = measures(replies) | {"ms a reply": 1000 * mean(row["seconds"] for row in replies)}
            print(f"  {name}: " + ", ".join(f"{measure} {value:.2f}" for measure, value in scores.items()))


if __name__ == "__main__":
    main()
