"""A document's sentences and their word counts, for retrieval by words."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..text.sentences import Passage, split_sentences
from ..text.terms import stem
from ..text.words import split_words

_LINKED_SHARE = 0.2


class DocumentIndex:
    """A document, split and counted once for all the turns that ask about it.

    `linked` numbers the parts that the conversation points to, such as a URL's anchor. Their sentences
    that start within a fifth of the retrieved tokens are taken ahead of all others.
    """

    def __init__(self, parts: tuple[str, ...], linked: range = range(0)) -> None:
        self.parts = parts
        self.sentences = split_sentences(parts)
        self._lengths = np.array([len(sentence.words) for sentence in self.sentences], dtype=np.int64)
        self.tokens = int(self._lengths.sum())
        self._linked = [number for number, sentence in enumerate(self.sentences) if sentence.part in linked]

    @cached_property
    def words(self) -> set[str]:
        return set().union(*(sentence.words for sentence in self.sentences))

    def best(self, scores: np.ndarray, max_tokens: int) -> list[Passage]:
        """The best sentences in page order. Ties go to the earlier one; the last one in is cut to fit."""
        # Rounded, so that equal sums tie whatever order their terms were added in.
        scores = scores.round(9)
        if self._linked:
            scores[np.compress(self._starts(self._linked) < _LINKED_SHARE * max_tokens, self._linked)] = (
                np.inf
            )
        ranked = np.argsort(-scores, kind="stable")[:max_tokens]
        room = max_tokens - self._starts(ranked)
        chosen = sorted(zip(ranked[room > 0].tolist(), room[room > 0].tolist(), strict=True))
        return [self._cut(self.sentences[number], tokens) for number, tokens in chosen]

    def _starts(self, numbers: list[int] | np.ndarray) -> np.ndarray:
        """The tokens ahead of each of these sentences, were they laid end to end."""
        lengths = self._lengths[numbers]
        return lengths.cumsum() - lengths

    def _cut(self, sentence: Passage, tokens: int) -> Passage:
        if len(sentence.words) <= tokens:
            return sentence
        end = sentence.offsets(self.parts, tokens)[-1][1]
        # Split again, as a cut inside "live-action" leaves "live-", which is one word and not two.
        words = split_words(self.parts[sentence.part][sentence.start : end])
        return sentence._replace(end=end, words=words[:tokens])

    @cached_property
    def term_counts(self) -> tuple[dict[str, int], Any]:
        return self._count(lambda sentence: sentence.words)

    @cached_property
    def stem_table(self) -> tuple[dict[str, int], Any]:
        return self._count(lambda sentence: dict.fromkeys(map(stem, sentence.words)))

    def _count(self, terms: Callable[[Passage], Iterable[str]]) -> tuple[dict[str, int], Any]:
        """Each term's column, and the sparse [sentences, terms] counts."""
        from sklearn.feature_extraction.text import CountVectorizer  # slow, and a reader does not need it

        vectorizer = CountVectorizer(analyzer=terms, dtype=np.float64)
        counts = vectorizer.fit_transform(self.sentences)
        return vectorizer.vocabulary_, counts


index_document = lru_cache(maxsize=8)(DocumentIndex)
