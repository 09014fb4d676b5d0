"""Finding a phrase in a text, whatever their letter case and punctuation."""

import re

_WORD = re.compile(r"[^\W_]+")


def phrase_key(text: str) -> str:
    """The words, lower-cased and with a space around each, so that `in` on two keys matches whole words."""
    return f" {' '.join(_WORD.findall(text.lower()))} "


def find_phrase(phrase: str, text: str) -> tuple[int, int] | None:
    """Start and end of the phrase's first occurrence."""
    words = _WORD.findall(phrase)
    pattern = r"(?<![^\W_])" + r"[\W_]+".join(map(re.escape, words)) + r"(?![^\W_])"
    found = re.search(pattern, text, re.IGNORECASE) if words else None
    return found.span() if found else None
