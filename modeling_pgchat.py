"""The pointer-generator of Tam et al.: an encoder, two attentions and a three-mode mixture."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationConfig, PreTrainedModel
from transformers.utils import ModelOutput

from .configuration_pgchat import IGNORED_LABEL, PGChatConfig
from .generation.mixin import ClusterGenerationMixin
from .generation.settings import stored_config
from .layers.attention import Attention
from .layers.bilstm_encoder import BiLSTMEncoder
from .layers.embeddings import WordVectors
from .layers.encoder import Encoder, Words, WordStates
from .layers.int8_storage import Int8StorageMixin
from .layers.kernels.likelihood import reply_loss
from .layers.mixture import DecoderOutput, add_copying, attribute, copy_shares
from .layers.precision import native_autocast
from .layers.reader import Reader, ReaderEncoder
from .layers.sources import (
    IMPOSSIBLE,
    NO_WORD,
    RECENT_TOKENS,
    DecoderState,
    Encoded,
    Source,
    isin_by_row,
    left_align,
)
from .layers.stepper import PointerStepper


@dataclass
class PGChatOutput(ModelOutput):
    """
    loss: Mean negative log-probability of the labels. With a reader's labels, the mean over the samples of
        that and of the reader's own loss.
    logits: Log Pr(w) of Eq. 10, [rows, steps, vocabulary + copy-only words]. They take a gigabyte for a
        batch of the paper's size, so with `labels` they need `output_logits=True`.
    token_log_probs: Of each label, [rows, steps]; 0 where it is ignored.
    modes: The mode that gave each label most probability: 0 generate, 1 history, 2 facts.
    positions: Where in that source the label was copied from, or -1.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    token_log_probs: Tensor | None = None
    modes: Tensor | None = None
    positions: Tensor | None = None
    cache: DecoderState | None = None


