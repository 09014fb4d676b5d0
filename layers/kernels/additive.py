"""The energies of additive attention, without building the [queries, keys, width] tensor.

With K = exp(2k) and Q = exp(-2q), tanh(k + q) = 1 - 2Q / (K + Q). So the exponentials are taken
once per key and per query, and each pair costs an addition and a division in a cached buffer.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ...generation.features import used_lengths

# exp(2 * 40) still fits float32.
_MAX_SAFE = 40.0
_BUFFER_ELEMENTS = 1_500_000
# The plain form, which a GPU uses, is taken about a gigabyte at a time.
_PLAIN_ELEMENTS = 2**28

# A search asks about the same keys at every step, so their exponentials are kept for as long as they live.
_prepared = WeakIdKeyDictionary()


def additive_energies(
    keys: Tensor, queries: Tensor, vector: Tensor, key_lengths: Tensor, query_mask: Tensor
) -> Tensor:
    """Equals `tanh(keys[:, None] + queries[:, :, None]) @ vector`, except at padded keys and queries.

    keys: [batch, tokens, width], which must not change between calls; queries: [batch, n, width];
    key_lengths: [batch]; query_mask: [batch, n], False for padding; result: [batch, n, tokens]
    """
    if (prepared := _prepared.get(keys)) is None:
        prepared = _prepared[keys] = _Keys(keys, key_lengths)
    dtype = prepared.dtype
    if prepared.factorable and _is_safe(queries):
        return _Energies.apply(keys, queries.to(dtype), vector.to(dtype), prepared, used_lengths(query_mask))
    rows = max(1, _PLAIN_ELEMENTS // (queries.shape[1] * keys[0].numel()))
    parts = zip(keys[:, None].split(rows), queries[:, :, None].split(rows), strict=True)
    return torch.cat([(some_keys + some).tanh_() @ vector for some_keys, some in parts]).to(dtype)


class _Keys:
    """Keys [batch, tokens, width], with padding after each row's first `counts`."""

    def __init__(self, values: Tensor, counts: Tensor) -> None:
        # Holding `values` itself would keep its entry in `_prepared` alive for ever.
        self.values, self.counts, self.training = values.data, counts, values.requires_grad
        self.dtype = torch.promote_types(values.dtype, torch.float32)
        self.factorable = values.is_cpu and _is_safe(values)

    def sums(self, exp_queries: Tensor, query_counts: list[int]) -> Iterator[tuple[int, slice, Tensor]]:
        """Yield (row, some queries, K + Q for them [queries, keys, width]), each in the same buffer."""
        for row, query_count in enumerate(query_counts):
            # Training reads each key twice, too seldom to be worth the memory of keeping K.
            exp_keys = self._exponentials(row) if self.training else self._kept_exponentials[row]
            size = exp_keys.numel()
            step = len(self.buffer) // max(size, 1)
            for start in range(0, query_count if size else 0, step):
                some = slice(start, min(start + step, query_count))
                sums = self.buffer[: (some.stop - start) * size].view(-1, *exp_keys.shape)
                yield row, some, torch.add(exp_keys, exp_queries[row, some], out=sums)

    def _exponentials(self, row: int) -> Tensor:
        return (self.values[row, : self.counts[row]].to(self.dtype) * 2).exp_()

    @cached_property
    def _kept_exponentials(self) -> list[Tensor]:
        return [self._exponentials(row) for row in range(len(self.values))]

    @cached_property
    def buffer(self) -> Tensor:
        with torch.inference_mode(False):
            return self.values.new_empty(max(_BUFFER_ELEMENTS, self.values[0].numel()), dtype=self.dtype)


def _is_safe(values: Tensor) -> bool:
    low, high = values.detach().aminmax()
    return float(low) >= -_MAX_SAFE and float(high) <= _MAX_SAFE


class _Energies(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, queries: Tensor, vector: Tensor, keys: _Keys, counts: list[int]
    ) -> Tensor:
        exp_queries = (queries[:, :, None] * -2).exp_()
        # Scaled to at most 1, so that its product with Q cannot overflow.
        scale = max(1.0, float(vector.abs().max()))
        weighted = exp_queries * (vector / scale)
        energies = queries.new_zeros(*queries.shape[:2], values.shape[1])
        for row, some, sums in keys.sums(exp_queries, counts):
            shares = torch.div(weighted[row, some], sums, out=sums)
            torch.sum(shares, -1, out=energies[row, some, : sums.shape[1]])
        ctx.save_for_backward(values, keys.counts, exp_queries, vector)
        ctx.counts = counts
        return torch.add(vector.sum(), energies, alpha=-2 * scale)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_energies: Tensor) -> tuple[Tensor | None, ...]:
        values, key_counts, exp_queries, vector = ctx.saved_tensors
        d_keys = vector.new_zeros(values.shape)
        d_queries = torch.zeros_like(exp_queries[:, :, 0])
        d_vector = d_energies.sum().repeat(len(vector))
        keys = _Keys(values, key_counts)
        spare = vector.new_empty(len(keys.buffer))
        for row, some, sums in keys.sums(exp_queries, ctx.counts):
            count = sums.shape[1]
            # With u = Q / (K + Q), tanh is 1 - 2u and its slope is 4u(1 - u).
            shares = torch.div(exp_queries[row, some], sums, out=sums)
            weighted = torch.mul(
                shares, d_energies[row, some, :count, None], out=spare[: sums.numel()].view_as(sums)
            )
            d_vector.sub_(weighted.sum(1).sum(0), alpha=2)
            slopes = weighted.addcmul_(weighted, shares, value=-1)
            d_keys[row, :count].add_(slopes.sum(0))
            torch.sum(slopes, 1, out=d_queries[row, some])
        return d_keys.mul_(4 * vector), d_queries.mul_(4 * vector), d_vector, None, None
