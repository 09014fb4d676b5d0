"""`generate` for a model whose beam search is Algorithm 1."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList, StoppingCriteriaList
from transformers.utils import ModelOutput

from .bridge import end_tokens, run_search
from .logits_process import RepeatAndUnknownBan
from .quoting import QuotingRule, within_length
from .settings import combine, is_setting


@dataclass
class NBest(ModelOutput):
    """The replies of all samples, one to a row. Fewer come back than were asked for if fewer exist.

    sequences: [rows, 1 + steps], from the start mark, padded.
    sequences_scores: Log-probability over length ** length_penalty; [rows].
    sample_indices: The sample that each row answers; [rows].
    token_log_probs, modes, positions: As in the model's output, for each token after the start mark.
    scores, logits, beam_indices: As in transformers, with `output_scores` or `output_logits`.
    assessment: A reader's scores, with one row for each sample.
    clusters: In beam search, the cluster of its sample that each row is from; [rows].
    """

    sequences: Tensor | None = None
    sequences_scores: Tensor | None = None
    sample_indices: Tensor | None = None
    token_log_probs: Tensor | None = None
    modes: Tensor | None = None
    positions: Tensor | None = None
    scores: tuple[Tensor, ...] | None = None
    logits: tuple[Tensor, ...] | None = None
    beam_indices: Tensor | None = None
    assessment: Any = None
    clusters: Tensor | None = None


class Stepper(Protocol):
    """A model's side of one search."""

    def __call__(self, sequences: Tensor, rows: Tensor | None, counts: list[int]) -> Tensor:
        """A `StepFunction`. The next call may overwrite the result."""

    def embed(self, tokens: Tensor) -> Tensor:
        """An `Embed`."""

    def trace(self, tokens: Tensor, beams: Tensor) -> Sequence[Tensor]:
        """Log-probability, mode and position of each of `tokens` [batch, n, steps], written from `beams`."""


