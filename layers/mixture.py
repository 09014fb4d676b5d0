"""Eq. 10, in log space: the three modes' shares of one word, and their sum for every word."""

from typing import NamedTuple

import torch
from torch import Tensor

from .sources import IMPOSSIBLE, Encoded


class DecoderOutput(NamedTuple):
    """The terms of Eq. 10, for n steps or hypotheses of each sample."""

    states: Tensor  # [batch, n, hidden]: h_t
    log_generate: Tensor  # [batch, n]: log Pr(mode = generate)
    log_copy: Tensor  # [batch, n, source tokens]: log Pr(mode) + log attention, history then facts


def copy_shares(decoded: DecoderOutput, encoded: Encoded, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """Log-probability of copying `tokens` [batch, n] from the history and from the facts, and from where.

    Both results are [batch, n, 2]. The position is the best attended one that holds the token.
    """
    holding = decoded.log_copy.masked_fill(encoded.ids[:, None] != tokens[..., None], IMPOSSIBLE)
    sources = (encoded.history, encoded.facts)
    parts = holding.split([source.ids.shape[1] for source in sources], -1)
    positions = [
        source.positions.gather(1, part.argmax(-1)) for source, part in zip(sources, parts, strict=True)
    ]
    return torch.stack([part.logsumexp(-1) for part in parts], -1), torch.stack(positions, -1)


def attribute(generated: Tensor, copied: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each token's log-probability, the mode that gave most of it, and its position there (or -1)."""
    shares = torch.cat([generated[..., None], copied], -1).detach()
    modes = shares.argmax(-1, keepdim=True)
    positions = torch.nn.functional.pad(positions, (1, 0), value=-1)
    return shares.logsumexp(-1), modes[..., 0], positions.gather(-1, modes)[..., 0]


def add_copying(generated: Tensor, decoded: DecoderOutput, encoded: Encoded) -> Tensor:
    """Log Pr(w) [batch, n, width], from the generate mode's share of it [batch, n, width + 1].

    Only the source words' columns are touched, in place unless gradients are needed.
    """
    groups, words = (part[:, None].expand_as(decoded.log_copy) for part in encoded.distinct_words)
    log_copy = decoded.log_copy
    peaks = torch.full_like(log_copy, IMPOSSIBLE).scatter_reduce_(-1, groups, log_copy.detach(), "amax")
    totals = torch.zeros_like(log_copy).scatter_add(-1, groups, (log_copy - peaks.gather(-1, groups)).exp())
    copied = peaks + totals.clamp(min=0.5).log()  # a used group sums to 1 or more
    mixed = torch.logaddexp(generated.gather(-1, words).clamp(min=IMPOSSIBLE), copied)
    scatter = generated.scatter if mixed.requires_grad else generated.scatter_
    return scatter(-1, words, mixed)[..., :-1]
