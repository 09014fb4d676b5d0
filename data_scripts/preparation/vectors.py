"""Pretrained word vectors, from a GloVe text file or a spaCy model."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import spacy

from ..samples.text_lines import numbered_lines

_NUMBER = re.compile(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?")


def check_vector_source(source: str) -> None:
    if not (Path(source).exists() or spacy.util.is_package(source)):
        raise FileNotFoundError(f"{source} is neither a GloVe file nor a spaCy model")


class WordVectors:
    """Listing the words and reading vectors are separate passes, so only vectors in use are ever held."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._entries: Callable[[], Iterator[tuple[str, Any]]]
        if Path(source).is_file():
            self._entries = partial(_glove_entries, Path(source))
        else:
            components = ["tok2vec", "tagger", "parser", "senter", "ner", "lemmatizer"]
            self._entries = partial(_spacy_entries, spacy.load(source, exclude=components).vocab)

    def words(self) -> Iterator[str]:
        """Lower-cased, so some repeat, and in the source's order."""
        return (spelling.lower() for spelling, _ in self._entries())

    def read(self, words: Sequence[str]) -> np.ndarray:
        """[words, width]. A word takes its lower-case entry, or else the first entry in any case."""
        wanted = set(words)
        vectors: dict[str, np.ndarray] = {}
        for spelling, numbers in self._entries():
            word = spelling.lower()
            if word in wanted and (word == spelling or word not in vectors):
                vectors[word] = self._vector(spelling, numbers)
        return np.stack([vectors[word] for word in words])

    def _vector(self, spelling: str, numbers: Any) -> np.ndarray:
        try:
            return np.asarray_chkfinite(
                numbers.split(" ") if isinstance(numbers, str) else numbers, np.float32
            )
        except ValueError as error:
            raise ValueError(f"{self.source}: the vector of {spelling!r} is damaged: {error}") from error


def _glove_entries(path: Path) -> Iterator[tuple[str, str]]:
    """Each word and its unparsed numbers. The first line fixes the width, as some words hold spaces."""
    width = 0
    for number, line in numbered_lines(path):
        line = line.rstrip(" ")
        width = width or len(list(takewhile(_NUMBER.fullmatch, line.split(" ")[:0:-1])))
        spaces_in_word = line.count(" ") - width
        if spaces_in_word < 0 or width < 2:
            raise ValueError(f"{path}, line {number}: expected a word and its numbers, as in GloVe files")
        *word, numbers = line.split(" ", spaces_in_word + 1)
        yield " ".join(word), numbers


def _spacy_entries(vocab: Any) -> Iterator[tuple[str, np.ndarray]]:
    table = np.asarray(vocab.vectors.data)
    return ((vocab.strings[key], table[row]) for key, row in vocab.vectors.key2row.items())
