"""The generate mode's distribution over the vocabulary, for decoding."""

import math

import torch
from torch import Tensor

from .buffers import large_empty
from .quantized import QuantizedWords, has_int8_kernels

# A batch of products this wide keeps each thread in its own cache, which one long product does not.
_TILE_WORDS = 2000
# The vocabulary is in order of frequency, so these words hold most of the probability and stay exact.
_COMMON_WORDS = 4000
# Below this size the 8-bit path costs about as much as it saves.
_FEWEST_WORDS_FOR_INT8 = 50_000
_SAFE_TOTALS = (1e-20, 1e30)
# Logits are taken in bits, as torch's exp2 is about twice as fast as its exp.
_BIT = math.log(2)


class Projection:
    """Serves one search, and keeps its working memory between the steps.

    `precision` is "float32", "int8" (for the rare words), or "auto" for int8 where it is faster.
    """

    def __init__(self, weight: Tensor, most_rows: int, precision: str = "float32") -> None:
        self.weight = weight
        self.fast = weight.is_cpu and weight.dtype in (torch.float32, torch.float64)
        self.rare = QuantizedWords.of(weight, _COMMON_WORDS, _BIT) if _uses_int8(weight, precision) else None
        self.exact_words = _COMMON_WORDS if self.rare else len(weight)
        tile_words = min(_TILE_WORDS, self.exact_words)
        self.tiled_words = self.exact_words - self.exact_words % tile_words
        self.tiles = weight[: self.tiled_words].unflatten(0, (-1, tile_words)).mT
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
        parts = self._exact_logits(states / _BIT, out)
        shared = torch.zeros_like(log_mass)
        if self.rare:
            # The rare words' logits come without their mean, and softmax allows taking it off the rest.
            shared = states @ self.rare.mean
            for logits, _ in parts:
                logits.sub_(shared[:, None, None], alpha=1 / _BIT)
            parts.append((self.rare.logits(states, self.weight)[:, None], out[:, None, self.exact_words :]))
        for logits, target in parts:
            torch.exp2(logits, out=target)
        totals = out.sum(-1)
        if not torch.equal(totals, totals.clamp(*_SAFE_TOTALS)):
            return None
        offsets = log_mass - totals.log()
        for logits, target in parts:
            torch.add(offsets[:, None, None], logits, alpha=_BIT, out=target)
        return offsets - shared

    def _exact_logits(self, states: Tensor, out: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Pairs of logits [rows, tiles, words] and the view of `out` that they belong in."""
        tiles, _, words = self.tiles.shape
        logits = self.buffer[: len(states) * self.tiled_words].view(tiles, len(states), words)
        torch.bmm(states.expand(tiles, -1, -1), self.tiles, out=logits)
        parts = [(logits.transpose(0, 1), out[:, : self.tiled_words].unflatten(1, (tiles, words)))]
        if self.tiled_words < self.exact_words:
            rest = slice(self.tiled_words, self.exact_words)
            parts.append(((states @ self.weight[rest].T)[:, None], out[:, None, rest]))
        return parts


def _uses_int8(weight: Tensor, precision: str) -> bool:
    possible = weight.is_cpu and weight.dtype == torch.float32 and has_int8_kernels()
    if precision == "int8" and not possible:
        raise ValueError('projection="int8" needs float32 weights on an x86 processor with AVX2')
    if precision == "auto":
        return possible and len(weight) >= _FEWEST_WORDS_FOR_INT8
    return precision == "int8" and len(weight) > _COMMON_WORDS
