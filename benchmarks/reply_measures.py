"""Measures of replies about unseen documents. They read only text, so they suit any system."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import mean

from pgchat.data_scripts.samples.files import Sample
from pgchat.evaluation.grounding import grounding_flags
from pgchat.evaluation.overlap import plain_words, unigram_f1
from pgchat.retrieval.index import index_document
from pgchat.text.samples import document_parts


def measures(rows: Sequence[Sample]) -> dict[str, float]:
    """`rows` have a `reply` and a `response`, and may have an `answer` and `spans`."""
    bigrams = [pair for row in rows for pair in pairwise(plain_words(row["reply"]))]
    scores = {
        "words": mean(len(row["reply"].split()) for row in rows),
        "F1": 100 * mean(unigram_f1(row["reply"], [row["response"]]) for row in rows),
        "distinct-2": len(set(bigrams)) / max(len(bigrams), 1),
        "invented %": 100 * mean(grounding_flags(rows)["unsupported"]),
    }
    if asked := [row for row in rows if row.get("answer")]:
        scores["holds answer %"] = 100 * mean(_holds(row["reply"], row["answer"]) for row in asked)
    if "spans" in rows[0]:
        scores["spliced or cut %"] = 100 * mean(_splices(row) or _cuts_a_name(row) for row in rows)
        scores["grounded %"] = 100 * mean(row["grounded"] for row in rows)
    return scores


def _holds(reply: str, answer: str) -> bool:
    return f" {' '.join(plain_words(answer))} " in f" {' '.join(plain_words(reply))} "


def _splices(row: Sample) -> bool:
    """Whether words of two sentences stand together with no stop, colon or semicolon between them."""
    sentences, last = index_document(tuple(document_parts(row["document"]))).sentences, None
    for span in row["spans"]:
        if span["source"] == "document" and re.search(r"\w", span["text"]):
            here = next(s for s in sentences if s.part == span.get("index", 0) and span["start"] < s.end)
            if last not in (None, here):
                return True
            last = here
        if re.search(r"[.!?;:]\W*$", span["text"]):
            last = None
    return False


def _cuts_a_name(row: Sample) -> bool:
    """Whether a copied span ends on a capitalised word, and the reply lacks the one that follows it."""
    parts = document_parts(row["document"])
    for span in row["spans"]:
        if span["source"] == "document":
            text = parts[span.get("index", 0)]
            before = re.search(r"\b(?!(?:The|A|An|In)$)[A-Z]\w*$", text[span["start"] : span["end"]])
            after = re.match(r" [A-Z]\w*", text[span["end"] :])
            if before and after and (before[0] + after[0]).lower() not in row["reply"].lower():
                return True
    return False
