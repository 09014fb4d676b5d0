"""The paper's encoder: a BiLSTM for each source, and a bridge to the decoder. Match features are optional."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..configuration_pgchat import PGChatConfig
from ..generation.features import take_rows
from .bilstm import BiLSTM
from .encoder import Encoder, EncoderOutput, Words, WordStates
from .matching import FACT_FLAGS, FACT_SCORES, HISTORY_FLAGS, HISTORY_SCORES, Cues, Matches, match

# A useful prior spans several nats, which Adam's small steps would take long to reach.
_PRIOR_SCALE = 4


class BiLSTMEncoder(Encoder):
    input_names = ("history_cues", "fact_cues")

    def __init__(self, config: PGChatConfig) -> None:
        self.config = config
        self.output_size = 2 * config.hidden_size

    def add_layers(self, model: nn.Module) -> None:
        embedding, hidden = self.config.embedding_size, self.config.hidden_size
        model.history_encoder = BiLSTM(embedding + HISTORY_FLAGS * self.config.match_features, hidden)
        model.fact_encoder = BiLSTM(embedding + FACT_FLAGS * self.config.match_features, hidden)
        model.bridge = nn.Linear(2 * hidden, 2 * hidden)

    def add_attention_layers(self, attentions: tuple[nn.Module, nn.Module]) -> None:
        if self.config.match_features:
            for attention, scores in zip(attentions, (HISTORY_SCORES, FACT_SCORES), strict=True):
                attention.from_scores = nn.Linear(scores, 1 + self.output_size, bias=False)

    def __call__(self, model: Any, history: Words, facts: Words, **inputs: Tensor) -> EncoderOutput:
        vectors = (model.embeddings(history.embedding_ids), model.embeddings(facts.embedding_ids))
        if self.config.match_features:
            cues = (_cues(inputs, "history_cues", history), _cues(inputs, "fact_cues", facts))
            matches = match(*cues, vectors, (history.mask, facts.mask))
            history_states = self._encode_with_matches(
                model.history_encoder, model.history_attention.from_scores, history, vectors[0], matches[0]
            )
            fact_states = self._encode_with_matches(
                model.fact_encoder, model.fact_attention.from_scores, facts, vectors[1], matches[1]
            )
        else:
            history_states = WordStates(model.history_encoder(vectors[0], history.lengths))
            fact_states = WordStates(model.fact_encoder(vectors[1], facts.lengths))
        hidden, cell = model.bridge(_final_states(history_states.states, history.lengths)).chunk(2, -1)
        return EncoderOutput(history_states, fact_states, (hidden, cell))

    def _encode_with_matches(
        self, bilstm: BiLSTM, from_scores: nn.Linear, words: Words, vectors: Tensor, matches: Matches
    ) -> WordStates:
        """The flags join the BiLSTM's input. The scores add to its output, and give the prior."""
        # A flag has the norm of a whole word vector; a smaller one takes far longer to learn from.
        flags = matches.flags.to(vectors.dtype) * self.config.random_vector_std * vectors.shape[-1] ** 0.5
        states = bilstm(torch.cat([vectors, flags], -1), words.lengths)
        terms = from_scores((matches.scores * words.mask[..., None]).to(from_scores.weight.dtype))
        return WordStates(states + terms[..., 1:].to(states.dtype), _PRIOR_SCALE * terms[..., 0])


def _cues(inputs: Mapping[str, Tensor], name: str, words: Words) -> Cues:
    if name not in inputs:
        raise ValueError("this model has match features, so give it all of its processor's outputs")
    return Cues(*take_rows(inputs[name], words.positions).unbind(-1))


def _final_states(states: Tensor, lengths: Tensor) -> Tensor:
    """[batch, 2 * hidden]: the forward state at the last word, then the backward state at the first."""
    forwards, backwards = states.chunk(2, -1)
    last = forwards[torch.arange(len(states), device=states.device), (lengths - 1).clamp(min=0)]
    return torch.cat([last, backwards[:, 0]], -1)
