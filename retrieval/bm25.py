"""BM25, which finds the codes, names and rare words that an embedder blurs."""

import re
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from ..text.terms import QUESTION_WORDS, stem

_K1 = 1.2
_B = 0.75
_TERM = re.compile(r"\w{1,40}")


def terms(text: str) -> list[str]:
    return [stem(word) for word in _TERM.findall(text.lower())]


class BM25:
    def __init__(self, texts: Sequence[str]) -> None:
        vectorizer = CountVectorizer(analyzer=terms, dtype=np.float32)
        # scikit-learn refuses texts that have no term at all.
        counts = vectorizer.fit_transform([*texts, "a"])[:-1].tocsc()
        lengths, holding = np.asarray(counts.sum(1)).ravel(), np.diff(counts.indptr)
        saturation = _K1 * (1 - _B + _B * lengths / max(lengths.sum() / max(len(texts), 1), 1))
        counts.data /= counts.data + saturation[counts.indices]
        self._columns, self._weights = vectorizer.vocabulary_, counts
        self._idf = np.log1p((len(texts) - holding + 0.5) / (holding + 0.5))
        self._unseen_idf = np.log1p((len(texts) + 0.5) / 0.5)

    def has(self, word: str) -> bool:
        return stem(word) in self._columns

    def scores(self, query: str) -> np.ndarray:
        """Each text's score as a share of the most that the query could score, so from 0 to 1."""
        asked = {stem(word) for word in _TERM.findall(query.lower()) if word not in QUESTION_WORDS}
        columns = sorted(self._columns[term] for term in asked if term in self._columns)
        total = self._idf[columns].sum() + self._unseen_idf * (len(asked) - len(columns))
        return self._weights[:, columns] @ self._idf[columns] / max(total, 1e-9)
