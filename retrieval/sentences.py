"""Documents to sentences, the unit that Eq. 1 ranks."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .words import split_words, word_offsets

SENTENCE_ENDS = frozenset(".!?")

# A lone line end is only wrapping, unless a heading, list item or table row starts or ends there.
_BOUNDARY = re.compile(
    r"""(?P<stop>[.!?])["'”’)\]]*(?=\s)"""
    r"|\n(?=[ \t\r]*(?:\n|[-*•]\s|[\#|]|\d{1,2}[.)]\s))"
    r"|^\#[^\n]*",
    re.MULTILINE,
)
# Enough text before a full stop to hold any abbreviation.
_LOOK_BACK = 24


class Passage(NamedTuple):
    """`texts[part][start:end]` and its words, where `texts` are a document's parts or a history's turns."""

    part: int
    start: int
    end: int
    words: list[str]

    def offsets(self, texts: Sequence[str]) -> list[tuple[int, int]]:
        inner = word_offsets(texts[self.part][self.start : self.end])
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
    for boundary in _BOUNDARY.finditer(text):
        if boundary["stop"] != "." or _ends_a_sentence(text, boundary.start()):
            yield boundary.end()
    yield len(text)


def _ends_a_sentence(text: str, full_stop: int) -> bool:
    """Not so after "Dr" or "U.S", where spaCy keeps the stop in the word, or a list item's number."""
    line = text[max(0, full_stop - _LOOK_BACK) : full_stop + 1].rpartition("\n")[2]
    chunks = line.split()
    is_item_number = len(chunks) == 1 and len(chunks[0]) <= 3 and chunks[0][:-1].isdigit()
    return split_words(chunks[-1])[-1] == "." and not is_item_number
