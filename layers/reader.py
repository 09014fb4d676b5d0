"""The reader: a pretrained transformer as the pointer-generator's encoder.

Each window of passages is read behind its own copy of the query, and one softmax spans the units of all
windows. So any number of windows can be read, and their probabilities compare.
"""

import torch
from torch import Tensor, nn
from transformers import BertConfig, BertModel

from ..configuration_pgchat import PGChatConfig
from ..generation.features import take_rows
from .encoder import Encoder, EncoderOutput, Words, WordStates
from .kernels.packed_bert import bert_states
from .ranker import RANKER_TERMS, ranker_terms
from .reader_inputs import Assessment, Intent, Mark, ReaderInputs
from .reader_loss import reader_loss
from .sources import IMPOSSIBLE

# A reranker's logits are too sure for a softmax over windows.
_RELEVANCE_SCALE = 0.5
# About the log of a unit's pieces, so that untrained heads leave a unit at its window's logit.
_START_OFFSET = 3.0
# The decoder starts from random weights, and at full strength its gradient would undo the pretraining.
_DECODER_GRADIENT_SHARE = 0.2
# A quote often starts a sentence before the answer.
_NEXT_UNIT_SHARE = 0.2
_UNIT_CUES = 6


class Reader(nn.Module):
    ranker: Tensor
    precision = "auto"

    def __init__(self, config: PGChatConfig) -> None:
        super().__init__()
        self.transformer = BertModel(BertConfig(**config.reader or {}))
        size, memory = self.transformer.config.hidden_size, 2 * config.hidden_size
        self.marks = nn.Embedding(len(Mark), size)
        self.relevance = nn.Linear(size, 1)
        self.unit_score = nn.Sequential(nn.Linear(size, memory), nn.GELU(), nn.Linear(memory, 1))
        self.answer_edges = nn.Linear(size, 2)
        self.intent = nn.Linear(size, len(Intent))
        self.memory = nn.Linear(size, memory)
        self.cues = nn.Linear(_UNIT_CUES, memory, bias=False)
        self.bridge = nn.Linear(size, 2 * config.hidden_size)
        self.unit_input = nn.Linear(memory, config.embedding_size)
        # The weights of `ranker_terms`, fitted after training.
        self.register_buffer("ranker", torch.empty(RANKER_TERMS))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.marks.weight)
        nn.init.eye_(self.ranker[None])

    def read(self, inputs: ReaderInputs) -> Tensor:
        """The transformer's states, [batch, pieces, size]."""
        totals = inputs.window_lengths.sum(1, keepdim=True)
        present = torch.arange(inputs.piece_ids.shape[1], device=totals.device) < totals
        pieces = torch.stack([inputs.piece_ids, inputs.piece_marks], -1)[present]
        lengths = inputs.window_lengths[inputs.window_lengths > 0].tolist()
        states = torch.cat(bert_states(self.transformer, pieces, lengths, self.precision, self._embed))
        return states.new_zeros(*present.shape, states.shape[1]).index_put((present,), states)

    def _embed(self, pieces: Tensor) -> tuple[Tensor, Tensor]:
        ids, marks = pieces.unbind(-1)
        vectors = self.transformer.embeddings.word_embeddings(ids) + self.marks(marks)
        return vectors, (marks >= Mark.HEADINGS).long()

    def assess(self, states: Tensor, latest: Tensor, inputs: ReaderInputs, in_unit: Tensor) -> Assessment:
        starts = (inputs.window_lengths.cumsum(1) - inputs.window_lengths).clamp(max=states.shape[1] - 1)
        pooled = self.transformer.pooler.dense(take_rows(states, starts)).tanh()
        relevance = self.relevance(pooled)[..., 0].gather(1, inputs.unit_windows)
        start_logits, end_logits = _widened(self.answer_edges(states)).unbind(-1)
        logits = (
            start_logits[:, None].masked_fill(~in_unit, IMPOSSIBLE).logsumexp(-1)
            + self.unit_score(_mean(states, in_unit))[..., 0]
            + (_RELEVANCE_SCALE * relevance - _START_OFFSET)
        )
        ranked, was_read = logits, in_unit.any(-1)
        if inputs.unit_features is not None:
            ranked = (ranker_terms(logits, inputs.unit_features, was_read) * self.ranker).sum(-1)
        ranked = ranked.masked_fill(~was_read, IMPOSSIBLE)
        return Assessment(ranked, logits, _widened(self.intent(latest)), start_logits, end_logits)


