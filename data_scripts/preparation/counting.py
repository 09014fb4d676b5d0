"""The first pass over a training set: word counts for the vocabulary and the idf table."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from ...retrieval.idf import IdfTable
from ...retrieval.index import index_document
from ...text.words import split_words
from ..samples.files import Sample

# An e-mail address or a handle, a link with a path, or a string as long as a key.
_ADDRESS_OR_KEY = re.compile(r"@\w|://|\w\.\w+/|.{31}")
_ROUND_NUMBER = re.compile(r"\d{1,3}(,000)+")
_MAX_DIGITS = 4


@dataclass
class WordCounts:
    """Samples repeat their document and earlier turns; the counts take each of those once."""

    samples: int = 0
    words: Counter[str] = field(default_factory=Counter)
    uncopied: Counter[str] = field(default_factory=Counter)
    sentences: int = 0
    sentences_with_word: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, samples: Iterable[Sample], count_uncopied: bool) -> "WordCounts":
        counts = cls()
        seen_documents: set[int] = set()
        seen_turns: set[int] = set()
        for sample in samples:
            counts.samples += 1
            document, response = tuple(sample["document"]), split_words(sample["response"])
            if (key := hash(document)) not in seen_documents:
                seen_documents.add(key)
                counts._add_document(document)
            for turn in sample["history"]:
                if (key := hash(turn)) not in seen_turns:
                    seen_turns.add(key)
                    counts.words.update(split_words(turn))
            seen_turns.add(hash(sample["response"]))
            counts.words.update(response)
            if count_uncopied:
                uncopied = set(response) - index_document(document).words
                uncopied.difference_update(*map(split_words, sample["history"]))
                counts.uncopied.update(word for word in response if word in uncopied)
        return counts

    def add(self, other: "WordCounts") -> None:
        self.samples += other.samples
        self.sentences += other.sentences
        self.words.update(other.words)
        self.uncopied.update(other.uncopied)
        self.sentences_with_word.update(other.sentences_with_word)

    def idf_table(self, min_count: int) -> IdfTable:
        common = commonest(self.sentences_with_word, min_count)
        return IdfTable(self.sentences, {word: self.sentences_with_word[word] for word in common})

    def _add_document(self, parts: tuple[str, ...]) -> None:
        sentences = [sentence.words for sentence in index_document(parts).sentences]
        self.sentences += len(sentences)
        self.words.update(chain.from_iterable(sentences))
        self.sentences_with_word.update(chain.from_iterable(map(set, sentences)))


def may_be_stored(word: str) -> bool:
    """Checkpoints get published, so they hold no address or long number, however common. These are copied."""
    is_long_number = sum(map(str.isdigit, word)) > _MAX_DIGITS and not _ROUND_NUMBER.fullmatch(word)
    return not (is_long_number or _ADDRESS_OR_KEY.search(word))


def commonest(counts: Counter[str], min_count: int) -> list[str]:
    """The words to store, commonest first. Ties are alphabetical, so the input's order does not matter."""
    words = (word for word, count in counts.items() if count >= min_count and may_be_stored(word))
    return sorted(words, key=lambda word: (-counts[word], word))
