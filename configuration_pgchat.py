"""The model's sizes. The defaults are the paper's Table 2."""

from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

from .files.writing import check_format

FORMAT_VERSION = 2
IGNORED_LABEL = -100


def format_version(has_reader: bool) -> int:
    """Format 2 adds the reader. What has none is still written as format 1."""
    return FORMAT_VERSION if has_reader else 1


@strict
class PGChatConfig(PreTrainedConfig):
    """
    Args:
        vocab_size: Words that the model can generate, the four special tokens included.
        embedding_table_size: Words with a stored vector; those past `vocab_size` can only be copied.
            By default, `vocab_size`.
        random_vector_std: Scale of the fixed random vector of any other word.
        match_features: Tell the encoders and the attention how well each word and sentence matches the other
            source. The model then needs the processor's `history_cues` and `fact_cues`.
        span_continuation: Learn an attention bonus for positions that continue the reply's last words.
        reader: The `BertConfig` arguments of a transformer that encodes in place of the two BiLSTMs.
        int8_storage: Save the large matrices in 8 bits. They are loaded and computed with as floats.

    The last four are not in the paper, and are off by default.
    """

    model_type = "pgchat"

    vocab_size: int = 100_000
    embedding_table_size: int | None = None
    embedding_size: int = 300
    hidden_size: int = 150
    attention_size: int = 300
    random_vector_std: float | int = 0.4
    match_features: bool = False
    span_continuation: bool = False
    reader: dict | None = None
    int8_storage: bool = False
    pad_token_id: int = 0
    unk_token_id: int = 1
    bos_token_id: int = 2
    eos_token_id: int = 3
    is_encoder_decoder: bool = True
    format_version: int = 1

    def __post_init__(self, **kwargs: Any) -> None:
        check_format(self.format_version, FORMAT_VERSION, "the checkpoint")
        self.format_version = format_version(self.reader is not None or self.int8_storage)
        if self.reader is not None and self.match_features:
            raise ValueError("match_features are for the BiLSTM encoder, and a reader takes its place")
        for name in ("vocab_size", "embedding_size", "hidden_size", "attention_size"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        self.embedding_table_size = self.embedding_table_size or self.vocab_size
        if self.embedding_table_size < self.vocab_size:
            raise ValueError(
                f"embedding_table_size ({self.embedding_table_size}) is below vocab_size ({self.vocab_size})"
            )
        super().__post_init__(**kwargs)
