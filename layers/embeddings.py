"""Frozen word vectors."""

import torch
from torch import Tensor, nn

_LOW_32_BITS = 2**32 - 1


class WordVectors(nn.Module):
    """A table of vectors. An id past its end gets a random vector that is always the same for that id.

    The table is a buffer, so no optimiser and no reload can make it trainable.
    """

    weight: Tensor

    def __init__(self, rows: int, size: int, random_std: float) -> None:
        super().__init__()
        self.random_std = random_std
        self.register_buffer("weight", torch.empty(rows, size))

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.random_std)

    def forward(self, ids: Tensor) -> Tensor:
        """[...] -> [..., size]"""
        vectors = nn.functional.embedding(ids.clamp(max=len(self.weight) - 1), self.weight)
        outside = ids >= len(self.weight)
        vectors[outside] = self._random_vectors(ids[outside]).to(vectors.dtype)
        return vectors

    def _random_vectors(self, ids: Tensor) -> Tensor:
        """Uniform numbers from an integer hash, which no device or torch release can change."""
        dimensions = torch.arange(self.weight.shape[1], device=ids.device)
        bits = _scramble(_scramble(ids)[:, None] + dimensions * 0x9E3779B1)
        return ((bits >> 8) / 2**24 - 0.5) * (self.random_std * 12**0.5)


def _scramble(bits: Tensor) -> Tensor:
    bits = bits & _LOW_32_BITS
    for multiplier in (0x2C1B3C6D, 0x297A2D39):
        bits = ((bits ^ (bits >> 15)) * multiplier) & _LOW_32_BITS
    return bits ^ (bits >> 15)
