"""Algorithm 1 as a `custom_generate` method for any decoder-only or encoder-decoder model."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import (
    GenerationConfig,
    LogitsProcessorList,
    PreTrainedModel,
    StoppingCriteriaList,
)
from transformers.generation import GenerateBeamDecoderOnlyOutput, GenerateBeamEncoderDecoderOutput

from .bridge import run_search
from .features import FeatureFunction
from .model_stepper import ModelStepper
from .pruning import PruningRule
from .settings import combine, refuse_beam_groups

DEFAULT_CLUSTERS = 5
# Chosen from the curves in docs/any-model.md.
DEFAULT_DIVERSITY = 0.8
# Settings of other decoding methods, each with the value that turns it off. `generate` lets them through.
_OTHER_METHODS = {
    "do_sample": False,
    "constraints": None,
    "force_words_ids": None,
    "penalty_alpha": 0.0,
    "dola_layers": None,
    "prompt_lookup_num_tokens": None,
    "assistant_early_exit": None,
    "use_mtp": False,
    "low_memory": False,
}


@dataclass
class ClusterBeamDecoderOnlyOutput(GenerateBeamDecoderOnlyOutput):
    clusters: Tensor | None = None


@dataclass
class ClusterBeamEncoderDecoderOutput(GenerateBeamEncoderDecoderOutput):
    clusters: Tensor | None = None


def cluster_beam_search(
    model: PreTrainedModel,
    input_ids: Tensor,
    logits_processor: LogitsProcessorList,
    stopping_criteria: StoppingCriteriaList,
    generation_config: GenerationConfig,
    num_clusters: int | None = None,
    candidate_pool: str | None = None,
    candidate_features: FeatureFunction | None = None,
    pruning_rule: PruningRule | None = None,
    warm_start: bool | None = None,
    stop_strings: str | list[str] | None = None,
    diversity: float | None = None,
    **model_kwargs: Any,
) -> Tensor | ClusterBeamDecoderOnlyOutput | ClusterBeamEncoderDecoderOutput:
    """Beam search that keeps the best of each K-means cluster, so that one sentence cannot fill the beam.

        model.generate(**inputs, custom_generate=cluster_beam_search, num_beams=20, num_clusters=5)

    num_clusters: K; 1 is plain beam search. By default 5, or `num_return_sequences` if that is more.
    diversity: The nats that a sequence pays for each bigram that it repeats, from another cluster or from
        itself. 0 is Algorithm 1 as published, and the default is 0.8.
    candidate_pool: Cluster the best 2 x num_beams extensions of each hypothesis ("per_beam") or in all
        ("global").
    candidate_features: What K-means sees, in place of the mean embedding of the new tokens.
    pruning_rule: Which candidates survive, in place of an equal quota for each cluster.
    warm_start: With `diversity=0`, start each step's K-means from the last step's clusters, so that they
        last. This is the default; with False it starts from the best candidates.
    stop_strings: Refused, with a message that gives the working call. `generate` passes no `tokenizer` to a
        custom method.

    Returns what transformers' beam search does, with each prompt's best sequence first, and `clusters`: the
    cluster that each row is from. If fewer sequences exist than were asked for, the other rows hold the
    prompt alone, score -inf and are in cluster -1.
    """
    if stop_strings is not None:
        raise ValueError(
            "transformers passes no tokenizer to a custom_generate function, so in place of stop_strings "
            f"pass stopping_criteria=[transformers.StopStringCriteria(tokenizer, {stop_strings!r})]"
        )
    config = _with_search_settings(
        generation_config,
        num_clusters=num_clusters,
        diversity=diversity,
        warm_start=warm_start,
        candidate_pool=candidate_pool,
        candidate_features=candidate_features,
        pruning_rule=pruning_rule,
    )
    stepper = ModelStepper(model, config, model_kwargs)
    searched = run_search(
        stepper,
        stepper.embed,
        input_ids,
        logits_processor,
        stopping_criteria,
        config,
        normalize=lambda logits: logits.log_softmax(-1),
    )
    every_reply = torch.ones_like(searched.replies.scores, dtype=torch.bool)
    sequences, sequences_scores, beam_indices = searched.rows(every_reply, config.num_beams)
    if not config.return_dict_in_generate:
        return sequences
    output_class = (
        ClusterBeamEncoderDecoderOutput if model.config.is_encoder_decoder else ClusterBeamDecoderOnlyOutput
    )
    return output_class(
        sequences=sequences,
        sequences_scores=sequences_scores,
        scores=searched.scores,
        logits=searched.logits,
        beam_indices=beam_indices,
        clusters=searched.replies.clusters.flatten(),
        **stepper.outputs(),
    )


def _with_search_settings(config: GenerationConfig, **asked: Any) -> GenerationConfig:
    """A copy of `config` with the search's settings. `asked` overrides the config and the defaults."""
    refuse_beam_groups(vars(config))
    for name, off in _OTHER_METHODS.items():
        if (value := getattr(config, name, None)) not in (None, off):
            raise ValueError(f"cluster beam search does not support {name}={value!r}; pass {name}={off!r}")
    stored = GenerationConfig(
        num_clusters=getattr(config, "num_clusters", max(DEFAULT_CLUSTERS, config.num_return_sequences)),
        diversity=getattr(config, "diversity", DEFAULT_DIVERSITY),
        warm_start=getattr(config, "warm_start", True),
        candidate_pool=getattr(config, "candidate_pool", None),
    )
    config = copy.copy(config)
    vars(config).update(combine(stored, num_beams=config.num_beams, **asked))
    return config
