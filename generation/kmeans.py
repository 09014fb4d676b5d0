"""Lloyd's K-means, batched, on the device that holds the points."""

from typing import NamedTuple

import torch
from torch import Tensor

MAX_ROUNDS = 10
NO_SEED = -1


class Points(NamedTuple):
    """Point i is the sum of the rows `parts[:, :, i]` of `basis`.

    A candidate is its parent's words plus one more, so 5,000 of them need only a few hundred rows,
    and both of Lloyd's steps can work on those.
    """

    basis: Tensor  # [batch, rows, size]
    parts: Tensor  # [batch, terms, points]

    @classmethod
    def dense(cls, features: Tensor) -> "Points":
        return cls(
            features, torch.arange(features.shape[1], device=features.device).expand(len(features), 1, -1)
        )


def kmeans(points: Points, present: Tensor, clusters: int, seeds: Tensor | None = None) -> Tensor:
    """Each point's cluster [batch, points], starting from the points `seeds`, or the first, as centroids.

    Points that are not `present` must come last; they move no centroid. An emptied cluster stays put, and
    one whose seed is NO_SEED stays empty.
    """
    basis = points.basis.to(torch.promote_types(points.basis.dtype, torch.float32))
    (batch, rows, _), terms = basis.shape, points.parts.shape[1]
    clusters = min(clusters, present.shape[1]) if seeds is None else seeds.shape[1]
    # Rows of the batch's bases laid end to end: [terms, batch, points].
    parts = (points.parts + rows * torch.arange(batch, device=basis.device)[:, None, None]).transpose(0, 1)
    if seeds is None:
        seeds = torch.arange(clusters, device=basis.device).expand(batch, -1)
        is_seeded = present[:, :clusters]
    else:
        is_seeded, seeds = seeds != NO_SEED, seeds.clamp(min=0)
        is_seeded &= present.gather(1, seeds)
    seed_parts = parts.gather(2, seeds.expand(terms, -1, -1))
    centroids = torch.nn.functional.embedding(seed_parts, basis.flatten(0, 1)).sum(0)
    # The same words in another order give the same centroid. A tiny penalty breaks such ties by rank.
    epsilon = 64 * torch.finfo(basis.dtype).eps * centroids.square().sum(-1).amax(-1, keepdim=True)
    penalties = (epsilon * torch.arange(clusters, device=basis.device)).masked_fill(~is_seeded, torch.inf)
    bags, cells = parts.flatten(1).T.contiguous(), parts * clusters
    weights = present.to(basis.dtype).expand(terms, -1, -1).flatten()

    def nearest(centroids: Tensor) -> Tensor:
        """|x - c|^2 = |x|^2 - 2 x.c + |c|^2, and the first term is the same for every c."""
        constants = (centroids.square().sum(-1) + penalties)[:, None] / terms
        by_row = torch.baddbmm(constants, basis, centroids.mT, alpha=-2).flatten(0, 1)
        return torch.nn.functional.embedding_bag(bags, by_row, mode="sum").min(-1).indices.view(batch, -1)

    labels = nearest(centroids)
    for _ in range(MAX_ROUNDS):
        uses = basis.new_zeros(batch * rows * clusters).scatter_add_(0, (cells + labels).flatten(), weights)
        uses = uses.view(batch, rows, clusters).mT
        sizes = uses.sum(-1, keepdim=True) / terms
        centroids = (uses @ basis / sizes).where(sizes > 0, centroids)
        previous, labels = labels, nearest(centroids)
        # Further rounds would change nothing, but on a GPU the check costs more than the rounds.
        if labels.is_cpu and torch.equal(labels, previous):
            break
    return labels
