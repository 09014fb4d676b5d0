"""The feature vectors by which K-means clusters hypotheses."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .candidates import Candidates
from .kmeans import Points

# tokens [batch, n] -> vectors [batch, n, size]
Embed = Callable[[Tensor], Tensor]
# (tokens [batch, n, length], a mask of the same shape that is False for padding) -> [batch, n, size]
FeatureFunction = Callable[[Tensor, Tensor], Tensor]


class Features:
    """A caller's own features, computed afresh from each candidate's tokens."""

    def __init__(self, function: FeatureFunction) -> None:
        self.function = function

    def of_candidates(self, written: Tensor, candidates: Candidates) -> Points:
        """`written` is the hypotheses' tokens so far, [batch, beams, length]."""
        tokens = extended(written, candidates)
        return self.of_replies(tokens, torch.ones_like(tokens, dtype=torch.bool))

    def of_replies(self, tokens: Tensor, mask: Tensor) -> Points:
        return Points.dense(self.function(tokens, mask))

    def advance(self, kept: Candidates) -> None:
        """Called after each step, with the candidates that became the next hypotheses."""


class MeanEmbedding(Features):
    """The paper's feature. Candidates have equal lengths, so their sums cluster as their means do."""

    def __init__(self, embed: Embed) -> None:
        # Bound methods would make a reference cycle, which delays freeing each search's tensors.
        super().__init__(partial(_means, embed))
        self._vectors = partial(_vectors, embed)
        self._sums: Tensor | None = None  # [batch, beams, size]
        self._clustered = False  # The sums are updated after a step that clustered, and otherwise dropped.

    def of_candidates(self, written: Tensor, candidates: Candidates) -> Points:
        words, word_indices = _distinct(candidates.tokens)
        vectors, self._clustered = self._vectors(words), True
        if self._sums is None:
            self._sums = self._vectors(written.flatten(1)).view(*written.shape, vectors.shape[2]).sum(2)
        parts = torch.stack([candidates.parents, word_indices + written.shape[1]], 1)
        return Points(torch.cat([self._sums, vectors], 1), parts)

    def advance(self, kept: Candidates) -> None:
        if self._clustered and self._sums is not None:
            self._sums = take_rows(self._sums, kept.parents) + self._vectors(kept.tokens)
        else:
            self._sums = None
        self._clustered = False


def _vectors(embed: Embed, tokens: Tensor) -> Tensor:
    vectors = embed(tokens)
    return vectors.to(torch.promote_types(vectors.dtype, torch.float32))


def _means(embed: Embed, tokens: Tensor, mask: Tensor) -> Tensor:
    # The padding id need not have a vector.
    vectors = _vectors(embed, tokens.where(mask, 0).flatten(1)).view(*tokens.shape, -1)
    weights = mask.to(vectors.dtype)[..., None, :]
    return (weights / weights.sum(-1, keepdim=True).clamp(min=1) @ vectors)[..., 0, :]


def take_rows(table: Tensor, rows: Tensor) -> Tensor:
    """[batch, n, size] and [batch, m] -> [batch, m, size]"""
    return table.gather(1, rows[..., None].expand(-1, -1, table.shape[2]))


def used_lengths(mask: Tensor) -> list[int]:
    """The length of each row of `mask` [batch, n], up to and including its last True."""
    return (mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)).amax(1).tolist()


def extended(sequences: Tensor, candidates: Candidates) -> Tensor:
    return torch.cat([take_rows(sequences, candidates.parents), candidates.tokens[..., None]], -1)


def _distinct(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """(words, indices) with `words.gather(1, indices) == tokens`. Long CPU rows are deduplicated."""
    if not tokens.is_cpu or tokens.shape[1] <= 256:
        return tokens, torch.arange(tokens.shape[1], device=tokens.device).expand_as(tokens)
    words, indices = zip(*(row.unique(sorted=False, return_inverse=True) for row in tokens), strict=True)
    return torch.nn.utils.rnn.pad_sequence(list(words), batch_first=True), torch.stack(indices)
