"""Which stock reply, if any, a turn may get: that of the stored turn nearest to it in meaning.

The reader alone takes any very short turn, such as "toilets", for small talk.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from ..retrieval.embedder import Embedder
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
        *((reply, text) for reply, texts in stock_turns.items() for text in texts), strict=True
    )
    similarity, nearest = (_vectors(embedder, turns) @ vector).max(0)
    return [replies[int(nearest)]] if similarity >= _MIN_SIMILARITY else []


@lru_cache(maxsize=2)
def _vectors(embedder: Embedder, turns: tuple[str, ...]) -> Tensor:
    return embedder.queries([phrase_key(turn) for turn in turns]).cpu()
