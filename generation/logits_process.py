"""Algorithm 1's "Remove hyps with repeated N-grams or UNK"."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import LogitsProcessor


class RepeatAndUnknownBan(LogitsProcessor):
    """Bans `banned_ids`, any token that would repeat an n-gram, and the end mark before `min_length`.

    It goes by id, so copied words count like any other. `in_place` saves the copy of the whole
    [hypotheses, vocabulary] table that each of the stock processors makes.
    """

    def __init__(
        self,
        ngram_size: int,
        banned_ids: Sequence[int],
        end_ids: Sequence[int] = (),
        min_length: int = 0,
        in_place: bool = False,
    ) -> None:
        self.ngram_size, self.min_length, self.in_place = ngram_size, min_length, in_place
        self.banned_ids, self.end_ids = list(banned_ids), list(end_ids)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        length, scores = input_ids.shape[1], scores if self.in_place else scores.clone()
        for token in self.banned_ids + (self.end_ids if length < self.min_length else []):
            scores[:, token] = -torch.inf
        if 0 < self.ngram_size <= length:
            ngrams = input_ids.unfold(1, self.ngram_size, 1)  # [hypotheses, n-grams, n]
            repeats = (ngrams[..., :-1] == input_ids[:, None, length - self.ngram_size + 1 :]).all(-1)
            penalties = scores.new_zeros(repeats.shape).masked_fill_(repeats, -torch.inf)
            scores.scatter_add_(1, ngrams[..., -1], penalties)
        return scores
