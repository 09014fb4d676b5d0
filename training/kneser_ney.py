"""Interpolated modified Kneser-Ney trigram estimation, with the results of KenLM's `lmplz -o 3`."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..files.writing import staged

Ngram = tuple[str, ...]

ORDER = 3
START, END, UNKNOWN = "<s>", "</s>", "<unk>"
# Discounts for counts of 1, 2, and 3 or more, used when the corpus is too small to estimate them.
FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)

_RESERVED = {START, END, UNKNOWN, "<UNK>"}
# kenlm ends a word at these characters, both in an ARPA file and in a sentence to score.
_WORD = re.compile(r"[^\s\0]+", re.ASCII)


def write_arpa(sentences: Iterable[Sequence[str]], path: Path) -> None:
    """Estimate a model from sentences of words. kenlm's own marks, such as `<s>`, are skipped."""
    occurrences = _count_ngrams(sentences)
    if not occurrences[0]:
        raise ValueError("a language model needs at least one sentence")
    probabilities, backoffs = _estimate(occurrences)
    with staged(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _arpa_lines(probabilities, backoffs))


def _count_ngrams(sentences: Iterable[Sequence[str]]) -> list[Counter[Ngram]]:
    """One table for each order, unigrams first, each in order of first appearance."""
    occurrences: list[Counter[Ngram]] = [Counter() for _ in range(ORDER)]
    for sentence in sentences:
        words = [START, *(word for word in _WORD.findall(" ".join(sentence)) if word not in _RESERVED), END]
        for order, table in enumerate(occurrences, start=1):
            table.update(tuple(words[start : start + order]) for start in range(len(words) - order + 1))
    del occurrences[0][START,]  # It is never predicted.
    return occurrences


def _estimate(occurrences: list[Counter[Ngram]]) -> tuple[dict[Ngram, float], dict[Ngram, float]]:
    """The probability of each n-gram's last word, and the weight each context gives the order below."""
    uniform = 1 / (len(occurrences[0]) + 1)  # The extra one is the unknown word.
    probabilities: dict[Ngram, float] = {}
    backoffs: dict[Ngram, float] = defaultdict(float)
    miscounted = _miscounted_by_lmplz(occurrences)
    for counts in _adjusted_counts(occurrences):
        discounts = _discounts(miscounted.get(ngram, count) for ngram, count in counts.items())
        context_totals: Counter[Ngram] = Counter()
        for ngram, count in counts.items():
            context_totals[ngram[:-1]] += count
        for ngram, count in counts.items():
            backoffs[ngram[:-1]] += discounts[min(count, 3) - 1] / context_totals[ngram[:-1]]
        for ngram, count in counts.items():
            kept = (count - discounts[min(count, 3) - 1]) / context_totals[ngram[:-1]]
            lower_order = probabilities[ngram[1:]] if len(ngram) > 1 else uniform
            probabilities[ngram] = kept + backoffs[ngram[:-1]] * lower_order
    return {(UNKNOWN,): backoffs[()] * uniform, (START,): 1.0, **probabilities}, backoffs


def _adjusted_counts(occurrences: list[Counter[Ngram]]) -> Iterator[dict[Ngram, int]]:
    """Below the top order, an n-gram counts the distinct words before it, unless none can be."""
    for order in range(1, ORDER):
        predecessors = Counter(longer[1:] for longer in occurrences[order])
        yield {
            ngram: count if ngram[0] == START else predecessors[ngram]
            for ngram, count in occurrences[order - 1].items()
        }
    yield occurrences[-1]


def _miscounted_by_lmplz(occurrences: list[Counter[Ngram]]) -> dict[Ngram, int]:
    """When lmplz fits discounts, the n-gram that it sorts last in each order has its plain count.

    It sorts from the last word backwards, by each word's first appearance. On a small corpus that one
    count can decide whether an order falls back, so matching lmplz means doing the same.
    """
    words = [START, END, *(word for (word,) in occurrences[0] if word != END)]
    rank = {word: index for index, word in enumerate(words)}
    miscounted = {}
    for table in occurrences[:-1]:
        last = max(table, key=lambda ngram: [rank[word] for word in reversed(ngram)])
        miscounted[last] = table[last]
    return miscounted


def _discounts(counts: Iterable[int]) -> tuple[float, ...]:
    """Chen and Goodman's estimate from the number of n-grams with each count."""
    with_count = Counter(counts)
    if not all(with_count[count] for count in (1, 2, 3)):
        return FALLBACK_DISCOUNTS
    scale = with_count[1] / (with_count[1] + 2 * with_count[2])
    discounts = tuple(
        count - (count + 1) * scale * with_count[count + 1] / with_count[count] for count in (1, 2, 3)
    )
    # A discount of zero could leave a context with nothing for unseen words.
    return discounts if min(discounts) > 0 else FALLBACK_DISCOUNTS


def _arpa_lines(probabilities: dict[Ngram, float], backoffs: dict[Ngram, float]) -> Iterator[str]:
    sections = {n: [ngram for ngram in probabilities if len(ngram) == n] for n in range(1, ORDER + 1)}
    yield "\\data\\"
    yield from (f"ngram {order}={len(ngrams)}" for order, ngrams in sections.items())
    for order, ngrams in sections.items():
        yield f"\n\\{order}-grams:"
        for ngram in ngrams:
            entry = f"{math.log10(probabilities[ngram]):.8g}\t{' '.join(ngram)}"
            yield entry if order == ORDER else f"{entry}\t{math.log10(backoffs.get(ngram, 1)):.8g}"
    yield "\n\\end\\"
