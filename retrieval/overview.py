"""Whether a turn asks what the document is about. Such a turn names no topic for retrieval to find."""

import torch
from torch import Tensor

from .embedder import Embedder, cached_queries

_REQUESTS = (
    "What is this about?",
    "Summarize this document.",
    "What does this page cover?",
    "Give me an overview.",
)
_MIN_SIMILARITY = 0.55


@torch.inference_mode()
def asks_for_overview(vector: Tensor, embedder: Embedder) -> bool:
    return bool((cached_queries(embedder, _REQUESTS) @ vector).max() >= _MIN_SIMILARITY)
