"""All that `pgchat evaluate` says of one file: the scores that its rows allow, and their tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..data_scripts.samples.fields import plain_name
from .answers import MEAN, Figures, Row, judge, score_answers
from .confidence import calibration, trade
from .scoring import UNDISCLOSED, score_replies
from .table import markdown_table

_LABELS = {"answers", "evidence", "answerable"}
_ANSWER_COLUMNS = {
    "right": ".1%",
    "declined": ".1%",
    "precision": ".1%",
    "words": ".1f",
    "complete": ".1%",
    "questions": "d",
    "unanswerable": "d",
}


def are_questions(rows: Sequence[Row]) -> bool:
    """Whether rows have labels, or else a `response` and a way to tell that a reply declines."""
    names = {plain_name(str(name)) for row in rows for name, value in row.items() if value not in (None, [])}
    responses = [row["response"] for row in rows if "response" in row]
    if names & _LABELS:
        return True
    has_answers = len(responses) == len(rows) and any(responses) and UNDISCLOSED not in responses
    return has_answers and ("grounded" in names or not all(responses))


def report(rows: Sequence[Row], **options: Any) -> dict[str, Any]:
    """`score_replies`, which takes `options`, and for questions `answers`, `trade` and `calibration`."""
    if not are_questions(rows):
        return score_replies(rows, **options)
    verdicts = judge(rows)
    with_references = [row for row in rows if row.get("references") or row.get("response")]
    scores = score_replies(with_references, **options) if with_references else {}
    if verdicts:
        scores["answers"] = score_answers(verdicts)
    if any(verdict.confidence is not None for verdict in verdicts):
        scores |= {"trade": trade(verdicts), "calibration": calibration(verdicts)}
    return scores


def answer_tables(scores: Mapping[str, Any]) -> list[str]:
    sources = dict(scores.get("answers", {}))
    if len(sources) == 2:  # one source is its own mean
        del sources[MEAN]
    thresholds = {f"{row['min_confidence']:g}": row for row in scores.get("trade", ())}
    bands = {f"{row['from']:g} to {row['to']:g}": row for row in scores.get("calibration", ())}
    tables = [
        ("Source", sources, _ANSWER_COLUMNS),
        ("min_confidence", thresholds, dict.fromkeys(["right", "declined", "precision"], ".1%")),
        ("Band", bands, {"confidence": ".1%", "right": ".1%", "replies": "d"}),
    ]
    return [figures_table(*table) for table in tables if table[1]]


def figures_table(
    title: str, rows: Mapping[str, Figures], columns: Mapping[str, str] = _ANSWER_COLUMNS
) -> str:
    """`columns` gives each figure's number format. One that no row has is left out."""
    shown = [name for name in columns if any(name in row for row in rows.values())]
    cells = [
        [label, *(format(row[name], columns[name]) if name in row else "" for name in shown)]
        for label, row in rows.items()
    ]
    return markdown_table([[title, *map(str.capitalize, shown)], *cells])
