"""What the decoder asks of an encoder: a vector for each word of both sources, and a first state."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from .reader_inputs import Assessment
from .sources import NO_WORD


class Words(NamedTuple):
    """The history or the facts. Each part is [batch, tokens], with words first and padding after them."""

    ids: Tensor  # NO_WORD for padding
    positions: Tensor  # each word's column in the caller's tensors, to align other inputs with `ids`
    embedding_ids: Tensor  # what to look up in the model's `embeddings`, copy-only words included

    @property
    def mask(self) -> Tensor:
        return self.ids != NO_WORD

    @property
    def lengths(self) -> Tensor:
        return self.mask.sum(1)


class WordStates(NamedTuple):
    states: Tensor  # [batch, tokens, output_size]: h_i, and zero for padding
    prior: Tensor | None = None  # [batch, tokens]: added to the attention's energies


class EncoderOutput(NamedTuple):
    history: WordStates
    facts: WordStates
    first_state: tuple[Tensor, Tensor]  # the decoder's h and c, each [batch, hidden]
    # The rest come only from a reader.
    unit_vectors: Tensor | None = None  # [batch, fact tokens, embedding]: x_t of a unit copied as one token
    allowed_replies: Tensor | None = None  # for the quoting rule
    assessment: Assessment | None = None
    loss: Tensor | None = None  # [batch]: on the reader's own labels


class Encoder(ABC):
    """An encoder keeps its layers on the model, so it chooses the names that they have in checkpoints."""

    # The processor's outputs that this encoder takes, besides the ids and masks.
    input_names: tuple[str, ...] = ()
    # The size of each word's vector.
    output_size: int

    @abstractmethod
    def add_layers(self, model: nn.Module) -> None:
        """Register the encoder's layers on `model`, before the decoder's."""

    def add_attention_layers(self, attentions: tuple[nn.Module, nn.Module]) -> None:  # noqa: B027
        """Register any layers that are stored with the history's attention and the facts'."""

    @abstractmethod
    def __call__(self, model: nn.Module, history: Words, facts: Words, **inputs: Tensor) -> EncoderOutput:
        """`inputs` holds those of `input_names` that the caller gave."""
