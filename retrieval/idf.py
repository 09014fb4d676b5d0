"""The inverse document frequencies of Eq. 1, where a "document" is one training sentence."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

from ..text.question_words import QUESTION_WORDS

IDF_NAME = "idf.json"


class IdfTable:
    """idf(w) = ln(sentences / sentences that hold w). An unlisted word is as rare as the rarest."""

    def __init__(self, sentences: int, sentences_with_word: Mapping[str, int]) -> None:
        self.sentences = sentences
        self.sentences_with_word = dict(sentences_with_word)
        self._rarest = min(self.sentences_with_word.values(), default=0)

    def __getitem__(self, word: str) -> float:
        count = self.sentences_with_word.get(word, self._rarest)
        return math.log(self.sentences / count) if count else 1.0

    def term_weight(self, word: str) -> float:
        """The idf, but 0 for punctuation and for words that only frame a question."""
        return 0.0 if word in QUESTION_WORDS or not word[0].isalnum() else self[word]

    def save(self, path: Path) -> None:
        table = {"sentences": self.sentences, "sentences_with_word": self.sentences_with_word}
        path.write_text(json.dumps(table, ensure_ascii=False, separators=(",", ":")), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "IdfTable":
        return cls(**json.loads(path.read_bytes()))
