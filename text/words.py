"""Text to lower-cased words, by spaCy's English rules.

spaCy splits each whitespace-separated chunk on its own, and chunks repeat, so each is split once.
"""

import re
import threading
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import accumulate, chain, islice, pairwise
from typing import Any

# Closes each turn and each reply. Words are lower-cased, so no text can spell it.
END_MARK = "</S>"

# Control codes, direction overrides and lone surrogates separate words, so no reply ever holds one.
_UNPRINTABLE = r"\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff"
_SEPARATORS = re.compile(rf"[\s{_UNPRINTABLE}]+")
_CHUNK = re.compile(rf"[^\s{_UNPRINTABLE}]+")
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
# spaCy would cut an emoji at a joiner, a variation mark, a skin tone, or between a flag's letters.
_FLAG_LETTER = r"[\U0001f1e6-\U0001f1ff]"
_INSIDE_EMOJI = re.compile(
    r"[\u200d\ufe0f\u20e3\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]"
    rf"|(?<=\u200d)|(?<={_FLAG_LETTER}){_FLAG_LETTER}"
)
# spaCy takes quadratic time on some long chunks; past this length a chunk is one word.
_MAX_CHUNK_LENGTH = 200
# spaCy's tokenizer changes its cache and vocabulary as it runs, so it serves one thread at a time.
_SPACY_LOCK = threading.Lock()


def split_words(text: str) -> list[str]:
    return list(chain.from_iterable(map(chunk_words, text.split())))


def word_offsets(text: str, max_words: int | None = None) -> list[tuple[int, int]]:
    """Start and end in `text` of each word of `split_words(text)[:max_words]`."""
    offsets = (
        (chunk.start() + start, chunk.start() + end)
        for chunk in _CHUNK.finditer(text)
        for start, end in _chunk_offsets(chunk[0])
    )
    return list(islice(offsets, max_words))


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
    with _SPACY_LOCK:
        is_plain_word = chunk.isalpha() and chunk not in _spacy_tokenizer().rules
        if is_plain_word or len(chunk) > _MAX_CHUNK_LENGTH:
            return ((0, len(chunk)),)
        cuts = _cuts(chunk)
    kept = (cut for cut in cuts if cut in (0, len(chunk)) or not _INSIDE_EMOJI.match(chunk, cut))
    return tuple(pairwise(kept))


def _cuts(chunk: str) -> Iterable[int]:
    """Where spaCy's words start and end. Its rules know only composed letters."""
    composed = unicodedata.normalize("NFC", chunk)
    words = [token.text for token in _spacy_tokenizer()(composed.translate(_STRAIGHT_QUOTES))]
    if composed == chunk:
        return accumulate(map(len, words), initial=0)
    # Decomposed lengths are the same in either form.
    lengths = list(accumulate(map(_decomposed_length, chunk), initial=0))
    ends = accumulate(map(_decomposed_length, words), initial=0)
    return dict.fromkeys(bisect_left(lengths, end) for end in ends)


def _decomposed_length(text: str) -> int:
    return len(unicodedata.normalize("NFD", text))


@cache
def _spacy_tokenizer() -> Any:
    import spacy  # which imports torch, and splitting a document into units needs neither

    return spacy.blank("en").tokenizer
