"""Whether a reply draws on its facts, and whether it has names or numbers that its sources lack."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ..text.samples import document_parts
from ..text.turns import history_turns

# scikit-learn's list was made for prose, so it lacks these words of conversation.
_STOP_WORDS = ENGLISH_STOP_WORDS | {
    *("did", "does", "doing", "having", "just", "really", "ca", "wo"),
    *("hello", "hey", "hi", "oh", "ok", "okay", "wow", "yeah", "yes"),
}
# Not "one", which is more often a pronoun.
_NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS, start=2)}
# A word is a name if it is capitalised this many times as often as not. With a simple majority, one
# document about Green Bay would make "green" a name.
_CAPITALS_PER_LOWER_CASE = 9
_CLITIC = re.compile(r"(?:n['’]t|['’](?:s|m|re|ll|ve|d))\b", re.IGNORECASE)
_TOKEN = re.compile(r"(?P<word>\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|[^\W\d_]+)|[.!?:…\n]")


def grounding_flags(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[bool]]:
    """`uses_fact` and `unsupported` for each row. A row without `facts` counts its whole document."""

    @cache  # Rows share their documents and facts.
    def words_of(text: str) -> frozenset[str]:
        return frozenset(word for word, _ in _words(text))

    def absent_from(texts: Iterable[str], words: set[str]) -> set[str]:
        for text in texts:
            words = words - words_of(text)
        return words

    sources = [_sources(row) for row in rows]
    names = _usually_capitalised({text for source in sources for texts in source for text in texts})
    flags: dict[str, list[bool]] = {"uses_fact": [], "unsupported": []}
    for row, (history, facts, document) in zip(rows, sources, strict=True):
        words = [(word, capital) for word, capital in _words(row["reply"]) if _is_content(word)]
        specifics = {word for word, capital in words if capital or word in names or word[0].isdigit()}
        new_words = absent_from(history, {word for word, _ in words})
        beyond_facts = absent_from(facts, new_words)
        flags["uses_fact"].append(beyond_facts != new_words)
        flags["unsupported"].append(bool(absent_from(document, beyond_facts & specifics)))
    return flags


def _sources(row: Mapping[str, Any]) -> tuple[list[str], list[str], list[str]]:
    document = document_parts(row.get("document"))
    facts = document if row.get("facts") is None else document_parts(row["facts"])
    return history_turns(row.get("history")), facts, document


def _words(text: str) -> Iterator[tuple[str, bool | None]]:
    """Each word in lower case, and whether it was capitalised; None for a capital that starts a sentence."""
    starts_sentence = True
    for token in _TOKEN.finditer(_CLITIC.sub("", text)):
        if written := token["word"]:
            word = written.casefold().replace(",", "")
            capital = written[0].isupper()
            yield _DIGITS.get(word, word), None if capital and starts_sentence else capital
        starts_sentence = not written


def _is_content(word: str) -> bool:
    return word.isdigit() or (len(word) > 1 and word not in _STOP_WORDS)


def _usually_capitalised(texts: Iterable[str]) -> set[str]:
    """The sources' names, which lets us recognise one that a reply has in lower case or as its first word."""
    uses = Counter(use for text in texts for use in _words(text))
    return {word for word, _ in uses if uses[word, True] > _CAPITALS_PER_LOWER_CASE * uses[word, False]}
