"""The words of a text that can carry an answer."""

from .terms import is_informative, stem
from .words import split_words


def answer_terms(text: str) -> set[str]:
    return {stem(word) for word in split_words(text) if is_informative(word)}
