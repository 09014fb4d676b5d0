"""Pretrained word vectors, from a GloVe text file or a spaCy model."""

import gzip
import zlib
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import numpy as np
import spacy

from .sample_files import open_text


def check_vector_source(source: str) -> None:
    if not (Path(source).exists() or spacy.util.is_package(source)):
        raise FileNotFoundError(f"{source} is neither a GloVe file nor a spaCy model")


def read_vectors(source: str, wanted: Container[str], spare: int) -> dict[str, np.ndarray]:
    """Vectors by lower-cased word: the `wanted` words, and the source's first `spare` other plain words.

    A word takes its lower-case entry, or else the first entry in any case.
    """
    vectors: dict[str, np.ndarray] = {}
    for spelling, numbers in (
        _glove_entries(Path(source)) if Path(source).is_file() else _spacy_entries(source)
    ):
        word = spelling.lower()
        if word in vectors:
            if word != spelling:
                continue
        elif word not in wanted:
            if spare <= 0 or not word.isalpha():
                continue
            spare -= 1
        try:
            vectors[word] = np.array(numbers, dtype=np.float32)
        except ValueError as error:
            raise ValueError(f"{source}: the vector of {spelling!r} is damaged: {error}") from error
    if not vectors:
        raise ValueError(f"{source} has no vector for any word of the training text")
    return vectors


def _glove_entries(path: Path) -> Iterator[tuple[str, Sequence[str]]]:
    """The first line fixes the width, and lines split from the right, as some words hold spaces."""
    width = 0
    try:
        with open_text(path, newline="\n") as file:
            for number, line in enumerate(file, start=1):
                if not line.strip():
                    continue
                width = width or line.rstrip().count(" ")
                word, *numbers = line.rstrip().rsplit(" ", width)
                if len(numbers) != width or width < 2:
                    raise ValueError(
                        f"{path}, line {number}: expected a word and its numbers, as in GloVe files"
                    )
                yield word, numbers
    except (UnicodeDecodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is cut off, damaged or not UTF-8 text: {error}") from error


def _spacy_entries(model: str) -> Iterator[tuple[str, np.ndarray]]:
    vocab = spacy.load(model, exclude=["tok2vec", "tagger", "parser", "senter", "ner", "lemmatizer"]).vocab
    table = np.asarray(vocab.vectors.data)
    return ((vocab.strings[key], table[row]) for key, row in vocab.vectors.key2row.items())
