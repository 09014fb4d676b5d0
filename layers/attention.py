"""Attention over one source: Eq. 3 to 5 for the history, Eq. 6 to 8 for the facts."""

import torch
from torch import Tensor, nn

from .kernels.additive import additive_energies
from .sources import IMPOSSIBLE, NO_WORD, RECENT_TOKENS, Source


class Attention(nn.Module):
    def __init__(
        self, memory_size: int, hidden_size: int, attention_size: int, span_continuation: bool
    ) -> None:
        super().__init__()
        self.key = nn.Linear(memory_size, attention_size, bias=False)  # W_h
        self.query = nn.Linear(hidden_size, attention_size)  # W_r and b
        self.energy = nn.Linear(attention_size, 1, bias=False)  # v
        self.continuation = nn.Linear(hidden_size, RECENT_TOKENS) if span_continuation else None

    def forward(self, source: Source, states: Tensor, recent: Tensor) -> tuple[Tensor, Tensor]:
        """Log attention weights [batch, n, tokens] and contexts [batch, n, memory].

        states: [batch, n, hidden], for n steps or hypotheses.
        recent: [batch, n, RECENT_TOKENS], the decoder's last inputs, oldest first. NO_WORD is padding.
        """
        queries, query_mask = self.query(states), recent[..., -1] != NO_WORD
        # Eq. 3, 6
        energies = additive_energies(source.keys, queries, self.energy.weight[0], source.lengths, query_mask)
        if source.prior is not None:
            energies = energies + source.prior[:, None]
        if self.continuation is not None:
            energies = energies + _continuation_bonus(self.continuation(states), source.preceding, recent)
        log_weights = energies.masked_fill(source.padding, IMPOSSIBLE).log_softmax(-1)  # Eq. 4, 7
        return log_weights, log_weights.exp().to(source.memory.dtype) @ source.memory  # Eq. 5, 8


def _continuation_bonus(bonuses: Tensor, preceding: Tensor, recent: Tensor) -> Tensor:
    """A position earns `bonuses[..., k - 1]` if the k tokens before it are the reply's last k."""
    continues = (preceding == recent.flip(-1)[..., None]).cumprod(2, dtype=torch.uint8)
    return (continues * bonuses[..., None]).sum(2)