class ClusterGenerationMixin(GenerationMixin):
    """Beam search is Algorithm 1. Greedy search and sampling are transformers' own, under the same bans.

    `generate` also takes `num_clusters`, `diversity`, `warm_start`, `candidate_pool`, `beam_margin`,
    `projection`, `candidate_features` and `pruning_rule`.
    """

    def _stepper(self, encoder_outputs: Any, config: GenerationConfig) -> Stepper:
        raise NotImplementedError

    def _prepare_generation_config(
        self, generation_config: GenerationConfig | None, **kwargs: Any
    ) -> tuple[GenerationConfig, dict[str, Any]]:
        values = combine(self.generation_config, generation_config, **kwargs)
        config = GenerationConfig()
        # `update` checks them all. Told of the strategy alone, it warns of no stored value that has yielded.
        vars(config).update(config._get_default_generation_params() | values)
        config.update(
            **{name: getattr(config, name) for name in ("num_beams", "do_sample", "watermarking_config")}
        )
        return config, {name: value for name, value in kwargs.items() if not is_setting(name)}

    def _get_logits_processor(
        self, generation_config: GenerationConfig, **kwargs: Any
    ) -> LogitsProcessorList:
        ban = RepeatAndUnknownBan(
            generation_config.no_repeat_ngram_size,
            [self.config.unk_token_id, self.config.pad_token_id, self.config.bos_token_id],
            end_tokens(generation_config),
            generation_config.min_length,
            in_place=not generation_config.output_logits,
        )
        rest = copy.copy(generation_config)
        rest.no_repeat_ngram_size = rest.min_length = rest.min_new_tokens = 0
        processors = [ban, *super()._get_logits_processor(generation_config=rest, **kwargs)]
        if (replies := kwargs["model_kwargs"]["encoder_outputs"].allowed_replies) is not None:
            replies = within_length(replies, generation_config.max_length - 1)
            # First too, so that sampling's filters choose among allowed tokens.
            rule = QuotingRule(replies, self.config.eos_token_id)
            processors = [rule, *processors[1:], rule] if processors[1:] else [rule]
        return LogitsProcessorList(processors)

    def _expand_inputs_for_generation(
        self, expand_size: int, is_encoder_decoder: bool, input_ids: Tensor, **model_kwargs: Any
    ) -> tuple[Tensor, dict[str, Any]]:
        """The encoder's output is never copied: a sample's hypotheses all read the same row."""
        return input_ids.repeat_interleave(expand_size, 0), model_kwargs

    def _beam_search(
        self,
        input_ids: Tensor,
        logits_processor: LogitsProcessorList,
        stopping_criteria: StoppingCriteriaList,
        generation_config: GenerationConfig,
        **kwargs: Any,
    ) -> NBest | Tensor:
        config = generation_config
        if config.do_sample:
            outputs = super()._beam_search(input_ids, logits_processor, stopping_criteria, config, **kwargs)
            return self._traced(outputs, input_ids.shape[1], config, kwargs["encoder_outputs"])
        stepper = self._stepper(kwargs["encoder_outputs"], config)
        with torch.inference_mode():
            searched = run_search(
                stepper, stepper.embed, input_ids, logits_processor, stopping_criteria, config
            )
            replies = searched.replies
            if config.return_dict_in_generate and input_ids.shape[1] == 1:
                traces = stepper.trace(replies.sequences[..., 1:], replies.beams)
            elif config.return_dict_in_generate:
                forced = self._forced(kwargs["encoder_outputs"], replies.sequences.flatten(0, 1))
                traces = [trace.unflatten(0, replies.scores.shape) for trace in forced]
        found = replies.scores > -torch.inf
        sequences, sequences_scores, beam_indices = searched.rows(found, config.num_beams)
        if not config.return_dict_in_generate:
            return sequences
        return NBest(
            sequences,
            sequences_scores,
            found.nonzero()[:, 0],
            *(trace[found][:, : sequences.shape[1] - 1] for trace in traces),
            scores=searched.scores,
            logits=searched.logits,
            beam_indices=beam_indices,
            assessment=kwargs["encoder_outputs"].assessment,
            clusters=replies.clusters[found],
        )

    def _sample(
        self,
        input_ids: Tensor,
        logits_processor: LogitsProcessorList,
        stopping_criteria: StoppingCriteriaList,
        generation_config: GenerationConfig,
        **kwargs: Any,
    ) -> NBest | Tensor:
        outputs = super()._sample(input_ids, logits_processor, stopping_criteria, generation_config, **kwargs)
        return self._traced(outputs, input_ids.shape[1], generation_config, kwargs["encoder_outputs"])

    def _traced(
        self, outputs: Any, prompt_length: int, config: GenerationConfig, encoded: Any
    ) -> NBest | Tensor:
        """Scores and sources for what transformers decoded, from one teacher-forced pass."""
        if isinstance(outputs, Tensor):
            return outputs
        sequences = outputs.sequences
        # Beam sampling pads with the end mark.
        ends = torch.isin(sequences, sequences.new_tensor(end_tokens(config)))
        ends[:, :prompt_length] = False
        sequences = sequences.masked_fill(ends.cumsum(1) > ends.long(), config.pad_token_id)
        traces = self._forced(encoded, sequences)
        lengths = (sequences[:, prompt_length:] != config.pad_token_id).sum(1).clamp(min=1)
        return NBest(
            sequences,
            traces[0][:, prompt_length - 1 :].sum(1) / lengths**config.length_penalty,
            torch.arange(len(sequences), device=sequences.device) // config.num_return_sequences,
            *traces,
            scores=outputs.scores,
            logits=outputs.logits,
            beam_indices=outputs.get("beam_indices"),
            assessment=encoded.assessment,
        )

    def _forced(self, encoded: Any, sequences: Tensor) -> Sequence[Tensor]:
        output = self(encoder_outputs=encoded, labels=sequences[:, 1:].contiguous())
        return output.token_log_probs, output.modes, output.positions

    def compute_transition_scores(
        self,
        sequences: Tensor,
        scores: tuple[Tensor, ...],
        beam_indices: Tensor | None = None,
        normalize_logits: bool = False,
    ) -> Tensor:
        """As in transformers, whose version misreads scores that are wider than the vocabulary."""
        if beam_indices is None:
            beam_indices = torch.arange(len(sequences), device=sequences.device)[:, None].expand(
                -1, len(scores)
            )
        tokens = sequences[:, -beam_indices.shape[1] :]
        steps = [
            (table.log_softmax(-1) if normalize_logits else table)[rows, chosen]
            for table, rows, chosen in zip(scores, beam_indices.T, tokens.T, strict=False)
        ]
        return torch.stack(steps, 1).masked_fill(beam_indices < 0, 0)