class PGChatModel(Int8StorageMixin, PreTrainedModel, ClusterGenerationMixin):
    """Pr(R | H, F) of Eq. 2, with the history in `input_ids` and the facts in `fact_ids`.

    Id `vocab_size + i` is a sample's i-th copy-only word. `copy_word_ids[:, i]` names its vector; without
    that argument the id itself does.
    """

    config: PGChatConfig
    config_class = PGChatConfig
    base_model_prefix = "pgchat"
    _input_embed_layer = "embeddings"
    # Trainer would otherwise take the keywords of `forward` for the loss's.
    accepts_loss_kwargs = False

    def __init__(self, config: PGChatConfig) -> None:
        super().__init__(config)
        embedding, hidden = config.embedding_size, config.hidden_size
        rows = config.embedding_table_size or config.vocab_size
        self.embeddings = WordVectors(rows, embedding, config.random_vector_std)
        self.source_encoder: Encoder = (BiLSTMEncoder if config.reader is None else ReaderEncoder)(config)
        self.source_encoder.add_layers(self)
        memory = self.source_encoder.output_size
        self.reply_lstm = nn.LSTM(embedding, hidden, batch_first=True)
        self.history_attention = Attention(memory, hidden, config.attention_size, config.span_continuation)
        self.fact_attention = Attention(memory, hidden, config.attention_size, config.span_continuation)
        self.source_encoder.add_attention_layers((self.history_attention, self.fact_attention))
        self.mode = nn.Linear(2 * memory + hidden + embedding, 3)
        self.generator = nn.Linear(hidden, config.vocab_size, bias=False)  # W_g
        self.store_decoding_settings({})
        self.add_scale_buffers()
        self.post_init()

    def store_decoding_settings(self, settings: Mapping[str, Any]) -> None:
        """Make `generation_config` the paper's settings, changed by `settings`."""
        tokens = {
            name: getattr(self.config, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")
        }
        self.generation_config = stored_config({**tokens, **settings})

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear | nn.LSTM | WordVectors | Reader):
            module.reset_parameters()

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        fact_ids: Tensor | None = None,
        fact_mask: Tensor | None = None,
        copy_word_ids: Tensor | None = None,
        *,
        labels: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        encoder_outputs: Encoded | None = None,
        cache: DecoderState | None = None,
        output_logits: bool = False,
        return_dict: bool = True,
        **encoder_inputs: Tensor | None,
    ) -> PGChatOutput | tuple[Any, ...]:
        """`labels` end with the end mark and are padded with -100. Without a mask, id 0 is padding.

        `labels` or `decoder_input_ids` may hold several consecutive rows for each sample.
        `encoder_inputs` are the processor's other outputs, which the encoder lists in its `input_names`.
        """
        self._check_encoder_inputs(encoder_inputs)
        with native_autocast(self.device):
            if (encoded := encoder_outputs) is None:
                encoded = self.encode(
                    input_ids, attention_mask, fact_ids, fact_mask, copy_word_ids, **encoder_inputs
                )
            targets = None if labels is None else self._targets(labels, encoded)
            if decoder_input_ids is None:
                if targets is None:
                    raise ValueError("give `labels` or `decoder_input_ids`; to get a reply, call `generate`")
                decoder_input_ids = nn.functional.pad(targets[:, :-1], (1, 0), value=self.config.bos_token_id)
                decoder_input_ids = decoder_input_ids.clamp(min=0)
            with_logits = targets is None or output_logits
            if targets is not None and not with_logits:
                # The steps after a row's last target affect no score, so they are padding.
                padding = (targets != IGNORED_LABEL).flip(1).cumsum(1).flip(1) == 0
                decoder_input_ids = decoder_input_ids.masked_fill(padding, NO_WORD)
            decoded, cache = self.decode(encoded, decoder_input_ids, cache)
            fields = {} if targets is None else self._score(decoded, encoded, targets)
            if with_logits:
                fields["logits"] = self._log_probs(decoded, encoded).reshape(*decoder_input_ids.shape, -1)
        output = PGChatOutput(**fields, cache=cache if targets is None else None)
        return output if return_dict else output.to_tuple()

    def encode(
        self,
        input_ids: Tensor | None,
        attention_mask: Tensor | None = None,
        fact_ids: Tensor | None = None,
        fact_mask: Tensor | None = None,
        copy_word_ids: Tensor | None = None,
        **encoder_inputs: Tensor | None,
    ) -> Encoded:
        """Encode the sources once, for any number of `forward` or `generate` calls as `encoder_outputs`."""
        self._check_encoder_inputs(encoder_inputs)
        if input_ids is None:
            raise ValueError("`input_ids`, the history, is missing; an empty history has no columns")
        fact_ids = input_ids[:, :0] if fact_ids is None else fact_ids
        if len(fact_ids) != len(input_ids):
            raise ValueError(f"`input_ids` has {len(input_ids)} rows but `fact_ids` has {len(fact_ids)}")
        size, padding = self.config.vocab_size, self.config.pad_token_id
        history_ids, history_positions = left_align(input_ids, attention_mask, padding)
        fact_ids, fact_positions = left_align(fact_ids, fact_mask, padding)
        if copy_word_ids is None:
            width = max(size, int(history_ids.max()) + 1, int(fact_ids.max()) + 1)
            copy_word_ids = torch.arange(size, width, device=self.device).expand(len(input_ids), -1)
        history = Words(history_ids, history_positions, self._embedding_ids(history_ids, copy_word_ids))
        facts = Words(fact_ids, fact_positions, self._embedding_ids(fact_ids, copy_word_ids))
        given = {name: value for name, value in encoder_inputs.items() if value is not None}
        output = self.source_encoder(self, history, facts, **given)
        copy_vectors = self.embeddings(copy_word_ids)
        if (units := output.unit_vectors) is not None:  # They have the first copy-only ids.
            units = nn.functional.pad(units, (0, 0, 0, copy_vectors.shape[1] - units.shape[1]))
            copy_vectors = units.to(copy_vectors.dtype).where(units.any(-1, keepdim=True), copy_vectors)
        return Encoded(
            _source(history, output.history, self.history_attention),
            _source(facts, output.facts, self.fact_attention),
            output.first_state,
            copy_vectors,
            size + copy_word_ids.shape[1],
            output.allowed_replies,
            output.assessment,
            output.loss,
        )

    def _check_encoder_inputs(self, inputs: Mapping[str, Any]) -> None:
        if unknown := sorted(inputs.keys() - self.source_encoder.input_names):
            raise TypeError(f"{type(self).__name__} got unexpected keyword arguments: {', '.join(unknown)}")

    def _embedding_ids(self, ids: Tensor, copy_word_ids: Tensor) -> Tensor:
        size, rows = self.config.vocab_size, ids.clamp(min=0)
        if not copy_word_ids.shape[1]:
            return rows
        return rows.where(rows < size, copy_word_ids.gather(1, (rows - size).clamp(min=0)))

    def embed(self, encoded: Encoded, tokens: Tensor) -> Tensor:
        """Vectors [batch, n, embedding] of `tokens` [batch, n], copy-only words included."""
        size = self.config.vocab_size
        vectors = nn.functional.embedding(tokens.clamp(0, size - 1), self.embeddings.weight)
        if encoded.width == size:
            return vectors
        first_slots = torch.arange(len(tokens), device=tokens.device)[:, None] * (encoded.width - size)
        slots = first_slots + tokens.clamp(size, encoded.width - 1) - size
        copied = nn.functional.embedding(slots, encoded.copy_vectors.flatten(0, 1))
        return vectors.where((tokens < size)[..., None], copied)

    def decode(
        self, encoded: Encoded, tokens: Tensor, state: DecoderState | None
    ) -> tuple[DecoderOutput, DecoderState]:
        """Run the decoder on `tokens` [rows, steps]. The output's n is each sample's rows times the steps.

        NO_WORD pads a row, and the output there is undefined.
        """
        batch = len(encoded.ids)
        if state is None:
            hidden, cell = (part.repeat_interleave(len(tokens) // batch, 0) for part in encoded.first_state)
            state = DecoderState(hidden, cell, tokens.new_full((len(tokens), RECENT_TOKENS), IGNORED_LABEL))
        inputs = self.embed(encoded, tokens.reshape(batch, -1))  # x_t
        states, hidden, cell = self._run_lstm(inputs.view(*tokens.shape, -1), state)
        states = states.reshape(batch, -1, self.config.hidden_size)  # h_t
        seen = torch.cat([state.recent[:, 1:], tokens], 1)
        recent = seen.unfold(1, RECENT_TOKENS, 1).reshape(batch, -1, RECENT_TOKENS)

        on_history, history_context = self.history_attention(encoded.history, states, recent)
        on_facts, fact_context = self.fact_attention(encoded.facts, states, recent)
        mode_logits = self.mode(torch.cat([fact_context, history_context, states, inputs], -1))
        log_modes = (
            mode_logits.to(on_facts.dtype).masked_fill(encoded.empty_modes, IMPOSSIBLE).log_softmax(-1)
        )  # Eq. 9
        log_copy = torch.cat([log_modes[..., 1:2] + on_history, log_modes[..., 2:3] + on_facts], -1)
        next_state = DecoderState(hidden, cell, seen[:, -RECENT_TOKENS:])
        return DecoderOutput(states, log_modes[..., 0], log_copy), next_state

    def _run_lstm(self, inputs: Tensor, state: DecoderState) -> tuple[Tensor, Tensor, Tensor]:
        hidden, cell = state.hidden.to(inputs.dtype), state.cell.to(inputs.dtype)
        if inputs.shape[1] == 1:
            # `nn.LSTM` repacks its weights on every call, which costs more than one step does.
            hidden, cell = torch.lstm_cell(inputs[:, 0], (hidden, cell), *self.reply_lstm.parameters())
            return hidden, hidden, cell
        states, (hidden, cell) = self.reply_lstm(inputs, (hidden[None].contiguous(), cell[None].contiguous()))
        return states, hidden[0], cell[0]

    def _targets(self, labels: Tensor, encoded: Encoded) -> Tensor:
        """A label that no mode can produce becomes UNK, and padding is ignored."""
        copyable = isin_by_row(labels.reshape(len(encoded.ids), -1), encoded.ids).view_as(labels)
        targets = labels.where((labels < self.config.vocab_size) | copyable, self.config.unk_token_id)
        return targets.masked_fill(labels == self.config.pad_token_id, IGNORED_LABEL)

    def _score(self, decoded: DecoderOutput, encoded: Encoded, targets: Tensor) -> dict[str, Tensor]:
        """Eq. 10 for the targets alone."""
        tokens = targets.view(len(encoded.ids), -1)
        scored = tokens != IGNORED_LABEL
        copied, positions = copy_shares(decoded, encoded, tokens)
        total, generated = reply_loss(
            decoded.states[scored],
            self.generator.weight,
            tokens[scored],
            decoded.log_generate[scored],
            copied[scored].logsumexp(-1),
        )
        generated = generated.new_zeros(tokens.shape).masked_scatter(scored, generated)
        log_probs, modes, positions = (
            part.view_as(targets) for part in attribute(generated, copied, positions)
        )
        loss = total / scored.sum().clamp(min=1)
        if encoded.loss is not None:
            # A quote has few tokens and a worded reply many, yet each sample should count the same.
            chosen = self._log_probs(decoded, encoded).gather(-1, tokens.clamp(min=0)[..., None])[..., 0]
            loss = (encoded.loss - chosen.where(scored, 0).sum(1) / scored.sum(1).clamp(min=1)).mean()
        return {"loss": loss, "token_log_probs": log_probs, "modes": modes, "positions": positions}

    def _log_probs(self, decoded: DecoderOutput, encoded: Encoded) -> Tensor:
        """Eq. 10 for every word: [batch, n, width]."""
        logits = self.generator(decoded.states).to(decoded.log_copy.dtype)
        generated = logits.log_softmax(-1) + decoded.log_generate[..., None]
        copy_only = encoded.width + 1 - self.config.vocab_size
        return add_copying(nn.functional.pad(generated, (0, copy_only), value=-torch.inf), decoded, encoded)

    # What `generate` asks of a model.

    def _stepper(self, encoder_outputs: Encoded, config: GenerationConfig) -> PointerStepper:
        return PointerStepper(
            encoder_outputs,
            self.decode,
            self.embed,
            self.generator.weight,
            config.num_beams,
            config.projection,
        )

    def _validate_model_kwargs(self, model_kwargs: dict[str, Any]) -> None:
        """transformers refuses keywords that no signature names, so the encoder's are kept from it."""
        names = model_kwargs.keys() - self.source_encoder.input_names
        super()._validate_model_kwargs({name: model_kwargs[name] for name in names})

    def _prepare_text_encoder_decoder_kwargs_for_generation(
        self, inputs_tensor: Tensor, model_kwargs: dict[str, Any], **_: Any
    ) -> dict[str, Any]:
        names = ("attention_mask", "fact_ids", "fact_mask", "copy_word_ids", *self.source_encoder.input_names)
        sources = {name: model_kwargs.pop(name, None) for name in names}
        return {**model_kwargs, "encoder_outputs": self.encode(inputs_tensor, **sources)}

    def prepare_inputs_for_generation(
        self, input_ids: Tensor, encoder_outputs: Encoded, cache: DecoderState | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        unread = input_ids if cache is None else input_ids[:, -1:]
        return {"decoder_input_ids": unread, "encoder_outputs": encoder_outputs, "cache": cache}

    def _reorder_cache(self, cache: DecoderState, beam_indices: Tensor) -> DecoderState:
        return cache.select(beam_indices)

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False


def _source(words: Words, encoded: WordStates, attention: Attention) -> Source:
    keys = attention.key(encoded.states)
    return Source(words.ids, words.positions, words.lengths, encoded.states, keys, encoded.prior)
