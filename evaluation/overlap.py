"""Agreement with the references: BLEU and NIST as mteval computes them, and unigram F1."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from nltk.translate.nist_score import nist_length_penalty
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.helpers import extract_all_word_ngrams
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from .bootstrap import Tally
from .cleaning import clean

Ngram = tuple[str, ...]

MAX_ORDER = 4
_ORDERS = range(1, MAX_ORDER + 1)
_MTEVAL_TOKENIZER = Tokenizer13a()
_ARTICLES = {"a", "an", "the"}


def nist_and_bleu_tally(replies: Sequence[str], references: Sequence[Sequence[str]]) -> Tally:
    """NLTK's own NIST keeps each item's best reference, where mteval pools them, so it is not used."""
    in_references: Counter[Ngram] = Counter()
    items = []
    for reply, item_references in zip(replies, references, strict=True):
        reply_ngrams, length = _mteval_ngrams(reply)
        matches: Counter[Ngram] = Counter()
        lengths = []
        for reference_ngrams, reference_length in map(_mteval_ngrams, item_references):
            in_references.update(reference_ngrams.elements())
            in_references[()] += reference_length
            matches |= reply_ngrams & reference_ngrams
            lengths.append(reference_length)
        items.append((matches, length, lengths))
    return Tally(np.array([_statistics(*item, in_references) for item in items]), _nist_and_bleu)


def unigram_f1(reply: str, references: Sequence[str]) -> float:
    """F1 against the closest reference, ignoring case, punctuation and articles."""
    words = Counter(plain_words(reply))
    return max(
        2 * (words & other).total() / max(words.total() + other.total(), 1)
        for other in map(Counter, map(plain_words, references))
    )


def _mteval_ngrams(text: str) -> tuple[Counter[Ngram], int]:
    return extract_all_word_ngrams(_MTEVAL_TOKENIZER(clean(text) or "__empty__"), 1, MAX_ORDER)


def _statistics(
    matches: Counter[Ngram], length: int, reference_lengths: list[int], in_references: Counter[Ngram]
) -> list[float]:
    matched, information = [0.0] * MAX_ORDER, [0.0] * MAX_ORDER
    for ngram, count in matches.items():
        # mteval treats the context "0" as no context, because "0" is false in Perl.
        context = () if ngram[:-1] == ("0",) else ngram[:-1]
        matched[len(ngram) - 1] += count
        information[len(ngram) - 1] += count * math.log2(in_references[context] / in_references[ngram])
    proposed = [max(length - order + 1, 0) for order in _ORDERS]
    closest_length = min(reference_lengths, key=lambda other: (abs(other - length), other))
    mean_length = sum(reference_lengths) / len(reference_lengths)
    return [*matched, *proposed, *information, closest_length, mean_length]


def _nist_and_bleu(sums: np.ndarray) -> dict[str, float]:
    matched, proposed = sums[: 2 * MAX_ORDER].astype(int).reshape(2, MAX_ORDER).tolist()
    *information, closest_length, mean_length = sums[2 * MAX_ORDER :].tolist()
    length = proposed[0]
    nist = np.cumsum(information / np.maximum(proposed, 1)) * nist_length_penalty(mean_length, length)
    scores = {f"nist{order}": float(nist[order - 1]) for order in _ORDERS}
    for order in _ORDERS:
        bleu = BLEU.compute_bleu(
            matched[:order], proposed[:order], length, int(closest_length), "exp", max_ngram_order=order
        )
        scores[f"bleu{order}"] = bleu.score / 100
    return scores


def plain_words(text: str) -> list[str]:
    """Lower-cased words, without punctuation or articles."""
    # Rejoined so that a tokenised "do n't" equals "don't".
    words = re.findall(r"[^\W_]+", re.sub(r" (?=n['’]t\b)", "", text.casefold()))
    return [word for word in words if word not in _ARTICLES]
