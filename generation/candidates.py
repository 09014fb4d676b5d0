"""Algorithm 1's "Top-N(Extend(C[i], BS x 2))": the best one-token extensions of the hypotheses."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# Below this many entries, a plain `topk` is faster.
_MIN_FOR_BLOCKS = 16_000


class Candidates(NamedTuple):
    """Each part is [batch, candidates], best first. A score of -inf marks an empty slot."""

    scores: Tensor
    parents: Tensor
    tokens: Tensor

    def select(self, indices: Tensor) -> "Candidates":
        return Candidates(*(part.gather(1, indices) for part in self))


def extend(token_scores: Tensor, beam_scores: Tensor, size: int, pool: str) -> Candidates:
    """The `size` best extensions of each hypothesis ("per_beam"), or of all of them together ("global").

    token_scores: [batch, beams, width]; beam_scores: [batch, beams]
    """
    if pool == "global":
        return Candidates(*top_entries(token_scores, beam_scores, size))
    scores, _, tokens = top_entries(
        token_scores.flatten(0, 1)[:, None], beam_scores.reshape(-1, 1), size, False
    )
    per_beam = scores.shape[1]
    scores, indices = scores.view(len(beam_scores), -1).sort(descending=True, stable=True)
    return Candidates(scores, indices // per_beam, tokens.view_as(scores).gather(1, indices))


def top_entries(
    values: Tensor, offsets: Tensor, k: int, ordered: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """Equals `(values + offsets[..., None]).flatten(1).topk(k)`, as (values, rows, columns).

    The k best entries lie in the k blocks with the best maxima, and maxima cost far less than `topk`.
    """
    groups, rows, width = values.shape
    k = min(k, rows * width)
    if values.numel() < _MIN_FOR_BLOCKS:
        top, indices = (values + offsets[..., None]).flatten(1).topk(k, sorted=ordered)
        return top, indices // width, indices % width
    block = min(width, 32 * max(1, round(math.sqrt(rows * width / k) / 32)))
    maxima = values.unfold(2, block, block).amax(-1)
    if remainder := width % block:
        maxima = torch.cat([maxima, values[..., -remainder:].amax(-1, keepdim=True)], -1)
    blocks = maxima.shape[2]
    best = (maxima + offsets[..., None]).flatten(1).topk(min(k, rows * blocks), sorted=False).indices
    block_rows, starts = best // blocks, best % blocks * block
    # A short last block is filled out with the columns before it, which are then masked.
    firsts = starts.clamp(max=width - block)
    group_indices = torch.arange(groups, device=values.device)[:, None]
    entries = (
        values.unfold(2, block, 1)[group_indices, block_rows, firsts]
        + offsets.gather(1, block_rows)[..., None]
    )
    if remainder:
        entries[..., : block - remainder].masked_fill_((firsts != starts)[..., None], -torch.inf)
    top, indices = entries.flatten(1).topk(k, sorted=ordered)
    chosen = indices // block
    return top, block_rows.gather(1, chosen), firsts.gather(1, chosen) + indices % block
