"""Attention over one source: Eq. 3 to 5 for the history, Eq. 6 to 8 for the facts."""

import torch
from torch import Tensor, nn

from .sources import IMPOSSIBLE, RECENT_TOKENS, Source

# A useful prior spans several nats, which Adam's small steps would take long to reach.
_PRIOR_SCALE = 4


class Attention(nn.Module):
    def __init__(
        self, hidden_size: int, attention_size: int, span_continuation: bool, scores: int = 0
    ) -> None:
        super().__init__()
        self.key = nn.Linear(2 * hidden_size, attention_size, bias=False)  # W_h
        self.query = nn.Linear(hidden_size, attention_size)  # W_r and b
        self.energy = nn.Linear(attention_size, 1, bias=False)  # v
        self.continuation = nn.Linear(hidden_size, RECENT_TOKENS) if span_continuation else None
        self.from_scores = nn.Linear(scores, 2 * hidden_size + 1, bias=False) if scores else None

    def add_scores(self, memory: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The memory with the match scores [batch, tokens, scores] added in, and the prior that they give."""
        assert self.from_scores is not None
        terms = self.from_scores(scores.to(self.from_scores.weight.dtype))
        return memory + terms[..., 1:].to(memory.dtype), _PRIOR_SCALE * terms[:, None, :, 0]

    def forward(
        self, source: Source, states: Tensor, recent: Tensor, state_counts: list[int] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Log attention weights [batch, n, tokens] and contexts [batch, n, 2 * hidden].

        states: [batch, n, hidden], for n steps or hypotheses; recent: [batch, n, RECENT_TOKENS], oldest first
        """
        energies = source.keys.energies(self.query(states), self.energy.weight[0], state_counts)  # Eq. 3, 6
        if source.prior is not None:
            energies = energies + source.prior
        if self.continuation is not None:
            energies = energies + _continuation_bonus(self.continuation(states), source.preceding, recent)
        log_weights = energies.masked_fill(source.padding, IMPOSSIBLE).log_softmax(-1)  # Eq. 4, 7
        return log_weights, log_weights.exp().to(source.memory.dtype) @ source.memory  # Eq. 5, 8


def _continuation_bonus(bonuses: Tensor, preceding: Tensor, recent: Tensor) -> Tensor:
    """A position earns `bonuses[..., k - 1]` if the k tokens before it are the reply's last k."""
    continues = (preceding == recent.flip(-1)[..., None]).cumprod(2, dtype=torch.uint8)
    return (continues * bonuses[..., None]).sum(2)
