"""Runs the search with the config, logits processors and stopping criteria that `generate` prepares."""

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList
from transformers.generation import EosTokenCriteria, MaxLengthCriteria

from .features import Embed, Features, MeanEmbedding
from .pruning import prune_by_quota
from .search import Replies, SearchSettings, StepFunction, search


class SearchOutput(NamedTuple):
    replies: Replies
    # One table for each step, with `output_scores` or `output_logits`.
    scores: tuple[Tensor, ...] | None
    logits: tuple[Tensor, ...] | None

    def rows(self, wanted: Tensor, num_beams: int) -> tuple[Tensor, Tensor, Tensor]:
        """Sequences, scores and beam indices of the `wanted` replies [batch, n], one to a row."""
        scores, sequences, beams = (part[wanted] for part in self.replies[:3])
        unused = beams.shape[1] - int((beams >= 0).sum(1).max())
        beams = (beams + wanted.nonzero()[:, :1] * num_beams).where(beams >= 0, -1)
        return sequences[:, : sequences.shape[1] - unused], scores, beams[:, : beams.shape[1] - unused]


def run_search(
    logits_step: StepFunction,
    embed: Embed,
    input_ids: Tensor,
    logits_processor: LogitsProcessorList,
    stopping_criteria: StoppingCriteriaList,
    config: GenerationConfig,
    normalize: Callable[[Tensor], Tensor] = lambda log_probs: log_probs,
) -> SearchOutput:
    """`input_ids` holds each prompt `num_beams` times. `normalize` turns logits into log-probabilities."""
    scores: list[Tensor] = []
    logits: list[Tensor] = []

    def step(sequences: Tensor, rows: Tensor | None, counts: list[int]) -> Tensor:
        table = logits_step(sequences, rows, counts)
        if config.output_logits:
            logits.append(table.clone())
        table = normalize(table)
        for process in logits_processor:  # the list's own call inspects each signature, at every step
            table = process(sequences, table)
        if config.renormalize_logits:  # a row with every token banned has become NaN
            table = table.masked_fill(table.isnan(), -math.inf)
        if config.output_scores:
            scores.append(table.clone())
        return table

    # The search knows the end mark and the length limit itself.
    criteria = StoppingCriteriaList(
        criterion
        for criterion in stopping_criteria
        if not (type(criterion) is MaxLengthCriteria and criterion.max_length == config.max_length)
        and not (type(criterion) is EosTokenCriteria and criterion.eos_token_id is config._eos_token_tensor)
    )
    own_features = getattr(config, "candidate_features", None)
    replies = search(
        step,
        input_ids[:: config.num_beams],
        Features(own_features) if own_features else MeanEmbedding(embed),
        _search_settings(config, input_ids.shape[1]),
        getattr(config, "pruning_rule", prune_by_quota),
        (lambda sequences: criteria(sequences, tuple(scores))) if criteria else None,
    )
    return SearchOutput(replies, tuple(scores) or None, tuple(logits) or None)


def end_tokens(config: GenerationConfig) -> list[int]:
    return [] if config._eos_token_tensor is None else config._eos_token_tensor.tolist()


def _search_settings(config: GenerationConfig, prompt_length: int) -> SearchSettings:
    return SearchSettings(
        num_beams=config.num_beams,
        num_clusters=config.num_clusters,
        candidate_pool=config.candidate_pool,
        max_new_tokens=config.max_length - prompt_length,
        end_token_ids=end_tokens(config),
        # As in transformers, for a model with neither padding nor an end mark.
        pad_token_id=-1 if config._pad_token_tensor is None else int(config._pad_token_tensor),
        length_penalty=config.length_penalty,
        num_return_sequences=config.num_return_sequences,
        early_stopping=config.early_stopping,
        beam_margin=getattr(config, "beam_margin", 0.0),
        warm_start=getattr(config, "warm_start", False),
        diversity=getattr(config, "diversity", 0.0),
    )
