"""One sample as the ids and arrays that the model takes, and a batch of them as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from ..configuration_pgchat import IGNORED_LABEL
from ..retrieval.context import Context
from ..retrieval.hybrid import WindowContext
from ..retrieval.window_pieces import WindowPieces
from ..text.pieces import WordPieces
from ..text.words import END_MARK, single_spaced, split_words
from ..tokenization_pgchat import PGChatTokenizer
from .alignment import Target, closest_quote
from .quotes import Quote, allowed_quotes

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Encoding:
    """Id `generated_size + i` stands for `copy_words[i]`, in this sample only."""

    context: Context
    copy_words: list[str]
    history_ids: list[int]
    fact_ids: list[int]
    labels: list[int] | None
    encoder_inputs: dict[str, np.ndarray] = field(default_factory=dict)
    pieces: WindowPieces | None = None  # with a reader
    # With quoting, what each allowed sequence of tokens says: a quote, or a stock reply's text.
    allowed: dict[Tokens, Quote | str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.pieces.ids) if self.pieces else len(self.history_ids) + len(self.fact_ids)


def encode_words(
    context: Context, tokenizer: PGChatTokenizer, response: str | None = None, units: Sequence[str] = ()
) -> Encoding:
    """`units` take the first copy-only ids, and stand for the facts in place of their words."""
    size, row_of = tokenizer.generated_size, tokenizer.ids.get
    history_words, fact_words = context.conversation.history_words, context.fact_words
    ids = {word: row_of(word, size) for word in dict.fromkeys(history_words + fact_words)}
    copy_words = [word for word, row in ids.items() if row >= size]
    ids.update((word, index) for index, word in enumerate(copy_words, start=size + len(units)))
    labels = None
    if response is not None:
        labels = [
            ids.get(word, row if (row := row_of(word, size)) < size else tokenizer.unk_token_id)
            for word in (*split_words(response), END_MARK)
        ]
    fact_ids = [*range(size, size + len(units)), *(ids[word] for word in fact_words)]
    return Encoding(context, [*units, *copy_words], [ids[word] for word in history_words], fact_ids, labels)


def encode_for_wording(
    context: WindowContext, tokenizer: PGChatTokenizer, word_pieces: WordPieces, response: str | None = None
) -> Encoding:
    """For a reader whose decoder writes word by word."""
    texts = context.fact_texts
    facts = [fact._replace(words=split_words(text)) for fact, text in zip(context.facts, texts, strict=True)]
    pieces = WindowPieces(context, word_pieces)
    units = np.repeat(np.arange(len(facts)), [len(fact.words) for fact in facts])
    encoding = encode_words(replace(context, facts=facts), tokenizer, response)
    return _with_pieces(encoding, pieces, fact_pieces=pieces.word_ranges(), fact_units=units)


def encode_for_quoting(
    context: WindowContext, tokenizer: PGChatTokenizer, word_pieces: WordPieces, stock_replies: Sequence[str]
) -> Encoding:
    """For a reader whose decoder copies each unit as one token."""
    pieces = WindowPieces(context, word_pieces)
    ids = {unit: index for index, unit in enumerate(context.units, start=tokenizer.generated_size)}
    end = tokenizer.ids[END_MARK]
    allowed: dict[Tokens, Quote | str] = {
        (*map(tokenizer.ids.__getitem__, split_words(reply)), end): reply for reply in stock_replies
    }
    allowed |= {(*map(ids.__getitem__, quote), end): quote for quote in allowed_quotes(context.outline, ids)}
    texts = list(map(single_spaced, context.fact_texts))
    encoding = replace(encode_words(context, tokenizer, units=texts), allowed=allowed)
    return _with_pieces(
        encoding,
        pieces,
        fact_pieces=pieces.unit_ranges(),
        fact_units=np.arange(len(ids)),
        allowed_replies=padded([*allowed] or [(end,)], 0).numpy(),
    )


def with_target(encoding: Encoding, target: Target, response: str) -> Encoding:
    """Add the reader's labels. With quoting, `labels` spell the allowed reply closest to the target."""
    context, pieces, labels = encoding.context, encoding.pieces, encoding.labels
    assert isinstance(context, WindowContext) and pieces is not None
    if "allowed_replies" in encoding.encoder_inputs:
        tokens = {reply: list(tokens) for tokens, reply in encoding.allowed.items()}
        quotes = (reply for reply in tokens if not isinstance(reply, str))
        labels = tokens.get(closest_quote(context.outline, quotes, target.quote) or response, [])
    answer = (0, 0)
    if target.answer and target.answer[0] in context.units:
        answer = pieces.covering(context.units.index(target.answer[0]), *target.answer[1:])
    was_read = np.diff(encoding.encoder_inputs["unit_pieces"])[:, 0] > 0
    labelled = {
        "intents": np.array([target.intent]),
        "answer_units": (np.isin(context.units, target.answer_units) & was_read).astype(np.int64),
        "answer_pieces": np.array(answer),
    }
    return replace(encoding, labels=labels, encoder_inputs=encoding.encoder_inputs | labelled)


def batch_tensors(samples: Sequence[Encoding], tokenizer: PGChatTokenizer) -> dict[str, torch.Tensor]:
    """The model's keyword arguments."""
    padding = tokenizer.pad_token_id
    history = padded([sample.history_ids for sample in samples], padding)
    facts = padded([sample.fact_ids for sample in samples], padding)
    tensors = {
        "input_ids": history,
        "attention_mask": (history != padding).long(),
        "fact_ids": facts,
        "fact_mask": (facts != padding).long(),
        "copy_word_ids": padded([tokenizer.embedding_ids(sample.copy_words) for sample in samples], padding),
    }
    for name in dict.fromkeys(name for sample in samples for name in sample.encoder_inputs):
        tensors[name] = padded([sample.encoder_inputs.get(name) for sample in samples], 0)
    if any(sample.labels is not None for sample in samples):
        tensors["labels"] = padded([sample.labels for sample in samples], IGNORED_LABEL)
    return tensors


def padded(rows: Sequence[Any], padding: int) -> torch.Tensor:
    """`rows` stacked, with every dimension padded to the longest and at least 1. None is an empty row."""
    arrays = [None if row is None else np.asarray(row) for row in rows]
    given = [array for array in arrays if array is not None]
    dtype = np.float32 if any(array.dtype == np.float32 for array in given) else np.int64
    table = np.full((len(rows), *np.max([array.shape for array in given], 0).clip(1)), padding, dtype)
    for target, array in zip(table, arrays, strict=True):
        if array is not None:
            target[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(table)


def _with_pieces(encoding: Encoding, pieces: WindowPieces, **arrays: np.ndarray) -> Encoding:
    arrays |= pieces.arrays() | {"history_pieces": pieces.history_ranges(len(encoding.history_ids))}
    if pieces.context.features is not None:
        arrays["unit_features"] = pieces.context.features
    return replace(encoding, encoder_inputs=arrays, pieces=pieces)
