"""The part of indexing that needs no model. It imports no torch, so a new process starts on it quickly."""

from .bm25 import BM25
from .context import Collection
from .outline import Outline


def split_document(document: Collection) -> tuple[Outline, BM25]:
    outline = Outline(document)
    return outline, count_words(outline)


def count_words(outline: Outline) -> BM25:
    return BM25([outline.passage_window(passage).text for passage in range(len(outline.passages))])
