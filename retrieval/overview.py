"""Whether a turn asks what the document is about. Such a turn names no topic for retrieval to find."""

from functools import lru_cache

from torch import Tensor

from .embedder import Embedder

_REQUESTS = (
    "What is this about?",
    "Summarize this document.",
    "What does this page cover?",
    "Give me an overview.",
)
_MIN_SIMILARITY = 0.55


def asks_for_overview(vector: Tensor, embedder: Embedder) -> bool:
    return bool((_vectors(embedder) @ vector).max() >= _MIN_SIMILARITY)


@lru_cache(maxsize=2)
def _vectors(embedder: Embedder) -> Tensor:
    return embedder.queries(_REQUESTS).cpu()
