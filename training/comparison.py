"""A fine-tuned model beside the one that it started from, on the held-out rows."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..data_scripts.preparation.builder import VALIDATION
from ..data_scripts.preparation.prepared import PreparedData
from ..evaluation.answers import figures, judge
from ..inference.loading import load_pipeline

Comparison = dict[str, Any]


def compare_perplexities(before: float, after: float) -> Comparison:
    return {"before": {"perplexity": before}, "after": {"perplexity": after}, "worse": after > before}


def compare_answers(base: str, tuned: Path, data: PreparedData, device: str) -> Comparison:
    """Both saved models reply as in chat. The worse one answers rightly or rightly declines less often."""
    questions = [sample for sample in data.samples(VALIDATION) if sample["intent"] == "question"]
    scores, correct = {}, {}
    for name, model in (("before", base), ("after", tuned)):
        results = load_pipeline(model, device=device).stream(questions)
        verdicts = judge(tqdm(results, f"Scoring {name}", len(questions), unit="row", disable=None))
        correct[name] = sum(one.is_right if one.answerable else not one.answered for one in verdicts)
        own = figures(verdicts)
        scores[name] = {key: own.get(key) for key in ("right", "declined")} | {"correct": correct[name]}
    unanswerable = sum(not question["answerable"] for question in questions)
    counts = {"questions": len(questions), "unanswerable": unanswerable}
    return counts | scores | {"worse": correct["after"] < correct["before"]}


def describe(comparison: Comparison, base: str, tuned: Path) -> str:
    before, after = comparison["before"], comparison["after"]
    if "perplexity" in before:
        lines = [f"Held-out perplexity: {before['perplexity']:.3f} before, {after['perplexity']:.3f} after."]
    else:
        unanswerable = comparison["unanswerable"]
        kinds = [
            ("right", comparison["questions"] - unanswerable, "an answer"),
            ("declined", unanswerable, "no answer"),
        ]
        lines = [
            f"{name.title()}, of {count} held-out questions with {kind}: "
            f"{before[name]:.0%} before, {after[name]:.0%} after."
            if count
            else f"{name.title()} is not measured: there is no held-out question with {kind}."
            for name, count, kind in kinds
        ]
    if comparison["worse"]:
        lines.append(
            f"{tuned} is WORSE than {base} on the held-out rows. "
            f"Keep using {base}, or train again with more rows or lower learning rates."
        )
    return "\n".join(lines)
