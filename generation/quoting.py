"""The quoting rule: a reply is one of those that its sample allows, whatever the model's scores."""

import torch
from torch import Tensor
from transformers import LogitsProcessor

# What another processor's ban counts for when it falls on an allowed token.
_LAST_RESORT = -1e4


class QuotingRule(LogitsProcessor):
    """Allows only tokens that continue one of `replies`, and renormalises over them.

    `replies` is [samples, n, length]: each reply's tokens up to its end mark, then 0 as padding. A unit of
    the document is one token, so a quote can start and stop only at a unit's edge, and the words between
    cost no step. The rule must run last: it outranks other bans, so that there is always a reply.
    """

    def __init__(self, replies: Tensor, end_id: int) -> None:
        self.replies, self.end_id = replies, end_id

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        samples, step = len(self.replies), input_ids.shape[1] - 1
        allowed = torch.zeros(scores.shape, dtype=torch.bool, device=scores.device)
        if step < self.replies.shape[2]:
            written = input_ids[:, 1:].reshape(samples, len(input_ids) // samples, 1, step)
            continues = (self.replies[:, None, :, :step] == written).all(-1)  # [samples, hypotheses, n]
            following = self.replies[:, None, :, step].where(continues, 0).flatten(0, 1)
            allowed.scatter_(1, following, True)
        allowed[:, 0] = False
        # Finished and unused rows continue nothing, but sampling needs a distribution for every row.
        allowed[:, self.end_id] |= ~allowed.any(1)
        scores = scores.nan_to_num(_LAST_RESORT).clamp(min=_LAST_RESORT)
        return scores.masked_fill(~allowed, -torch.inf).log_softmax(-1)


def within_length(replies: Tensor, max_tokens: int) -> Tensor:
    """`replies` without those that the length limit would cut short."""
    return replies * ((replies != 0).sum(-1, keepdim=True) <= max_tokens)
