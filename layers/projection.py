"""The generate mode's distribution over the vocabulary, for decoding."""

import math

import torch
from torch import Tensor

from .buffers import large_empty

# A batch of products this wide keeps each thread in its own cache, which one long product does not.
_TILE_WORDS = 2000
_SAFE_TOTALS = (1e-20, 1e30)


class Projection:
    """Serves one search, and keeps its working memory between the steps."""

    def __init__(self, weight: Tensor, most_rows: int) -> None:
        self.weight = weight
        tile_words = min(_TILE_WORDS, len(weight))
        self.tiled_words = len(weight) - len(weight) % tile_words
        self.tiles = weight[: self.tiled_words].unflatten(0, (-1, tile_words)).mT
        self.fast = weight.is_cpu and weight.dtype in (torch.float32, torch.float64)
        self.buffer = large_empty(weight, most_rows * self.tiled_words * self.fast)

    def __call__(self, states: Tensor, log_mass: Tensor, out: Tensor) -> Tensor:
        """Write `log_mass + log_softmax(states @ weight.T)` to `out` [rows, vocabulary].

        Returns the offsets [rows] for which `out` equals `offsets + states @ weight.T`.
        """
        if self.fast and (offsets := self._without_shifting(states, log_mass, out)) is not None:
            return offsets
        logits = (states @ self.weight.T).to(out.dtype)
        offsets = log_mass - logits.logsumexp(-1)
        torch.add(logits, offsets[:, None], out=out)
        return offsets

    def _without_shifting(self, states: Tensor, log_mass: Tensor, out: Tensor) -> Tensor | None:
        """Skips softmax's search for the largest logit. None if the sums show that it was needed."""
        # torch's exp2 is about twice as fast as its exp.
        in_bits = states / math.log(2)
        parts = self._logits(in_bits, out)
        for logits, target in parts:
            torch.exp2(logits, out=target)
        totals = out.sum(-1)
        if not torch.equal(totals, totals.clamp(*_SAFE_TOTALS)):
            return None
        offsets = log_mass - totals.log()
        for logits, target in parts:
            torch.add(offsets[:, None, None], logits, alpha=math.log(2), out=target)
        return offsets

    def _logits(self, states: Tensor, out: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Pairs of logits [rows, tiles, words] and the view of `out` that they belong in."""
        tiles, _, words = self.tiles.shape
        logits = self.buffer[: len(states) * self.tiled_words].view(tiles, len(states), words)
        torch.bmm(states.expand(tiles, -1, -1), self.tiles, out=logits)
        parts = [(logits.transpose(0, 1), out[:, : self.tiled_words].unflatten(1, (tiles, words)))]
        if self.tiled_words < len(self.weight):
            rest = states @ self.weight[self.tiled_words :].T
            parts.append((rest[:, None], out[:, None, self.tiled_words :]))
        return parts
