"""The training loss, without ever holding the [tokens, vocabulary] logits."""

import math
from typing import Any

import torch
from torch import Tensor

from ..sources import IMPOSSIBLE

_BUFFER_ELEMENTS = 36_000_000
# On a CPU, a tile of the logits goes through all its passes while it is in the cache.
_TILE_WORDS = 1024


def reply_loss(
    states: Tensor, weight: Tensor, targets: Tensor, log_generate: Tensor, copied: Tensor
) -> tuple[Tensor, Tensor]:
    """The summed loss `-logaddexp(generated, copied).sum()`, and `generated` without a gradient.

    `generated` equals `log_generate + log_softmax(states @ weight.T)[targets]`, and is IMPOSSIBLE for a
    target past the vocabulary. states: [tokens, hidden]; weight: [vocabulary, hidden]; the rest: [tokens]
    """
    device = states.device.type
    in_bfloat16 = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.bfloat16
    states, weight = states.to(copied.dtype), weight.to(copied.dtype)
    with torch.autocast(device, enabled=False):
        dtype = torch.bfloat16 if in_bfloat16 else copied.dtype
        return _ReplyLoss.apply(states, weight, log_generate, copied, targets, dtype, torch.is_grad_enabled())


class _ReplyLoss(torch.autograd.Function):
    """The loss is one number, so its gradient can be taken in the forward pass, while the logits exist."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        log_generate: Tensor,
        copied: Tensor,
        targets: Tensor,
        dtype: torch.dtype,
        with_gradients: bool,
    ) -> tuple[Tensor, Tensor]:
        vocabulary = len(weight)
        generable, targets = targets < vocabulary, targets.clamp(max=vocabulary - 1)
        generated = (log_generate + (states * weight[targets]).sum(-1)).where(generable, IMPOSSIBLE)
        groups = _tile_groups(weight.to(dtype))
        d_states = torch.zeros_like(states)
        d_weight = weight.new_zeros(weight.shape) if with_gradients else weight[:0]
        # BLAS is faster with the short side first, so these sums are kept transposed until the end.
        d_groups = [group.view(group.mT.shape) for group in _tile_groups(d_weight)] if with_gradients else []
        # A word that can only be copied needs no softmax.
        chunks = generable.nonzero()[:, 0].split(max(1, min(1024, _BUFFER_ELEMENTS // vocabulary)))
        buffer = groups[0].new_empty(len(chunks[0]) * vocabulary)
        for rows in chunks:
            blocks = buffer[: len(rows) * vocabulary].split(
                [len(rows) * group[..., 0].numel() for group in groups]
            )
            powers = [
                block.view(len(group), len(rows), group.shape[1])
                for block, group in zip(blocks, groups, strict=True)
            ]
            log_scales, log_total = _exponentiate(states[rows], groups, powers)
            generated[rows] -= log_total
            if with_gradients:
                # Softmax's gradient, weighted by the share of the target's probability that generating gave.
                scales = (generated[rows] - copied[rows]).sigmoid() * (log_scales - log_total).exp()
                d_states[rows] = _backpropagate(states[rows], groups, powers, scales.to(dtype), d_groups)
        if with_gradients:
            for d_group in d_groups:
                d_group.view(d_group.mT.shape).copy_(d_group.mT.clone())
            share = (generated - copied).sigmoid()
            d_states -= share[:, None] * weight[targets]
            d_weight.index_add_(0, targets, states * -share[:, None])
            ctx.save_for_backward(d_states, d_weight, -share, share - 1)
        ctx.mark_non_differentiable(generated)
        return -torch.logaddexp(generated, copied).sum(), generated

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_loss: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * d_loss for gradient in ctx.saved_tensors), None, None, None


def _tile_groups(weight: Tensor) -> list[Tensor]:
    """Views [tiles, words, hidden] that cover `weight`, with a tile for each thread."""
    if not weight.is_cpu:
        return [weight[None]]
    tiles = torch.get_num_threads()
    groups = weight.split(tiles * _TILE_WORDS)
    return [group.unflatten(0, (1 if len(group) % tiles else tiles, -1)) for group in groups]


def _exponentiate(states: Tensor, groups: list[Tensor], powers: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Fill `powers` with exp(logits - log scale). Give the log scales [tiles, rows] and logsumexp [rows]."""
    # torch's exp2 is about twice as fast as its exp.
    in_bits = (states / math.log(2)).to(groups[0].dtype)
    peaks, sums = [], []
    for group, power in zip(groups, powers, strict=True):
        peaks.append(torch.bmm(in_bits.expand(len(group), -1, -1), group.mT, out=power).amax(-1))
        sums.append(power.sub_(peaks[-1][..., None]).exp2_().sum(-1, dtype=states.dtype))
    log_scales = torch.cat(peaks).to(states.dtype) * math.log(2)
    return log_scales, (log_scales + torch.cat(sums).log()).logsumexp(0)


def _backpropagate(
    states: Tensor, groups: list[Tensor], powers: list[Tensor], scales: Tensor, d_groups: list[Tensor]
) -> Tensor:
    """With `powers * scales` as the logits' gradient, add to `d_groups` and return the states' gradient."""
    columns = states.T.to(scales.dtype).contiguous()
    d_columns = states.new_zeros(max(map(len, groups)), *columns.shape)
    by_group = scales.split([len(group) for group in groups])
    for group, power, scale, d_group in zip(groups, powers, by_group, d_groups, strict=True):
        d_logits = power.mul_(scale[..., None])
        d_columns[: len(group)].add_(torch.bmm(group.mT, d_logits.mT))
        d_group.add_(torch.bmm(columns.expand(len(group), -1, -1), d_logits))
    return d_columns.sum(0).T
