"""Documents to sentences, the unit that Eq. 1 ranks."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from .layout import block_ends
from .words import split_words, word_offsets

SENTENCE_ENDS = frozenset(".!?")

# Chinese and Japanese put no space after their stops.
_STOP = re.compile(r"""[.!?]["'”’)\]]*(?=\s)|[。！？][」』”）]*""")
_ITEM_NUMBER = re.compile(r"\s*\d{1,2}\.")
# Enough text before a full stop to hold any abbreviation.
_LOOK_BACK = 24


class Passage(NamedTuple):
    """`texts[part][start:end]` and its words, where `texts` are a document's parts or a history's turns."""

    part: int
    start: int
    end: int
    words: list[str]

    def offsets(self, texts: Sequence[str], most: int | None = None) -> list[tuple[int, int]]:
        inner = word_offsets(texts[self.part][self.start : self.end], most)
        return [(self.start + start, self.start + end) for start, end in inner]


def split_sentences(parts: Sequence[str]) -> list[Passage]:
    sentences = []
    for part, text in enumerate(parts):
        start = 0
        for end in _sentence_ends(text):
            if words := split_words(text[start:end]):
                sentences.append(Passage(part, start, end, words))
            start = end
    return sentences


def _sentence_ends(text: str) -> Iterator[int]:
    start = 0
    for end in chain(block_ends(text) if "\n" in text else (), [len(text)]):
        number = _ITEM_NUMBER.match(text, start, end)
        for stop in _STOP.finditer(text, number.end() if number else start, end):
            if stop[0][0] != "." or _ends_a_sentence(text, stop.start()):
                yield stop.end()
        yield end
        start = end


def _ends_a_sentence(text: str, full_stop: int) -> bool:
    """Not so after "Dr" or "U.S", where spaCy keeps the stop in the word."""
    chunk = text[max(0, full_stop - _LOOK_BACK) : full_stop + 1].split()[-1]
    return split_words(chunk)[-1] == "."
