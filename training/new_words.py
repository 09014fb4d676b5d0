"""Fine-tuning's vocabulary: a checkpoint keeps its words and weights, and gains the new data's."""

import copy
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from ..data_scripts.preparation.builder import TRAIN
from ..data_scripts.preparation.prepared import PreparedData
from ..data_scripts.samples.files import Sample, read_samples
from ..modeling_pgchat import PGChatModel
from ..text.words import split_words
from ..tokenization_pgchat import SPECIAL_TOKENS, PGChatTokenizer

# A generated name or number can be said where no source supports it, so it must be this common in replies.
_MIN_SHARE_OF_REPLIES = 0.02
_MIN_REPLIES = 20
# People who chat often write names in lower case, so a minority of capitals is enough to mark one.
_MIN_SHARE_OF_CAPITALS = 0.25
_WORD_INSIDE_SENTENCE = re.compile(r"(?<=[\w,;] )[\"'“‘(]?(\w+)")
# Mean cosine between two tables' vectors for the same words: near 1 for one source, near 0 for two.
_MIN_MEAN_COSINE = 0.9


def with_new_words(
    model: PGChatModel, tokenizer: PGChatTokenizer, data: PreparedData
) -> tuple[PGChatModel, PGChatTokenizer]:
    """Generated words keep their ids. The new ones follow them, and then come the copy-only words."""
    data_tokenizer, size = data.processor().tokenizer, tokenizer.generated_size
    missing = [
        word
        for word in data_tokenizer.words[: data_tokenizer.generated_size]
        if tokenizer.ids.get(word, size) >= size
    ]
    rows = (row for path in data.files(TRAIN) for row in read_samples(path))
    added = common_in_replies(missing, rows, data.manifest["settings"]["min_count"]) if missing else []
    vectors = _new_vectors(model, tokenizer, data, data_tokenizer.words)

    words = list(dict.fromkeys([*tokenizer.words[:size], *added, *tokenizer.words[size:], *vectors]))
    # A word that has no vector in either table keeps the random one that the checkpoint gave it.
    table = model.embeddings(torch.tensor(tokenizer.embedding_ids(words)))
    for row, word in enumerate(words):
        if word in vectors:
            table[row] = vectors[word]
    grown = PGChatTokenizer(words=words[len(SPECIAL_TOKENS) :], generated_size=size + len(added))
    return _resized(model, table, len(added)), grown


def common_in_replies(words: Sequence[str], rows: Iterable[Sample], min_count: int) -> list[str]:
    """The `words` that occur in at least `min_count` replies. Names and numbers need many more."""
    replies = 0
    replies_with, uses, capitals = Counter[str](), Counter[str](), Counter[str]()
    for row in rows:
        replies += 1
        replies_with.update(set(split_words(row["response"])))
        for text in (row["response"], *row["history"][-1:], *row["document"]):
            written = _WORD_INSIDE_SENTENCE.findall(text)
            uses.update(map(str.lower, written))
            capitals.update(word.lower() for word in written if word != word.lower())
    name_min_count = max(min_count, _MIN_REPLIES, _MIN_SHARE_OF_REPLIES * replies)

    def is_name_or_number(word: str) -> bool:
        return any(map(str.isdigit, word)) or capitals[word] > _MIN_SHARE_OF_CAPITALS * uses[word]

    return [
        word
        for word in words
        if replies_with[word] >= (name_min_count if is_name_or_number(word) else min_count)
    ]


def _new_vectors(
    model: PGChatModel, tokenizer: PGChatTokenizer, data: PreparedData, data_words: Sequence[str]
) -> dict[str, Tensor]:
    """The data's pretrained vectors for the words that the checkpoint's table lacks."""
    if (stored := data.vectors()) is None:
        return {}
    words, vectors = [data_words[row] for row in stored["rows"]], torch.from_numpy(stored["vectors"]).float()
    shared = [number for number, word in enumerate(words) if word in tokenizer.ids]
    own = model.embeddings.weight[[tokenizer.ids[words[number]] for number in shared]]
    same_size = own.shape[1] == vectors.shape[1]
    if not (same_size and torch.cosine_similarity(own, vectors[shared]).mean() >= _MIN_MEAN_COSINE):
        raise ValueError(
            f"the word vectors in {data.folder} are not those of the --init-from model; "
            "prepare the data with the model's --vectors, or with none"
        )
    return {word: vector for word, vector in zip(words, vectors, strict=True) if word not in tokenizer.ids}


def _resized(model: PGChatModel, table: Tensor, added: int) -> PGChatModel:
    """A new word's score starts as the mean of the old words' scores.

    So by Jensen's inequality n new words take at most n / (old + n) of the generator's probability.
    """
    config = copy.deepcopy(model.config)
    config.update({"embedding_table_size": len(table), "vocab_size": config.vocab_size + added})
    weights = model.state_dict() | {"embeddings.weight": table}
    for name, rows in model.generator.state_dict(prefix="generator.").items():
        weights[name] = torch.cat([rows, rows.mean(0).expand(added, *rows.shape[1:])])
    resized = PGChatModel(config)
    resized.load_state_dict(weights)
    resized.generation_config = model.generation_config
    return resized
