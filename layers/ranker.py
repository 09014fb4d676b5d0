"""The ranker: a linear model that adds the retriever's scores of each unit to the reader's."""

import torch
from torch import Tensor

from .reader_inputs import RETRIEVAL_FEATURES
from .sources import IMPOSSIBLE

RANKER_TERMS = 2 * (1 + RETRIEVAL_FEATURES) + 1


def ranker_terms(logits: Tensor, features: Tensor, was_read: Tensor) -> Tensor:
    """[batch, units, RANKER_TERMS]: a unit's own scores, the sample's highest of each score, and 1.

    A score can say much about which unit answers, and little about whether any does. The highest scores are
    the same for all units, so their weights settle the second question and leave the order alone.
    """
    own = torch.cat([logits[..., None], features.to(logits.dtype)], -1)
    highest = own.masked_fill(~was_read[..., None], IMPOSSIBLE).amax(1, keepdim=True)
    terms = torch.cat([own, highest.expand_as(own), torch.ones_like(own[..., :1])], -1)
    return terms.masked_fill(~was_read[..., None], 0)
