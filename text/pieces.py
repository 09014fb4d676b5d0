"""Text to the word pieces of a pretrained transformer, with the way back to characters."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer

# The tokenizer takes only text that UTF-8 can spell.
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Pieces(NamedTuple):
    ids: list[int]
    offsets: list[tuple[int, int]]

    def covering(self, start: int, end: int) -> tuple[int, int]:
        """The run of pieces that overlap the characters `start:end`; empty if they were cut off."""
        first = bisect_right(self.offsets, start, key=lambda offset: offset[1])
        return first, max(first, bisect_left(self.offsets, end, key=lambda offset: offset[0]))


class WordPieces:
    def __init__(self, path: str | Path) -> None:
        self.__setstate__(Path(path).read_text(encoding="utf-8"))

    def __getstate__(self) -> str:
        return self.to_json()

    def __setstate__(self, state: str) -> None:
        self._tokenizer = Tokenizer.from_str(state)
        # "[SEP]" in a document is text. A plain copy of the tokenizer would lose this setting.
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self.start_id, self.end_id = self._tokenizer.encode("").ids

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def split(self, texts: Sequence[str], max_pieces: int) -> list[Pieces]:
        clean = [_SURROGATE.sub(" ", text) for text in texts]
        encodings = self._tokenizer.encode_batch(clean, add_special_tokens=False)
        return [Pieces(pieces.ids[:max_pieces], pieces.offsets[:max_pieces]) for pieces in encodings]

    def rank(self, word: str) -> int | None:
        """A whole word's id, which is lower the commoner it is; None if the word is not one piece."""
        return self._tokenizer.token_to_id(word)

    def to_json(self) -> str:
        return self._tokenizer.to_str()
