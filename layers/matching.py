"""Match features, which are not in the paper: how each source's words and sentences relate to the other's."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

HISTORY_FLAGS, FACT_FLAGS = 5, 5
HISTORY_SCORES, FACT_SCORES = 8, 12

# Unrelated words' vectors have a cosine up to about this.
_UNRELATED = 0.4
# Words count as alike above this cosine, once it is rescaled so that unrelated words get 0.
_ALIKE = 0.3
# A rare word's weight, which is idf in tenths.
_RARE = 80.0


class Cues(NamedTuple):
    """Each is [batch, tokens]."""

    stem: Tensor  # equal for words with the same stem
    passage: Tensor  # a fact's sentence number; in the history, turns back from the last
    weight: Tensor  # idf in tenths
    capital: Tensor
    said: Tensor  # whether the bot has used the stem


class Matches(NamedTuple):
    flags: Tensor  # [batch, tokens, flags], booleans that the encoder reads beside the word
    scores: Tensor  # [batch, tokens, scores], which join the encoder's output


@torch.no_grad()
def match(
    history: Cues, facts: Cues, vectors: tuple[Tensor, Tensor], present: tuple[Tensor, Tensor]
) -> tuple[Matches, Matches]:
    """`vectors` [batch, tokens, size] and `present` [batch, tokens] are the history's, then the facts'."""
    dtype = torch.promote_types(vectors[0].dtype, torch.float32)
    pairs = present[0][:, :, None] & present[1][:, None]  # [batch, history, facts], as are the next three
    same = (history.stem[:, :, None] == facts.stem[:, None]) & pairs
    units = [nn.functional.normalize(part.to(dtype), dim=-1) for part in vectors]
    alike = ((units[0] @ units[1].mT).to(dtype) - _UNRELATED).clamp(min=0) / (1 - _UNRELATED)
    alike = alike.masked_fill(same, 1) * pairs
    sentences = int(facts.passage.max()) + 1

    def by_sentence(table: Tensor, reduction: str) -> Tensor:
        """[batch, n, facts] -> [batch, n, sentences]"""
        indices = facts.passage[:, None].expand_as(table)
        return table.new_zeros(*table.shape[:2], sentences).scatter_reduce_(2, indices, table, reduction)

    latest = (history.passage == 0) & present[0]
    weights = history.weight.to(dtype) * present[0] / _RARE
    asked, earlier = (weights * latest)[:, None], (weights * ~latest)[:, None]  # [batch, 1, history]
    held, nearly_held = by_sentence(same.to(dtype), "amax"), by_sentence(alike, "amax")
    # Eq. 1 for the last turn, with each word counted once: [batch, 1, sentences].
    exact, near = (asked @ held).to(dtype), (asked @ nearly_held).to(dtype)
    total, best_exact, best_near = asked.sum(-1, keepdim=True), _max(exact), _max(near)
    whole = total.clamp(min=0.1)
    fact_weights = (facts.weight * present[1]).to(dtype)[:, None]
    said = by_sentence(fact_weights * facts.said[:, None], "sum") / by_sentence(fact_weights, "sum").clamp(
        min=1
    )
    is_best = (near >= best_near - 1e-3) & (near > 0)
    sentence_scores = [
        exact / whole,
        near / whole,
        (exact - best_exact).clamp(min=-2),
        (near - best_near).clamp(min=-2),
        is_best,
        earlier @ held / earlier.sum(-1, keepdim=True).clamp(min=0.1),
        said,
        said.pow(4),  # near 1 only if the whole sentence was said
        _previous(near / whole),
        _previous(said.pow(4)),
        torch.arange(sentences, device=near.device).expand_as(near) == 0,
        by_sentence(present[1][:, None].to(dtype), "sum").log1p() - 3,
    ]
    fact_scores = torch.cat([score.to(dtype) for score in sentence_scores], 1)
    fact_scores = fact_scores.gather(2, facts.passage[:, None].expand(-1, FACT_SCORES, -1)).mT

    nearest = _max(nearly_held)  # [batch, history, 1]
    history_scores = torch.broadcast_tensors(
        best_exact / whole,
        best_near / whole,
        asked @ _max(held) / whole,
        asked @ nearest / whole,
        best_exact.clamp(max=3),
        total.clamp(max=6) / 3,
        nearest,
        weights[..., None],
    )
    history_flags = [
        same.any(2),
        (held * is_best).amax(2) > 0,
        latest,
        history.capital > 0,
        # No facts: the decoder starts from the history alone, and needs this to recognise small talk.
        ~pairs.any(2),
    ]
    fact_flags = [
        (same & latest[..., None]).any(1),
        ((alike > _ALIKE) & (asked.mT > 0.4)).any(1),
        (same & (earlier.mT > 0.4)).any(1),
        facts.capital > 0,
        facts.passage != nn.functional.pad(facts.passage[:, :-1], (1, 0), value=-1),
    ]
    return (
        Matches(torch.stack(history_flags, -1), torch.cat([score.to(dtype) for score in history_scores], -1)),
        Matches(torch.stack(fact_flags, -1), fact_scores),
    )


def _max(scores: Tensor) -> Tensor:
    return scores.amax(-1, keepdim=True)


def _previous(scores: Tensor) -> Tensor:
    """Each sentence gets the score of the one before, which may be its heading or name its subject."""
    return nn.functional.pad(scores[..., :-1], (1, 0))
