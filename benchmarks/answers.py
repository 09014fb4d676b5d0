"""How often a model's replies hold the answer, how often it declines, and whether its confidence is true.

The model runs once and never declines; the figures at each threshold follow from its confidence.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from questions import read_questions, replies_to

from pgchat import load_pipeline
from pgchat.data_scripts.samples.files import Sample
from pgchat.evaluation.answers import MEAN, Verdict, figures, holds_answer, judge, score_answers
from pgchat.evaluation.confidence import at_threshold, calibration, trade
from pgchat.evaluation.report import answer_tables, figures_table
from pgchat.recipes.recipe import DataSettings
from pgchat.retrieval.context import Collection
from pgchat.retrieval.embedder import Embedder
from pgchat.retrieval.hybrid import HybridRetriever, Scorer
from pgchat.text.query import Query
from pgchat.text.turns import history_turns

N_BEST = 3
# Fewer replies say little about a band of confidence.
MIN_BAND_REPLIES = 5


def best_passages(embedder: str, samples: Sequence[Sample]) -> Iterator[Sample]:
    """The baseline: retrieval alone, untuned. Its `confidence` is only the passage's cosine similarity."""
    retriever = HybridRetriever(Embedder.from_base(embedder))
    for sample in samples:
        index = retriever.index(Collection.of(sample["document"]))
        scorer = Scorer(retriever.embedder, index, Query.of(history_turns(sample["history"])))
        if not (best := scorer.ranked_passages()[:N_BEST]):
            yield {"reply": "", "grounded": False, "confidence": 0.0, "candidates": []}
            continue
        texts = [" ".join(map(index.outline.text, index.outline.passages[passage])) for passage in best]
        similarity = float(np.clip(scorer.similarities[best[0], 0], 0, 1))
        candidates = [{"reply": text} for text in texts]
        yield {"reply": texts[0], "grounded": True, "confidence": similarity, "candidates": candidates}


def best_replies(result: Sample) -> list[str]:
    """A model without a reader gives its candidates only as words."""
    ranked = sorted(result["candidates"], key=lambda candidate: not candidate.get("chosen"))
    texts = [candidate.get("reply") or " ".join(candidate["words"]) for candidate in ranked[1:N_BEST]]
    return [result["reply"], *texts] if result["grounded"] else []


def write_replies(results: Sequence[Sample], path: Path) -> None:
    """In the questions' order, without the bulky fields. A row keeps its document unless that is a folder."""
    with path.open("w", encoding="utf-8") as file:
        for result in results:
            left_out = {"candidates", "spans", *["document"] * ("file" in result)}
            row = {name: value for name, value in result.items() if name not in left_out}
            file.write(json.dumps(row | {"best_replies": best_replies(result)}) + "\n")


def plot_calibration(verdicts: Sequence[Verdict], path: Path) -> None:
    bands = [band for band in calibration(verdicts, bins=10) if band["replies"] >= MIN_BAND_REPLIES]
    figure, axes = plt.subplots(figsize=(4.5, 4.5), layout="constrained")
    axes.plot([0, 1], [0, 1], "--", color="grey", label="Perfect calibration")
    confidence, right = ([band[name] for band in bands] for name in ("confidence", "right"))
    axes.plot(confidence, right, "o-", label="Measured, with the number of replies")
    for band, point in zip(bands, zip(confidence, right, strict=True), strict=True):
        axes.annotate(str(band["replies"]), point, xytext=(5, -11), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Confidence", ylabel="Share of replies that are right")
    axes.legend(loc="upper left", frameon=False)
    figure.savefig(path, dpi=150)


def tables(results: Sequence[Sample], verdicts: Sequence[Verdict], threshold: float) -> Iterator[str]:
    yield figures_table("Never declining", score_answers(verdicts))
    if threshold:
        yield figures_table(
            f"At min_confidence {threshold}", score_answers(at_threshold(verdicts, threshold))
        )
    among_best = [
        verdict._replace(is_right=any(holds_answer(text, result) for text in best_replies(result)))
        for verdict, result in zip(verdicts, results, strict=True)
    ]
    yield figures_table(f"Best {N_BEST}", {MEAN: score_answers(among_best)[MEAN]}, {"right": ".1%"})
    if kinds := sorted({verdict.kind for verdict in verdicts if verdict.kind and verdict.answerable}):
        by_kind = {kind: figures([one for one in verdicts if one.kind == kind]) for kind in kinds}
        yield figures_table(
            "Kind, never declining", by_kind, {"right": ".1%", "words": ".1f", "questions": "d"}
        )
    if any(verdict.confidence is not None for verdict in verdicts):
        yield from answer_tables({"trade": trade(verdicts), "calibration": calibration(verdicts)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="JSON Lines, packed or not")
    parser.add_argument(
        "--out", type=Path, required=True, help="a folder for replies.jsonl and calibration.png"
    )
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--device")
    parser.add_argument("--precision", default="auto")
    parser.add_argument(
        "--baseline", action="store_true", help="no model: the best passage by meaning and BM25"
    )
    parser.add_argument("--embedder", default=DataSettings().embedder, help="the baseline's")
    parser.add_argument("--sources", nargs="+", default=[], help="only these")
    parser.add_argument("--limit", type=int, help="only the first rows")
    args = parser.parse_args()

    rows = read_questions(args.questions, args.sources)[: args.limit]
    args.out.mkdir(parents=True, exist_ok=True)
    if args.baseline:
        results, threshold = replies_to(rows, partial(best_passages, args.embedder)), 0.0
    else:
        chat = load_pipeline(args.model, device=args.device, precision=args.precision)
        results = replies_to(rows, partial(chat.stream, min_confidence=0, with_candidates=True))
        threshold = chat.processor.min_confidence
    write_replies(results, args.out / "replies.jsonl")
    verdicts = judge(results)
    print("\n\n".join(tables(results, verdicts, threshold)))
    if any(verdict.confidence is not None for verdict in verdicts):
        plot_calibration(verdicts, args.out / "calibration.png")


if __name__ == "__main__":
    main()
