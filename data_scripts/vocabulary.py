"""The vocabulary and the embedding table of a training set."""

import numpy as np

from ..recipe_pgchat import DataSettings
from ..tokenization_pgchat import SPECIAL_TOKENS, PGChatTokenizer
from .counting import WordCounts, commonest
from .vectors import read_vectors


def build_vocabulary(
    counts: WordCounts, settings: DataSettings, vector_source: str | None
) -> tuple[PGChatTokenizer, dict[str, np.ndarray] | None]:
    """The tokenizer, and the pretrained `vectors` with the `rows` of its table that they belong in.

    After the generated words, the table holds words that have a vector: first those of the training
    text, commonest first, and then the source's own.
    """
    specials = len(SPECIAL_TOKENS)
    candidates = counts.uncopied if settings.vocabulary_from == "uncopied" else counts.words
    generated = commonest(candidates, settings.min_count)[: settings.vocab_size - specials]
    if vector_source is None:
        return PGChatTokenizer(words=generated), None
    size = max(settings.embedding_table_size - specials, len(generated))
    vectors = read_vectors(vector_source, counts.words, spare=size)
    with_vectors = [word for word in commonest(counts.words, 1) if word in vectors]
    words = list(dict.fromkeys([*generated, *with_vectors, *vectors]))[:size]
    tokenizer = PGChatTokenizer(words=words, generated_size=specials + len(generated))
    rows = [row for row, word in enumerate(tokenizer.words) if word in vectors]
    if not rows:
        raise ValueError(f"{vector_source} has no vector for any word of the vocabulary")
    return tokenizer, {
        "rows": np.array(rows),
        "vectors": np.stack([vectors[tokenizer.words[row]] for row in rows]),
    }
