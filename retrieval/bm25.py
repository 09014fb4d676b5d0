"""BM25, which finds the codes, names and rare words that an embedder blurs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np
from scipy.sparse import csc_array
from Stemmer import Stemmer

from ..text.question_words import QUESTION_WORDS

_K1 = 1.2
_B = 0.75
_TERM = re.compile(r"\w{1,40}")


def terms(text: str) -> list[str]:
    return _stems(_TERM.findall(text.lower()))


class BM25:
    def __init__(self, texts: Sequence[str]) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        words: list[int] = []
        lengths = np.zeros(len(texts), dtype=np.int64)
        for row, text in enumerate(texts):
            words += map(numbers.__getitem__, found := _TERM.findall(text.lower()))
            lengths[row] = len(found)
        self._columns: dict[str, int] = {}
        columns = np.array(
            [self._columns.setdefault(stem, len(self._columns)) for stem in _stems(numbers)], int
        )
        places = np.repeat(np.arange(len(texts)), lengths), columns[words]
        counts = csc_array((np.ones(len(words), np.float32), places), (len(texts), len(self._columns)))
        saturation = _K1 * (1 - _B + _B * lengths / max(len(words) / max(len(texts), 1), 1))
        counts.data /= counts.data + saturation[counts.indices]
        self._weights, holding = counts, np.diff(counts.indptr)
        self._idf = np.log1p((len(texts) - holding + 0.5) / (holding + 0.5))
        self._unseen_idf = np.log1p((len(texts) + 0.5) / 0.5)

    def has(self, word: str) -> bool:
        return _stems([word])[0] in self._columns

    def scores(self, query: str) -> np.ndarray:
        """Each text's score as a share of the most that the query could score, so from 0 to 1."""
        asked = set(_stems(word for word in _TERM.findall(query.lower()) if word not in QUESTION_WORDS))
        columns = sorted(self._columns[term] for term in asked if term in self._columns)
        total = self._idf[columns].sum() + self._unseen_idf * (len(asked) - len(columns))
        return self._weights[:, columns] @ self._idf[columns] / max(total, 1e-9)


def _stems(words: Iterable[str]) -> list[str]:
    """Snowball's own stemmer, as NLTK takes a second to import. Threads cannot share one, and it is cheap."""
    return Stemmer("english", 0).stemWords(words)
