"""The word tokenizer and its vocabulary."""

import copy
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from transformers import PreTrainedTokenizer

from .text.detokenizing import detokenize
from .text.words import END_MARK, split_words

# In the order of their ids in `PGChatConfig`.
SPECIAL_TOKENS = {"pad_token": "<PAD>", "unk_token": "<UNK>", "bos_token": "<S>", "eos_token": END_MARK}


class PGChatTokenizer(PreTrainedTokenizer):
    """Lower-cased spaCy words. `words` has one for each row of the embedding table.

    The first `generated_size` are the vocabulary. The rest can only be copied, and the model numbers
    those afresh for each sample, so they are UNK except to that sample's `with_copy_words` tokenizer.
    """

    vocab_files_names: ClassVar = {"vocab_file": "vocab.txt"}
    model_input_names: ClassVar = ["input_ids", "attention_mask"]
    _auto_map: ClassVar = {"AutoTokenizer": ["tokenization_pgchat.PGChatTokenizer", None]}

    def __init__(
        self,
        vocab_file: str | None = None,
        generated_size: int | None = None,
        words: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        """Give `vocab_file`, or the `words` that follow the special tokens."""
        if words is not None:
            self.words = [*SPECIAL_TOKENS.values(), *words]
        elif vocab_file is not None:
            self.words = Path(vocab_file).read_text(encoding="utf-8").split()
        else:
            raise ValueError("the tokenizer has no vocab.txt")
        self.ids = {word: number for number, word in enumerate(self.words)}
        self.generated_size = generated_size or len(self.words)
        if self.generated_size > len(self.words):
            raise ValueError(f"{vocab_file} is damaged: it has fewer than {generated_size} words")
        self._copy_words: list[str] = []
        defaults = {**SPECIAL_TOKENS, "split_special_tokens": True, "special_tokens_pattern": "none"}
        super().__init__(generated_size=self.generated_size, **defaults | kwargs)

    @property
    def vocab_size(self) -> int:
        return self.generated_size + len(self._copy_words)

    def get_vocab(self) -> dict[str, int]:
        return {self._convert_id_to_token(number): number for number in range(self.vocab_size)}

    def with_copy_words(self, copy_words: list[str]) -> "PGChatTokenizer":
        extended = copy.copy(self)
        extended._copy_words = copy_words
        return extended

    def embedding_ids(self, words: Iterable[str]) -> list[int]:
        """Each word's row; a word with no row gets a hash past the table, which picks its random vector."""
        return [self.ids.get(word, len(self.words) + zlib.crc32(word.encode())) for word in words]

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        return detokenize(tokens)

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str]:
        name = self.vocab_files_names["vocab_file"]
        path = Path(save_directory, f"{filename_prefix}-{name}" if filename_prefix else name)
        path.write_text("\n".join(self.words) + "\n", encoding="utf-8")
        return (str(path),)

    def _tokenize(self, text: str, **kwargs: Any) -> list[str]:
        return split_words(text)

    def _convert_token_to_id(self, token: str) -> int:
        if token in self._copy_words:
            return self.generated_size + self._copy_words.index(token)
        row = self.ids.get(token, self.generated_size)
        return row if row < self.generated_size else self.ids[SPECIAL_TOKENS["unk_token"]]

    def _convert_id_to_token(self, index: int) -> str:
        if index >= self.vocab_size:
            return SPECIAL_TOKENS["unk_token"]
        return (
            self.words[index]
            if index < self.generated_size
            else self._copy_words[index - self.generated_size]
        )
