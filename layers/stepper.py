"""The pointer-generator as the search sees it: a step function that remembers where words came from."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..generation.features import take_rows
from .kernels.buffers import large_empty
from .mixture import Reading, add_copying, attribute, copy_shares
from .projection import Projection
from .sources import IMPOSSIBLE, DecoderState, Encoded


class PointerStepper:
    def __init__(
        self,
        encoded: Encoded,
        decode: Callable[
            [Encoded, Tensor, DecoderState | None, list[int] | None], tuple[Reading, DecoderState]
        ],
        embed: Callable[[Encoded, Tensor], Tensor],
        generator_weight: Tensor,
        beams: int,
        precision: str,
    ) -> None:
        self.encoded, self._decode, self._embed, self.beams = encoded, decode, embed, beams
        self.batch = len(encoded.ids)
        self.projection = Projection(generator_weight, self.batch * beams, precision)
        like = generator_weight.new_empty(0, dtype=torch.promote_types(generator_weight.dtype, torch.float32))
        self.scores = large_empty(like, self.batch, beams, encoded.width + 1)
        self.state: DecoderState | None = None
        # One for each step. `log_generate` has the softmax's normaliser taken off.
        self.readings: list[Reading] = []

    def embed(self, tokens: Tensor) -> Tensor:
        return self._embed(self.encoded, tokens)

    def __call__(self, sequences: Tensor, rows: Tensor | None, counts: list[int]) -> Tensor:
        """Eq. 10 for every hypothesis and word, [batch * beams, width]. Empty places' scores mean nothing."""
        if self.state is None or rows is None:
            self._start(sequences[:: self.beams])
        else:
            self._advance(self.state, sequences[:, -1], rows, counts)
        return self.scores.flatten(0, 1)[:, :-1]

    def _start(self, prompts: Tensor) -> None:
        """All of a sample's beams start alike, so the first step is taken once and shared."""
        reading, self.state = self._decode(self.encoded, prompts, None, None)
        first = self.scores.new_empty(self.batch, 1, self.scores.shape[2])
        self._mix(Reading(*(part[:, -1:] for part in reading)), first)
        self.scores.copy_(first)

    def _advance(self, state: DecoderState, tokens: Tensor, rows: Tensor, counts: list[int]) -> None:
        """Only the beams that some sample uses are decoded, and only they have a row in the state."""
        used, used_before = max(counts), len(state.hidden) // self.batch
        tokens, rows = (part.view(self.batch, -1)[:, :used].flatten() for part in (tokens, rows))
        if used_before < self.beams:
            rows = rows // self.beams * used_before + (rows % self.beams).clamp(max=used_before - 1)
        reading, self.state = self._decode(self.encoded, tokens[:, None], state.select(rows), counts)
        if used == self.beams:
            self._mix(reading, self.scores)
            return
        scores = self.scores.new_empty(self.batch, used, self.scores.shape[2])
        self._mix(reading, scores)
        self.scores[:, :used] = scores
        self.scores[:, used:] = 0

    def _mix(self, reading: Reading, scores: Tensor) -> None:
        vocabulary = len(self.projection.weight)
        table = scores.flatten(0, 1)
        offsets = self.projection(
            reading.states.flatten(0, 1), reading.log_generate.flatten(), table[:, :vocabulary]
        )
        table[:, vocabulary:] = -torch.inf
        add_copying(scores, reading, self.encoded)
        self.readings.append(reading._replace(log_generate=offsets.view(self.batch, -1)))

    def trace(self, tokens: Tensor, beams: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Equals a teacher-forced pass over `tokens`, from the readings that the search already made."""
        states, offsets, log_copy = (torch.cat(parts, 1) for parts in zip(*self.readings, strict=True))
        used = beams.new_tensor([reading.states.shape[1] for reading in self.readings[: tokens.shape[2]]])
        places = (used.cumsum(0) - used + beams.clamp(min=0)).flatten(1)
        reading = Reading(take_rows(states, places), offsets.gather(1, places), take_rows(log_copy, places))
        weight, words, padding = self.projection.weight, tokens.flatten(1), beams < 0
        logits = (reading.states * weight[words.clamp(max=len(weight) - 1)]).sum(-1)
        generated = (reading.log_generate + logits).masked_fill(words >= len(weight), IMPOSSIBLE)
        traces = attribute(generated, *copy_shares(reading, self.encoded, words))
        log_probs, modes, positions = (
            part.view_as(tokens).masked_fill(padding, fill)
            for part, fill in zip(traces, (0, 0, -1), strict=True)
        )
        return log_probs, modes, positions
