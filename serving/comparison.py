"""What a search had to choose from, grouped as its clusters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..generation.kmeans import Points, kmeans
from ..text.detokenizing import detokenize
from ..text.words import END_MARK
from .handler import Handler


@dataclass(frozen=True)
class Option:
    """A finished hypothesis. It is `filtered` if it outranks the `chosen` one, and was passed over."""

    text: str
    log_prob: float
    chosen: bool
    filtered: bool


def search_by_cluster(
    handler: Handler, sample: Mapping[str, Any], beams: int, clusters: int
) -> tuple[dict[str, Any], list[list[Option]]]:
    """The result, and its candidates by cluster. Clusters and their members come best first."""
    search = {"num_beams": beams, "num_clusters": clusters, "num_return_sequences": beams, "do_sample": False}
    result = handler({"inputs": sample, "parameters": search | {"with_candidates": True}})
    candidates = result["candidates"]
    choice = next((rank for rank, candidate in enumerate(candidates) if candidate["chosen"]), -1)
    labels = _cluster(handler.chat, [candidate["words"] for candidate in candidates], clusters)
    groups: dict[int, list[Option]] = {}
    for rank, (candidate, label) in enumerate(zip(candidates, labels, strict=True)):
        option = Option(detokenize(candidate["words"]), candidate["log_prob"], rank == choice, rank < choice)
        groups.setdefault(label, []).append(option)
    return result, list(groups.values())


@torch.no_grad()
def _cluster(chat: Any, replies: Sequence[Sequence[str]], clusters: int) -> list[int]:
    """K-means on mean word vectors, which is how the search groups its finished list."""
    rows = [chat.processor.tokenizer.embedding_ids([*words, END_MARK]) for words in replies]
    means = torch.stack(
        [chat.model.embeddings(torch.tensor(row, device=chat.device)).mean(0) for row in rows]
    )
    present = torch.ones(1, len(rows), dtype=torch.bool, device=chat.device)
    return kmeans(Points.dense(means[None]), present, clusters)[0].tolist()
