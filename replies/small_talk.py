"""Which stock reply, if any, a turn may get: that of the stored turn nearest to it in meaning.

The reader alone takes any very short turn, such as "toilets", for small talk.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..retrieval.embedder import Embedder, cached_queries
from ..text.phrases import phrase_key

_MIN_SIMILARITY = 0.5


@torch.inference_mode()
def nearest_stock_replies(
    vector: Tensor | None, stock_turns: Mapping[str, Sequence[str]], embedder: Embedder
) -> list[str]:
    """One reply or none. `vector` is a short turn's, and `stock_turns` are those that each reply answers."""
    if vector is None:
        return []
    replies, turns = zip(
        *((reply, phrase_key(text)) for reply, texts in stock_turns.items() for text in texts), strict=True
    )
    similarity, nearest = (cached_queries(embedder, turns) @ vector).max(0)
    return [replies[int(nearest)]] if similarity >= _MIN_SIMILARITY else []
