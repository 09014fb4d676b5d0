"""The pointer-generator as the search sees it: a step function that remembers where words came from."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..generation.features import take_rows
from .mixture import DecoderOutput, add_copying, attribute, copy_shares
from .projection import Projection
from .sources import IMPOSSIBLE, NO_WORD, DecoderState, Encoded


class PointerStepper:
    def __init__(
        self,
        encoded: Encoded,
        decode: Callable[[Encoded, Tensor, DecoderState | None], tuple[DecoderOutput, DecoderState]],
        embed: Callable[[Encoded, Tensor], Tensor],
        generator_weight: Tensor,
        beams: int,
        precision: str,
    ) -> None:
        self.encoded, self._decode, self._embed, self.beams = encoded, decode, embed, beams
        self.batch = len(encoded.ids)
        self.projection = Projection(generator_weight, self.batch * beams, precision)
        like = generator_weight.new_empty(0, dtype=torch.promote_types(generator_weight.dtype, torch.float32))
        self.scores = like.new_empty(self.batch, beams, encoded.width + 1)
        self.state: DecoderState | None = None
        # One for each step. `log_generate` has the softmax's normaliser taken off.
        self.outputs: list[DecoderOutput] = []

    def embed(self, tokens: Tensor) -> Tensor:
        return self._embed(self.encoded, tokens)

    def __call__(self, sequences: Tensor, rows: Tensor | None, counts: list[int]) -> Tensor:
        """Eq. 10 for every hypothesis and word, [batch * beams, width]. An empty beam's are undefined."""
        if self.state is None or rows is None:
            self._start(sequences[:: self.beams])
        else:
            self._advance(self.state, sequences[:, -1], rows, counts)
        return self.scores.flatten(0, 1)[:, :-1]

    def _start(self, prompts: Tensor) -> None:
        """All of a sample's beams start alike, so the first step is taken once and shared."""
        decoded, self.state = self._decode(self.encoded, prompts, None)
        first = self.scores.new_empty(self.batch, 1, self.scores.shape[2])
        self._mix(DecoderOutput(*(part[:, -1:] for part in decoded)), first)
        self.scores.copy_(first)

    def _advance(self, state: DecoderState, tokens: Tensor, rows: Tensor, counts: list[int]) -> None:
        """Beams that are empty in every sample are not decoded, and have no row in the state."""
        used, used_before = max(counts), len(state.hidden) // self.batch
        tokens, rows = (part.view(self.batch, -1)[:, :used].flatten() for part in (tokens, rows))
        if min(counts) < used:
            empty = torch.arange(used, device=tokens.device) >= tokens.new_tensor(counts)[:, None]
            tokens = tokens.masked_fill(empty.flatten(), NO_WORD)
        if used_before < self.beams:
            rows = rows // self.beams * used_before + (rows % self.beams).clamp(max=used_before - 1)
        decoded, self.state = self._decode(self.encoded, tokens[:, None], state.select(rows))
        if used == self.beams:
            self._mix(decoded, self.scores)
            return
        scores = self.scores.new_empty(self.batch, used, self.scores.shape[2])
        self._mix(decoded, scores)
        self.scores[:, :used] = scores
        self.scores[:, used:] = 0

    def _mix(self, decoded: DecoderOutput, scores: Tensor) -> None:
        vocabulary = len(self.projection.weight)
        table = scores.flatten(0, 1)
        offsets = self.projection(
            decoded.states.flatten(0, 1), decoded.log_generate.flatten(), table[:, :vocabulary]
        )
        table[:, vocabulary:] = -torch.inf
        add_copying(scores, decoded, self.encoded)
        self.outputs.append(decoded._replace(log_generate=offsets.view(self.batch, -1)))

    def trace(self, tokens: Tensor, beams: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Equals a teacher-forced pass over `tokens`, from the decoder's outputs during the search."""
        states, offsets, log_copy = (torch.cat(parts, 1) for parts in zip(*self.outputs, strict=True))
        used = beams.new_tensor([decoded.states.shape[1] for decoded in self.outputs[: tokens.shape[2]]])
        indices = (used.cumsum(0) - used + beams.clamp(min=0)).flatten(1)
        decoded = DecoderOutput(
            take_rows(states, indices), offsets.gather(1, indices), take_rows(log_copy, indices)
        )
        weight, words, padding = self.projection.weight, tokens.flatten(1), beams < 0
        logits = (decoded.states * weight[words.clamp(max=len(weight) - 1)]).sum(-1)
        generated = (decoded.log_generate + logits).masked_fill(words >= len(weight), IMPOSSIBLE)
        traces = attribute(generated, *copy_shares(decoded, self.encoded, words))
        log_probs, modes, positions = (
            part.view_as(tokens).masked_fill(padding, fill)
            for part, fill in zip(traces, (0, 0, -1), strict=True)
        )
        return log_probs, modes, positions
