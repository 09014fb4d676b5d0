"""The encoded sources and the decoder's state. A source has one row per sample, shared by its beams."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from .reader_inputs import Assessment

# The id of a padded position: it equals no token.
NO_WORD = -1
# The log of probability 0. It is finite, so that sums over nothing keep finite gradients.
IMPOSSIBLE = -1e9
# How many of the reply's last tokens span continuation looks at.
RECENT_TOKENS = 3


@dataclass
class Source:
    ids: Tensor  # [batch, tokens], words first and NO_WORD after
    positions: Tensor  # [batch, tokens]: each word's column in the caller's tensor
    lengths: Tensor  # [batch]
    memory: Tensor  # [batch, tokens, memory]: h_i, and zero for padding
    keys: Tensor  # [batch, tokens, attention]: W_h h_i
    prior: Tensor | None = None  # [batch, tokens]: added to the attention's energies

    @cached_property
    def padding(self) -> Tensor:
        """[batch, 1, tokens]"""
        return (self.ids == NO_WORD)[:, None]

    @cached_property
    def preceding(self) -> Tensor:
        """[batch, 1, RECENT_TOKENS, tokens]: the ids before each position, nearest first."""
        before = torch.nn.functional.pad(self.ids[:, :-1], (RECENT_TOKENS, 0), value=NO_WORD)
        return before.unfold(1, self.ids.shape[1], 1).flip(1)[:, None]


@dataclass
class Encoded:
    history: Source
    facts: Source
    first_state: tuple[Tensor, Tensor]  # the decoder's h and c, each [batch, hidden]
    copy_vectors: Tensor  # [batch, copy-only words, embedding]
    width: int  # the vocabulary and the copy-only words
    # As in `EncoderOutput`.
    allowed_replies: Tensor | None = None
    assessment: Assessment | None = None
    loss: Tensor | None = None

    @cached_property
    def ids(self) -> Tensor:
        """[batch, history tokens + fact tokens]"""
        return torch.cat([self.history.ids, self.facts.ids], 1)

    @cached_property
    def empty_modes(self) -> Tensor:
        """[batch, 1, 3]: the modes that have nothing to copy from."""
        lengths = [torch.ones_like(self.facts.lengths), self.history.lengths, self.facts.lengths]
        return torch.stack(lengths, -1)[:, None] == 0

    @cached_property
    def distinct_words(self) -> tuple[Tensor, Tensor]:
        """(groups, words), both shaped as `ids`: token i belongs to group `groups[i]`, of word `words[g]`.

        Padding and unused groups get the word `width`, a spare column.
        """
        ordered = self.ids.sort(1).values
        repeats = ordered == torch.nn.functional.pad(ordered[:, :-1], (1, 0), value=NO_WORD)
        return torch.searchsorted(ordered, self.ids), ordered.masked_fill(repeats | (ordered < 0), self.width)


class DecoderState(NamedTuple):
    hidden: Tensor  # [rows, hidden]
    cell: Tensor  # [rows, hidden]
    recent: Tensor  # [rows, RECENT_TOKENS]: the last inputs, oldest first

    def select(self, rows: Tensor) -> "DecoderState":
        return DecoderState(*(part.index_select(0, rows) for part in self))


def left_align(ids: Tensor, mask: Tensor | None, pad_token_id: int) -> tuple[Tensor, Tensor]:
    """(ids, positions), with each row's unmasked words moved to its front and NO_WORD after them."""
    present = ids != pad_token_id if mask is None else mask.bool()
    ids = ids.long().masked_fill(~present, NO_WORD)
    if ids.shape[1] == 0:
        ids = ids.new_full((len(ids), 1), NO_WORD)
    positions = (ids == NO_WORD).byte().argsort(dim=1, stable=True)
    return ids.gather(1, positions), positions


def isin_by_row(ids: Tensor, others: Tensor) -> Tensor:
    """Whether each of `ids` [batch, n] occurs in the same row of `others` [batch, m]."""
    ordered = others.sort(1).values
    nearest = torch.searchsorted(ordered, ids.contiguous()).clamp(max=ordered.shape[1] - 1)
    return ordered.gather(1, nearest) == ids