class ReaderEncoder(Encoder):
    input_names = ReaderInputs._fields

    def __init__(self, config: PGChatConfig) -> None:
        self.config = config
        self.output_size = 2 * config.hidden_size

    def add_layers(self, model: nn.Module) -> None:
        model.reader = Reader(self.config)

    def __call__(self, model: nn.Module, history: Words, facts: Words, **given: Tensor) -> EncoderOutput:
        if missing := [
            name for name in self.input_names if name not in {*given, *ReaderInputs._field_defaults}
        ]:
            raise ValueError(
                f"`{missing[0]}` is missing; give a model with a reader all of its processor's outputs"
            )
        inputs, reader = ReaderInputs(**given), model.reader
        assert isinstance(reader, Reader)
        states = reader.read(inputs)
        in_unit = _in_ranges(inputs.unit_pieces, states)
        in_latest = (inputs.piece_marks == Mark.LATEST_TURN) & (inputs.piece_ids != 0)
        latest = _mean(states, in_latest[:, None])[:, 0]
        assessment = reader.assess(states, latest, inputs, in_unit)

        states = states.detach().lerp(states, _DECODER_GRADIENT_SHARE)
        history_memory, fact_memory = (
            reader.memory(_mean(states, _in_ranges(take_rows(ranges, words.positions), states)))
            for ranges, words in ((inputs.history_pieces, history), (inputs.fact_pieces, facts))
        )
        cues, prior = _unit_cues(assessment, inputs, facts, reader.training)
        fact_memory = fact_memory + reader.cues(cues.to(reader.cues.weight.dtype))
        hidden, cell = reader.bridge(latest).chunk(2, -1)
        return EncoderOutput(
            WordStates(history_memory * history.mask[..., None]),
            WordStates(fact_memory * facts.mask[..., None], prior),
            (hidden.tanh(), cell),
            # Zero where no row quotes, and still computed: in training, every process must use every weight.
            unit_vectors=reader.unit_input(fact_memory) * _has_units(inputs, facts)[..., None],
            allowed_replies=_for_intent(inputs, assessment, self.config.vocab_size),
            assessment=assessment,
            loss=None if inputs.intents is None else reader_loss(assessment, inputs, in_unit),
        )


def _unit_cues(
    assessment: Assessment, inputs: ReaderInputs, facts: Words, training: bool
) -> tuple[Tensor, Tensor]:
    """What the decoder is told of each fact token's unit [batch, tokens, cues], and the attention prior."""
    shares = assessment.unit_logits.detach().softmax(1)
    if training and inputs.answer_units is not None:
        # The decoder learns how much to quote around an answer, so it is half told where that is.
        gold = inputs.answer_units.to(shares.dtype)
        shares = (shares + gold / gold.sum(1, keepdim=True).clamp(min=1)) / 2
    led = (shares[..., None] * inputs.unit_leads).sum(1)
    before, after = nn.functional.pad(shares[:, :-1], (1, 0)), nn.functional.pad(shares[:, 1:], (0, 1))
    prior = (shares + led + _NEXT_UNIT_SHARE * after + 1e-4).log()
    units = inputs.fact_units.gather(1, facts.positions)
    cues = take_rows(torch.stack([shares, led, before, after, prior / 10], -1), units)
    opens_unit = units != nn.functional.pad(units[:, :-1], (1, 0), value=-1)
    return torch.cat([cues, opens_unit[..., None]], -1), prior.gather(1, units)


def _has_units(inputs: ReaderInputs, facts: Words) -> Tensor:
    """[batch, tokens]: which fact tokens are whole units. A training batch may also hold rows of words."""
    if inputs.allowed_replies is None:
        return torch.zeros_like(facts.mask)
    return facts.mask & inputs.allowed_replies.flatten(1).any(1, keepdim=True)


def _for_intent(inputs: ReaderInputs, assessment: Assessment, vocab_size: int) -> Tensor | None:
    """Small talk is allowed only the stock replies, and any other turn only quotes, if it has some."""
    if (replies := inputs.allowed_replies) is None:
        return None
    is_quote = replies[..., 0] >= vocab_size
    is_small_talk = assessment.intent_logits.argmax(1, keepdim=True) == Intent.SMALL_TALK
    wanted = (is_quote != is_small_talk) & (replies[..., 0] != 0)
    return replies * (wanted | ~wanted.any(1, keepdim=True))[..., None]


def _in_ranges(ranges: Tensor, states: Tensor) -> Tensor:
    """[batch, n, 2] -> [batch, n, pieces]"""
    pieces = torch.arange(states.shape[1], device=states.device)
    return (ranges[..., :1] <= pieces) & (pieces < ranges[..., 1:])


def _mean(states: Tensor, members: Tensor) -> Tensor:
    """[batch, pieces, size] and [batch, n, pieces] -> [batch, n, size]; zero where there is no member."""
    return (members / members.sum(-1, keepdim=True).clamp(min=1)).to(states.dtype) @ states


def _widened(logits: Tensor) -> Tensor:
    return logits.to(torch.promote_types(logits.dtype, torch.float32))
