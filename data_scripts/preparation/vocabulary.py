"""The vocabulary and the embedding table of a training set."""

from collections import Counter

import numpy as np

from ...recipes.recipe import DataSettings
from ...tokenization_pgchat import SPECIAL_TOKENS, PGChatTokenizer
from .counting import WordCounts, commonest
from .vectors import WordVectors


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
    vectors = WordVectors(vector_source)
    seen, spare = set(), dict[str, None]()
    for word in vectors.words():
        if word in counts.words:
            seen.add(word)
        elif len(spare) < size and word.isalpha():
            spare[word] = None
    if not seen:
        raise ValueError(f"{vector_source} has no vector for any word of the training text")
    with_vectors = commonest(Counter({word: counts.words[word] for word in seen}), 1)
    words = list(dict.fromkeys([*generated, *with_vectors, *spare]))[:size]
    tokenizer = PGChatTokenizer(words=words, generated_size=specials + len(generated))
    rows = [row for row, word in enumerate(tokenizer.words) if word in seen or word in spare]
    if not rows:
        raise ValueError(f"{vector_source} has no vector for any word of the vocabulary")
    return tokenizer, {
        "rows": np.array(rows),
        "vectors": vectors.read([tokenizer.words[row] for row in rows]),
    }
