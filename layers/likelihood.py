"""The training loss, without ever holding the [tokens, vocabulary] logits."""

import math
from typing import Any

import torch
from torch import Tensor

from .buffers import large_empty
from .sources import IMPOSSIBLE

_BUFFER_ELEMENTS = 40_000_000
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
        tile_words = _TILE_WORDS if states.device.type == "cpu" else vocabulary
        tiles = weight.to(dtype).split(tile_words)
        d_states = torch.zeros_like(states)
        d_weight = large_empty(weight, *weight.shape).zero_() if with_gradients else weight[:0]
        # A word that can only be copied needs no softmax.
        chunks = generable.nonzero()[:, 0].split(max(1, min(1024, _BUFFER_ELEMENTS // vocabulary)))
        buffer = large_empty(tiles[0], len(chunks[0]) * vocabulary)
        for rows in chunks:
            blocks = buffer[: len(rows) * vocabulary].split([len(rows) * len(tile) for tile in tiles])
            powers = [block.view(len(rows), len(tile)) for block, tile in zip(blocks, tiles, strict=True)]
            log_scales, log_total = _exponentiate(states[rows], tiles, powers)
            generated[rows] -= log_total
            if not with_gradients:
                continue
            # Softmax's gradient, weighted by the share of the target's probability that generating gave.
            scales = (generated[rows] - copied[rows]).sigmoid() * (log_scales - log_total).exp()
            inputs, d_inputs = states[rows].to(dtype), d_states[rows]
            for tile, d_tile, power, scale in zip(
                tiles, d_weight.split(tile_words), powers, scales, strict=True
            ):
                d_logits = power.mul_(scale[:, None].to(dtype))
                d_inputs += d_logits @ tile
                d_tile += d_logits.T @ inputs
            d_states[rows] = d_inputs
        if with_gradients:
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


def _exponentiate(states: Tensor, tiles: tuple[Tensor, ...], powers: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Fill each of `powers` with exp(logits - scale). Give the scales [tiles, rows] and logsumexp [rows]."""
    # torch's exp2 is about twice as fast as its exp.
    in_bits = (states / math.log(2)).to(tiles[0].dtype)
    peaks, sums = [], []
    for tile, power in zip(tiles, powers, strict=True):
        peaks.append(torch.mm(in_bits, tile.T, out=power).amax(1))
        sums.append(power.sub_(peaks[-1][:, None]).exp2_().sum(1, dtype=states.dtype))
    log_scales = torch.stack(peaks).to(states.dtype) * math.log(2)
    return log_scales, (log_scales + torch.stack(sums).log()).logsumexp(0)
