"""What the reader learns besides the reply: which unit answers, in which words, and what the turn wants."""

import torch
from torch import Tensor, nn

from .reader_inputs import Assessment, Intent, ReaderInputs
from .sources import IMPOSSIBLE

_WITHOUT_ANSWER_WEIGHT = 0.25
_WORDS_WEIGHT = 0.2
_INTENT_WEIGHT = 0.5


def answer_loss(logits: Tensor, gold: Tensor) -> Tensor:
    """[batch]: the negative log-probability of the `gold` units, or with none, of "no answer" at logit 0."""
    log_gold = logits.masked_fill(~gold, IMPOSSIBLE).logsumexp(1).where(gold.any(1), 0)
    return nn.functional.softplus(logits.logsumexp(1)) - log_gold


def reader_loss(assessment: Assessment, inputs: ReaderInputs, in_unit: Tensor) -> Tensor:
    """[batch]. in_unit: [batch, units, pieces], whether each piece belongs to each unit."""
    assert inputs.intents is not None and inputs.answer_units is not None and inputs.answer_pieces is not None
    logits, gold, intents = assessment.reader_logits, inputs.answer_units.bool(), inputs.intents[:, 0]
    answerable = gold.any(1)
    loss = answer_loss(logits, gold)

    # Windows are read apart, so the wrong ones alone are a free example of a question with no answer.
    windows = inputs.unit_windows
    near_gold = ((windows[:, :, None] == windows[:, None]) & gold[:, None]).any(2)
    without = nn.functional.softplus(logits.masked_fill(near_gold, IMPOSSIBLE).logsumexp(1))
    loss = loss + _WITHOUT_ANSWER_WEIGHT * without * (answerable & (intents == Intent.QUESTION))

    start, end = inputs.answer_pieces.unbind(1)
    elsewhere = ~(in_unit & near_gold[..., None]).any(1)
    for word_logits, target in ((assessment.start_logits, start), (assessment.end_logits, end - 1)):
        log_probs = word_logits.masked_fill(elsewhere, IMPOSSIBLE).log_softmax(1)
        chosen = log_probs.gather(1, target.clamp(min=0)[:, None])[:, 0]
        loss = loss - _WORDS_WEIGHT * torch.where((end > start) & (chosen > IMPOSSIBLE / 2), chosen, 0)
    return loss + _INTENT_WEIGHT * nn.functional.cross_entropy(
        assessment.intent_logits, intents, reduction="none"
    )
