"""Mending typos in a question. Word pieces shatter a mistyped word, and its meaning goes with them."""

import re
from collections.abc import Iterator
from itertools import product
from string import ascii_lowercase

from ..text.pieces import WordPieces
from .bm25 import BM25

# Names, codes and parts of addresses are left alone.
_PLAIN_WORD = re.compile(r"(?<!\S)[a-z]{5,20}(?=[,.?!]*(?!\S))")
# Shorter words are too often a letter away from another real one, as "reuse" is from "refuse".
_MIN_LETTERS_TO_INSERT = 6
_MIN_LETTERS_TO_REPLACE = 7


def corrected(text: str, document: BM25, pieces: WordPieces) -> str:
    """A word that neither the document nor the word pieces have becomes a whole piece a keystroke away."""

    def mended(found: re.Match[str]) -> str:
        word = found[0]
        if pieces.rank(word) is not None or document.has(word):
            return word
        slips = [other for other in _slips(word) if pieces.rank(other) is not None]
        # Many real words are a letter apart, as "outage" and "outrage" are, so the document must vouch.
        near = [
            other for other in _near_words(word) if pieces.rank(other) is not None and document.has(other)
        ]
        return min(
            slips + near, key=lambda other: (not document.has(other), pieces.rank(other)), default=word
        )

    return _PLAIN_WORD.sub(mended, text)


def _slips(word: str) -> Iterator[str]:
    """Undoing a doubled letter or two swapped ones. A first letter is seldom mistyped."""
    for at in range(1, len(word)):
        if word[at] == word[at - 1]:
            yield word[:at] + word[at + 1 :]
        yield word[:at] + word[at + 1 : at + 2] + word[at] + word[at + 2 :]


def _near_words(word: str) -> Iterator[str]:
    """Undoing a dropped letter or a wrong one."""
    for at, letter in product(range(1, len(word)), ascii_lowercase):
        if len(word) >= _MIN_LETTERS_TO_INSERT:
            yield word[:at] + letter + word[at:]
        if len(word) >= _MIN_LETTERS_TO_REPLACE and at < len(word) - 1:
            yield word[:at] + letter + word[at + 1 :]
