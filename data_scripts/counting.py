"""The first pass over a training set: word counts for the vocabulary and the idf table."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..retrieval.idf import IdfTable
from ..retrieval.index import index_document
from ..retrieval.words import split_words
from .sample_files import Sample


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
        previous_turns: set[str] = set()
        for sample in samples:
            counts.samples += 1
            document, response = tuple(sample["document"]), split_words(sample["response"])
            if (key := hash(document)) not in seen_documents:
                seen_documents.add(key)
                counts._add_document(document)
            for turn in sample["history"]:
                if turn not in previous_turns:
                    counts.words.update(split_words(turn))
            previous_turns = {*sample["history"], sample["response"]}
            counts.words.update(response)
            if count_uncopied:
                copyable = set(split_words(" ".join([*sample["history"], *document])))
                counts.uncopied.update(word for word in response if word not in copyable)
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
        sentences = index_document(parts).sentences
        self.sentences += len(sentences)
        self.words.update(word for sentence in sentences for word in sentence.words)
        self.sentences_with_word.update(word for sentence in sentences for word in set(sentence.words))


def commonest(counts: Counter[str], min_count: int) -> list[str]:
    """Commonest first, with ties in alphabetical order so that the order of the input does not matter."""
    words = (word for word, count in counts.items() if count >= min_count)
    return sorted(words, key=lambda word: (-counts[word], word))
