"""Documents to sentences, the unit that Eq. 1 ranks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .boundaries import sentence_spans
from .units import HEADING, split_units
from .words import split_words, word_offsets

SENTENCE_ENDS = frozenset(".!?")


class Passage(NamedTuple):
    """`texts[part][start:end]` and its words, where `texts` are a document's parts or a history's turns."""

    part: int
    start: int
    end: int
    words: list[str]

    def offsets(self, texts: Sequence[str], max_words: int | None = None) -> list[tuple[int, int]]:
        inner = word_offsets(texts[self.part][self.start : self.end], max_words)
        return [(self.start + start, self.start + end) for start, end in inner]


def split_sentences(parts: Sequence[str]) -> list[Passage]:
    """Every unit that has words, whatever its kind."""
    return [
        Passage(part, start, end, words)
        for part, text in enumerate(parts)
        for start, end in _spans(text)
        if (words := split_words(text[start:end]))
    ]


def _spans(text: str) -> Iterator[tuple[int, int]]:
    for unit in split_units(text):
        if unit.kind == HEADING:  # A FAQ's question may have several sentences.
            yield from sentence_spans(text, unit.start, unit.end)
        else:
            yield unit.start, unit.end
