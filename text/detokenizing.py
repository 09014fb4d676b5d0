"""Lower-cased words back to readable text: spaces and capitals."""

import re
from collections.abc import Iterable
from itertools import pairwise

from .sentences import SENTENCE_ENDS
from .words import chunk_words

_JOINS_PREVIOUS = re.compile(r"[.,;:!?%)\]}/…-]+|n'?t|'(s|m|d|re|ve|ll)")
_JOINS_NEXT = frozenset("([{$£€#/-")
_NEVER_NAMES = {"a", "an", "he", "in", "it", "she", "the", "they", "this"}


def detokenize(words: Iterable[str]) -> str:
    text = ""
    written: list[str] = []
    for word in words:
        text += " " * bool(written and needs_space(written, word)) + recased(word, word, written)
        written.append(word)
    return text


def needs_space(written: list[str], word: str) -> bool:
    """Whether a space stands between the words already `written` and `word`."""
    previous = written[-1]
    if any(_is_open(quote, written) and quote in (previous, word) for quote in "\"'"):
        return False
    if word == "'":
        return not previous.endswith("s")
    # Such as "cannot" and "thats", which spaCy splits.
    was_one_word = (previous + word).isalpha() and chunk_words(previous + word) == (previous, word)
    return not (was_one_word or previous in _JOINS_NEXT or _JOINS_PREVIOUS.fullmatch(word))


def _is_open(quote: str, written: list[str]) -> bool:
    is_open = False
    for previous, word in pairwise(["", *written]):
        is_possessive = word == "'" and previous.endswith("s") and not is_open
        is_open ^= word == quote and not is_possessive
    return is_open


def recased(text: str, word: str, written: list[str]) -> str:
    """Capitalise a sentence's first word and "I", and uncapitalise a "The" copied into mid-sentence.

    `word` is the first word of `text`, and `written` holds the words before it.
    """
    spelling = text[: len(word)]
    last = next((word for word in reversed(written) if word not in ('"', "(", ")")), ".")
    if last in SENTENCE_ENDS or word == "i":
        return text[0].upper() + text[1:] if spelling.islower() and spelling.rstrip(".").isalpha() else text
    if spelling.istitle() and word in _NEVER_NAMES:
        return text[0].lower() + text[1:]
    return text
