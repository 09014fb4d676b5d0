"""Words as search terms: their stems, and which of them say what a text is about."""

from functools import cache, lru_cache
from typing import Any

from spacy.lang.en.lex_attrs import like_num
from spacy.lang.en.stop_words import STOP_WORDS

from .question_words import QUESTION_WORDS
from .words import split_words


@lru_cache(maxsize=2**17)
def stem(word: str) -> str:
    return _stemmer().stem(word)


def is_content(word: str) -> bool:
    return word not in STOP_WORDS and word[0].isalnum()


def is_informative(word: str) -> bool:
    """Unlike `is_content`, it counts "ten", which spaCy lists as a stop word, and not "know"."""
    return like_num(word) or (is_content(word) and word not in QUESTION_WORDS)


def content_stems(text: str) -> set[str]:
    return {stem(word) for word in split_words(text) if is_content(word)}


@cache
def _stemmer() -> Any:
    from nltk.stem.snowball import EnglishStemmer  # slow to import, and the paper's settings never stem

    return EnglishStemmer()
