"""Algorithm 1's "Choose top BS/K candidates" in each cluster."""

from collections.abc import Callable

import torch
from torch import Tensor

# (scores, clusters, num_beams, num_clusters) -> indices [batch, at most num_beams] of the candidates to keep.
# `scores` and `clusters` are [batch, candidates], best first; a score of -inf cannot be kept.
PruningRule = Callable[[Tensor, Tensor, int, int], Tensor]


def prune_by_quota(scores: Tensor, clusters: Tensor, num_beams: int, num_clusters: int) -> Tensor:
    """Each cluster keeps its best `num_beams // num_clusters`; the best leftovers take any free slots."""
    over_quota = _ranks_in_cluster(scores, clusters, num_clusters) >= num_beams // num_clusters
    return _first_indices(over_quota.long().masked_fill(scores == -torch.inf, 2), num_beams)


def take_in_turn(scores: Tensor, clusters: Tensor, count: int, num_clusters: int) -> Tensor:
    """Every cluster's best, then every cluster's second best, and so on."""
    turns = _ranks_in_cluster(scores, clusters, num_clusters)
    return _first_indices(turns.masked_fill(scores == -torch.inf, scores.shape[1]), count)


def _ranks_in_cluster(scores: Tensor, clusters: Tensor, num_clusters: int) -> Tensor:
    members = scores.new_zeros(len(scores), num_clusters, scores.shape[1], dtype=torch.long)
    members.scatter_(1, clusters[:, None], (scores > -torch.inf).long()[:, None])
    return members.cumsum(-1).gather(1, clusters[:, None])[:, 0] - 1


def _first_indices(tiers: Tensor, count: int) -> Tensor:
    """The first `count` indices when ordered by tier, then by index."""
    size = tiers.shape[1]
    order = tiers * size + torch.arange(size, device=tiers.device)
    return order.topk(min(count, size), largest=False).indices
