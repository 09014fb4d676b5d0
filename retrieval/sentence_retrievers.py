"""Retrieval by words: Eq. 1, and a form of it that follows the latest turn."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..text.terms import stem
from .context import Collection, Context, Conversation
from .idf import IDF_NAME, IdfTable
from .index import DocumentIndex, index_document
from .outline import Outline

_EARLIER_TURNS_SHARE = 0.25
_PREVIOUS_SENTENCE_SHARE = 0.4

_outline = lru_cache(maxsize=8)(Outline)


class PaperRetriever:
    name = "paper"

    def __init__(self, idf: IdfTable) -> None:
        self.idf = idf

    def scores(self, conversation: Conversation, index: DocumentIndex) -> np.ndarray:
        """Eq. 1 for each sentence: the sum over the history's distinct words of idf times count."""
        columns, counts = index.term_counts
        shared = columns.keys() & conversation.history_words
        weights = np.zeros(len(columns))
        weights[[columns[word] for word in shared]] = [self.idf[word] for word in shared]
        return counts @ weights

    def retrieve(self, conversation: Conversation, document: Collection, max_tokens: int) -> Context:
        index = index_document(document.parts, document.linked)
        if index.tokens <= max_tokens:
            return Context(conversation, document, index.sentences)
        return Context(conversation, document, index.best(self.scores(conversation, index), max_tokens))

    def outline(self, document: Collection) -> Outline:
        return _outline(document)

    def save(self, folder: Path) -> None:
        self.idf.save(folder / IDF_NAME)


class LatestTurnRetriever(PaperRetriever):
    name = "latest_turn"

    def scores(self, conversation: Conversation, index: DocumentIndex) -> np.ndarray:
        """Eq. 1 on stems, each counted once. Earlier turns add at most a share of the last one's best score.

        A sentence also gains from the one before, which may be its heading or name its subject.
        """
        columns, holds = index.stem_table

        def scaled(words: Iterable[str]) -> np.ndarray:
            weights = np.zeros(len(columns))
            for word in words:
                if (column := columns.get(stem(word))) is not None:
                    weights[column] = self.idf.term_weight(word)
            total = holds @ weights
            return total / max(total.max(), 1.0)

        words = conversation.history_words
        latest = conversation.history[-1].words[-len(words) :] if words else []
        total = scaled(latest) + _EARLIER_TURNS_SHARE * scaled(words)
        return total + _PREVIOUS_SENTENCE_SHARE * np.pad(total[:-1], (1, 0))


SENTENCE_RETRIEVERS = {retriever.name: retriever for retriever in (PaperRetriever, LatestTurnRetriever)}
