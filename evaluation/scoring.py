"""Every score for one system's replies."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .bootstrap import Tally, bootstrap_intervals, mean_tally
from .cleaning import clean
from .diversity import diversity_estimates
from .grounding import grounding_flags
from .meteor import meteor_score
from .overlap import nist_and_bleu_tally, unigram_f1

Row = Mapping[str, Any]

# What DSTC7's test file has in place of each response.
UNDISCLOSED = "__UNDISCLOSED__"


def score_replies(
    rows: Sequence[Row], *, resamples: int = 0, seed: int = 0, meteor_jar: str | Path | None = None
) -> dict[str, Any]:
    """Score rows that have a `reply`, and `references` or a `response`.

    Perplexity and the grounding shares appear when the rows have the fields for them. With
    `resamples`, `intervals` maps each score but METEOR to the ends of its 95% interval.
    """
    if resamples < 0 or seed < 0:
        raise ValueError("the number of resamples and the seed cannot be negative")
    check_rows(rows)
    replies = [row["reply"] for row in rows]
    references = [_references(row) for row in rows]
    tokens = [clean(reply).split() for reply in replies]

    scores: dict[str, Any] = {"items": len(rows)}
    if meteor_jar is not None:
        scores["meteor"] = meteor_score(replies, references, Path(meteor_jar))
    tallies = [
        nist_and_bleu_tally(replies, references),
        mean_tally("avg_len", [len(reply) for reply in tokens]),
        mean_tally("f1", list(map(unigram_f1, replies, references))),
    ]
    if likelihoods := [
        (row["response_log_prob"], row["response_length"]) for row in rows if _has_log_prob(row)
    ]:
        tallies.append(Tally(np.array(likelihoods, dtype=float), _perplexity))
    if any(row.get("facts") is not None or row.get("document") is not None for row in rows):
        tallies += [mean_tally(name, flags) for name, flags in grounding_flags(rows).items()]
    diversity = diversity_estimates(tokens)

    for tally in tallies:
        scores |= tally.scores()
    scores |= {name: estimate.score for name, estimate in diversity.items()}
    if resamples:
        scores["intervals"] = {}
        for tally in tallies:
            scores["intervals"] |= bootstrap_intervals(tally, resamples, seed)
        scores["intervals"] |= {name: estimate.interval() for name, estimate in diversity.items()}
    return scores


def check_rows(rows: Sequence[Row]) -> None:
    if not rows:
        raise ValueError("there are no replies to score")
    for number, row in enumerate(rows, start=1):
        if problem := _problem(row):
            raise ValueError(f"item {row.get('id', number)}: {problem}")


def _problem(row: Row) -> str | None:
    if not isinstance(row.get("reply"), str) or row["reply"] == UNDISCLOSED:
        return f"it has no reply, only {row.get('reply')!r}"
    references = _references(row)
    if references in ([None], [UNDISCLOSED]):
        return "it has no `references` and no `response` to score against; for DSTC7, pass --refs"
    if not _is_texts(references):
        return f"references must be text, not {references!r}"
    if not (isinstance(row.get("facts"), str | None) or _is_texts(row["facts"])):
        return "`facts` must be a list of texts"
    if _has_log_prob(row) and not _is_likelihood(row["response_log_prob"], row.get("response_length")):
        return "`response_log_prob` must be a finite number, with a `response_length` of 1 or more"
    return None


def _references(row: Row) -> Any:
    references = row.get("references") or [row.get("response")]
    return [references] if isinstance(references, str) else references


def _is_texts(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _has_log_prob(row: Row) -> bool:
    return row.get("response_log_prob") is not None and row.get("response") != UNDISCLOSED


def _is_likelihood(log_prob: Any, length: Any) -> bool:
    return all(isinstance(x, int | float) and math.isfinite(x) for x in (log_prob, length)) and length >= 1


def _perplexity(sums: np.ndarray) -> dict[str, float]:
    log_prob, length = sums
    return {"perplexity": float(np.exp(-log_prob / length))}
