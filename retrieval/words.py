"""Text to lower-cased words, by spaCy's English rules.

spaCy splits each whitespace-separated chunk on its own, and chunks repeat, so each is split once.
"""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import spacy

# Control codes, direction overrides and lone surrogates separate words, so no reply ever holds one.
_UNPRINTABLE = r"\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff"
_SEPARATORS = re.compile(rf"[\s{_UNPRINTABLE}]+")
_CHUNK = re.compile(rf"[^\s{_UNPRINTABLE}]+")
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
# spaCy takes quadratic time on some long chunks; past this length a chunk is one word.
_LONGEST_SPLIT_CHUNK = 200


def split_words(text: str) -> list[str]:
    return list(chain.from_iterable(map(chunk_words, text.split())))


def word_offsets(text: str) -> list[tuple[int, int]]:
    """Start and end in `text` of each word of `split_words(text)`."""
    return [
        (chunk.start() + start, chunk.start() + end)
        for chunk in _CHUNK.finditer(text)
        for start, end in _chunk_offsets(chunk[0])
    ]


def capitalised(text: str) -> list[bool]:
    """Whether each word of `split_words(text)` starts with a capital."""
    return list(chain.from_iterable(map(_chunk_capitals, text.split())))


def single_spaced(text: str) -> str:
    return _SEPARATORS.sub(" ", text)


@lru_cache(maxsize=2**18)
def chunk_words(chunk: str) -> tuple[str, ...]:
    chunk = chunk.translate(_STRAIGHT_QUOTES)
    return tuple(unicodedata.normalize("NFC", chunk[start:end].lower()) for start, end in word_offsets(chunk))


@lru_cache(maxsize=2**18)
def _chunk_capitals(chunk: str) -> tuple[bool, ...]:
    return tuple(chunk[start].isupper() for start, _ in word_offsets(chunk))


@lru_cache(maxsize=2**14)
def _chunk_offsets(chunk: str) -> tuple[tuple[int, int], ...]:
    tokenizer = _spacy_tokenizer()
    is_plain_word = chunk.isalpha() and chunk not in tokenizer.rules
    if is_plain_word or len(chunk) > _LONGEST_SPLIT_CHUNK:
        return ((0, len(chunk)),)
    return tuple(
        (token.idx, token.idx + len(token)) for token in tokenizer(chunk.translate(_STRAIGHT_QUOTES))
    )


@cache
def _spacy_tokenizer() -> Any:
    return spacy.blank("en").tokenizer
