"""The energies of additive attention, without building the [queries, keys, width] tensor.

With K = exp(2k) and Q = exp(-2q), tanh(k + q) = 1 - 2Q / (K + Q). So the exponentials are taken
once per key and per query, and each pair costs an addition and a division in a cached buffer.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .buffers import large_empty

# exp(2 * 40) still fits float32.
_LARGEST_SAFE = 40.0
_BUFFER_ELEMENTS = 2**20


def additive_energies(
    keys: Tensor, queries: Tensor, vector: Tensor, key_counts: Tensor, query_counts: Tensor | None = None
) -> Tensor:
    """Equals `tanh(keys[:, None] + queries[:, :, None]) @ vector`, within each row's counts.

    keys: [batch, keys, width]; queries: [batch, queries, width]; result: [batch, queries, keys]
    """
    if keys.device.type != "cpu" or not (_is_safe(keys) and _is_safe(queries)):
        return torch.tanh(keys[:, None] + queries[:, :, None]) @ vector
    counts = [queries.shape[1]] * len(keys) if query_counts is None else query_counts.tolist()
    dtype = torch.promote_types(vector.dtype, torch.float32)
    sizes = list(zip(counts, key_counts.tolist(), strict=True))
    return _Energies.apply(keys.to(dtype), queries.to(dtype), vector.to(dtype), sizes)


def _is_safe(values: Tensor) -> bool:
    values = values.detach()
    return float(values.amax()) <= _LARGEST_SAFE and float(values.amin()) >= -_LARGEST_SAFE


def _sums(
    keys: Tensor, exp_queries: Tensor, sizes: list[tuple[int, int]]
) -> Iterator[tuple[int, slice, Tensor]]:
    """Yield (row, some queries, K + Q for them [queries, keys, width]), reusing one buffer."""
    width = keys.shape[2]
    buffer = keys.new_empty(max(_BUFFER_ELEMENTS, keys[0].numel()))
    for row, (query_count, key_count) in enumerate(sizes):
        if not key_count:
            continue
        exp_keys = (keys[row, :key_count] * 2).exp_()
        step = len(buffer) // exp_keys.numel()
        for start in range(0, query_count, step):
            some = slice(start, min(start + step, query_count))
            sums = buffer[: (some.stop - start) * exp_keys.numel()].view(-1, key_count, width)
            yield row, some, torch.add(exp_keys, exp_queries[row, some], out=sums)


class _Energies(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, keys: Tensor, queries: Tensor, vector: Tensor, sizes: list[tuple[int, int]]
    ) -> Tensor:
        exp_queries = (queries[:, :, None] * -2).exp_()
        # Scaled to at most 1, so that its product with Q cannot overflow.
        scale = vector.abs().max().clamp(min=1)
        weighted = exp_queries * (vector / scale)
        energies = keys.new_zeros(*queries.shape[:2], keys.shape[1])
        for row, some, sums in _sums(keys, exp_queries, sizes):
            torch.sum(
                torch.div(weighted[row, some], sums, out=sums), -1, out=energies[row, some, : sums.shape[1]]
            )
        ctx.save_for_backward(keys, exp_queries, vector)
        ctx.sizes = sizes
        return energies.mul_(-2 * scale).add_(vector.sum())

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_energies: Tensor) -> tuple[Tensor | None, ...]:
        keys, exp_queries, vector = ctx.saved_tensors
        d_keys = large_empty(keys, *keys.shape).zero_()
        d_queries = torch.zeros_like(exp_queries[:, :, 0])
        d_vector = d_energies.sum().repeat(1, len(vector))
        for row, some, sums in _sums(keys, exp_queries, ctx.sizes):
            count = sums.shape[1]
            upstream = d_energies[row, some, :count]
            # With u = Q / (K + Q), tanh is 1 - 2u and its slope is 4u(1 - u).
            shares = torch.div(exp_queries[row, some], sums, out=sums)
            d_vector.addmm_(upstream.reshape(1, -1), shares.flatten(0, 1), alpha=-2)
            slopes = torch.ops.aten.sigmoid_backward(upstream[..., None], shares, grad_input=shares)
            d_keys[row, :count].add_(slopes.sum(0))
            torch.sum(slopes, 1, out=d_queries[row, some])
        return d_keys.mul_(4 * vector), d_queries.mul_(4 * vector), d_vector[0], None
