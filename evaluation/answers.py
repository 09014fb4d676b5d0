"""Whether replies answer their questions: right, declined, precision, words and complete."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

from ..data_scripts.samples.fields import plain_name
from ..data_scripts.samples.labels import Labels, evidence_texts, truth
from ..files.reading import located
from ..text.answer_terms import answer_terms
from ..text.turns import history_turns

Row = Mapping[str, Any]
Figures = dict[str, float]

MEAN = "mean"
_ARTICLES = frozenset({"a", "an", "the"})
# A longer text is a passage, of which a reply may hold only a part.
_MAX_SHORT_WORDS = 6
_MIN_SHARED_PAIRS = 3
_MIN_RESPONSE_SHARE = 0.6
# Fewer unanswerable questions would make one source's noise a large part of the mean.
_MIN_UNANSWERABLE = 16
_KINDS_WITH_STEPS = ("list", "how_to")


class Verdict(NamedTuple):
    source: str
    kind: str | None
    answerable: bool
    answered: bool
    is_right: bool
    words: int
    complete: float | None
    confidence: float | None


def score_answers(verdicts: Sequence[Verdict]) -> dict[str, Figures]:
    """The figures of each source, and under `MEAN` their mean. Shares are from 0 to 1."""
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[f"{MEAN} (source)" if verdict.source == MEAN else verdict.source].append(verdict)
    table = {source: figures(group) for source, group in groups.items()}
    few = [source for source, own in table.items() if own["unanswerable"] < _MIN_UNANSWERABLE]
    for source in few if len(few) < len(table) else ():
        table[source].pop("declined", None)
    names = dict.fromkeys(name for own in table.values() for name in own)
    means = {name: fmean(own[name] for own in table.values() if name in own) for name in names}
    totals = {name: sum(own[name] for own in table.values()) for name in ("questions", "unanswerable")}
    return table | {MEAN: means | totals}


def figures(verdicts: Sequence[Verdict]) -> Figures:
    """Of all the verdicts together. A share of no questions is left out."""
    answered = [one for one in verdicts if one.answered]
    samples: dict[str, Sequence[float]] = {
        "right": [one.is_right for one in verdicts if one.answerable],
        "declined": [not one.answered for one in verdicts if not one.answerable],
        "precision": [one.is_right for one in answered] or [0],
        "words": [one.words for one in answered] or [0],
        "complete": [one.complete for one in answered if one.complete is not None],
    }
    counts = {"questions": len(verdicts), "unanswerable": len(samples["declined"])}
    return {name: fmean(values) for name, values in samples.items() if values} | counts


def judge(rows: Iterable[Row]) -> list[Verdict]:
    """A verdict on each row's `reply`. Remarks and small talk have none."""
    verdicts = []
    for number, row in enumerate(rows, start=1):
        with located(f"item {row.get('id') or number}"):
            labels = Labels.of(row)
            if labels.intent in (None, "question"):
                verdicts.append(_verdict(row, labels))
    return verdicts


def holds_answer(reply: str, row: Row, labels: Labels | None = None) -> bool:
    """By the first of these that the row has:

    1. Key phrases, with a `file` or without `evidence`: the reply holds one.
    2. Evidence: the reply holds most of one passage, or a short key phrase other than yes or no.
    3. An ideal response: the reply holds most of it, or of the content words that it adds to the question.
    """
    labels, said = labels or Labels.of(row), _words(reply)
    phrases = list(map(_words, labels.answers))
    if phrases and (labels.file or not labels.evidence):
        return any(_holds(said, phrase) for phrase in phrases)
    # A range says nothing without the document, which `generate --document` leaves out of its rows.
    has_text = row.get("document") or all(isinstance(item, str) for item in labels.evidence)
    if labels.evidence and (has_text or not (phrases or _responses(row))):
        passages = evidence_texts(labels, row.get("document"))
        short = (one for one in phrases if len(one) <= _MAX_SHORT_WORDS and one not in (["yes"], ["no"]))
        return any(_holds_most(said, _words(text)) for text in passages) or any(
            _holds(said, phrase) for phrase in short
        )
    question = answer_terms("".join(history_turns(row.get("history"))[-1:]))
    for response in _responses(row):
        added = answer_terms(response) - question
        if _holds_most(said, _words(response)) or (
            added and len(added & answer_terms(reply)) >= _MIN_RESPONSE_SHARE * len(added)
        ):
            return True
    return any(_holds(said, phrase) for phrase in phrases)


def _verdict(row: Row, labels: Labels) -> Verdict:
    reply = row.get("reply")
    if not isinstance(reply, str):
        raise ValueError(f"it has no reply, only {reply!r:.80}")
    answerable = labels.answerable
    has_answer = bool(labels.answers or labels.evidence or _responses(row))
    if not has_answer and (answerable or (answerable is None and not row.keys() & {"response", "answers"})):
        raise ValueError("it has no `answers`, `evidence` or `response` to score against")
    answerable = has_answer and answerable is not False
    other = {plain_name(str(name)): value for name, value in row.items()}
    grounded = truth(other.get("grounded"), "grounded")
    answered = bool(reply.strip()) if grounded is None else grounded
    is_right = answerable and answered and holds_answer(reply, row, labels)
    kind, ideal = str(other.get("kind") or "") or None, Counter(_words(row.get("response") or ""))
    complete = None
    if is_right and ideal and kind in _KINDS_WITH_STEPS:
        complete = (ideal & Counter(_words(reply))).total() / ideal.total()
    source, confidence = str(other.get("source") or "all"), _confidence(other.get("confidence"))
    return Verdict(source, kind, answerable, answered, is_right, len(reply.split()), complete, confidence)


def _confidence(value: Any) -> float | None:
    if value in (None, ""):
        return None
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"`confidence` must be a number from 0 to 1, not {value!r:.80}")


def _responses(row: Row) -> list[str]:
    references = row.get("references") or []
    texts = [row.get("response"), *(references if isinstance(references, list) else [references])]
    return [text for text in texts if isinstance(text, str) and text.strip()]


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in _ARTICLES]


def _holds(said: list[str], phrase: list[str]) -> bool:
    starts = range(len(said) - len(phrase) + 1)
    return bool(phrase) and any(said[start : start + len(phrase)] == phrase for start in starts)


def _holds_most(said: list[str], passage: list[str]) -> bool:
    """All of the passage, or half of the word pairs of the shorter of the two."""
    if len(passage) <= _MAX_SHORT_WORDS:
        return _holds(said, passage)
    own, wanted = set(pairwise(said)), set(pairwise(passage))
    shared = len(own & wanted)
    return _holds(said, passage) or (shared >= _MIN_SHARED_PAIRS and 2 * shared >= min(len(own), len(wanted)))
