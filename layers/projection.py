"""The generate mode's distribution over the vocabulary, for decoding."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from .kernels.products import linear
from .kernels.quantized import QuantizedWords, has_int8_kernels

# Logits are computed in tiles of this size, which stay in the cache through all of softmax's passes.
_TILE_LOGITS = 1_000_000
# The vocabulary is in order of frequency, so these words hold most of the probability and stay exact.
_COMMON_WORDS = 4000
# Below this size the 8-bit path costs about as much as it saves.
_MIN_WORDS_FOR_INT8 = 50_000
_SAFE_TOTALS = (1e-20, 1e30)
# Logits are taken in bits, as torch's exp2 is about twice as fast as its exp.
_BIT = math.log(2)


class Projection:
    """Serves one search, of at most `max_rows` hypotheses.

    `precision` is "float32", "int8" (for the rare words), or "auto" for int8 where it is faster.
    """

    def __init__(self, weight: Tensor, max_rows: int, precision: str = "float32") -> None:
        self.weight = weight
        self.fast = weight.is_cpu and weight.dtype in (torch.float32, torch.float64)
        self.rare = QuantizedWords.of(weight, _COMMON_WORDS, _BIT) if _uses_int8(weight, precision) else None
        exact = weight[:_COMMON_WORDS] if self.rare else weight
        self.tiles = exact.detach().chunk(math.ceil(max_rows * len(exact) / _TILE_LOGITS))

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
        """Softmax without subtracting the largest logit. Returns None if the sums overflow or underflow."""
        # The rare words' logits have their mean subtracted. Doing the same to the rest keeps the softmax.
        shared = states @ self.rare.mean if self.rare else torch.zeros_like(log_mass)
        totals, start = torch.zeros_like(log_mass), 0
        for logits in self._logits_in_bits(states, shared):
            torch.mul(logits, _BIT, out=out[:, start : (start := start + logits.shape[1])])
            totals += logits.exp2_().sum(-1)
        if not torch.equal(totals, totals.clamp(*_SAFE_TOTALS)):
            return None
        offsets = log_mass - totals.log()
        out += offsets[:, None]
        return offsets - shared

    def _logits_in_bits(self, states: Tensor, shared: Tensor) -> Iterator[Tensor]:
        """Yield the logits [rows, words] of each tile of the vocabulary, in order."""
        in_bits = states / _BIT
        for tile in self.tiles:
            logits = linear(in_bits, tile)
            yield logits.sub_(shared[:, None], alpha=1 / _BIT) if self.rare else logits
        if self.rare:
            yield self.rare.logits(states, self.weight)


def _uses_int8(weight: Tensor, precision: str) -> bool:
    possible = weight.is_cpu and weight.dtype == torch.float32 and has_int8_kernels()
    if precision == "int8" and not possible:
        raise ValueError('projection="int8" needs float32 weights on an x86 processor with AVX2')
    if precision == "auto":
        return possible and len(weight) >= _MIN_WORDS_FOR_INT8
    return precision == "int8" and len(weight) > _COMMON_WORDS
