"""Approximate logits in 8-bit integers, by oneDNN."""

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ...generation.candidates import top_entries

# Seven bits, as without VNNI a processor adds products in pairs that must fit 16 bits.
_WEIGHT_LEVELS = 63
_STATE_LEVELS, _STATE_ZERO = 127, 128
_RESCORED_PER_ROW = 16

_by_parameter = WeakIdKeyDictionary()


def has_int8_kernels() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in (
        "AVX2",
        "AVX512",
    )


def int8_product(levels: Tensor, packed: Tensor, scales: Tensor, bias: Tensor | None) -> Tensor:
    """`(levels @ weight.T) * scales + bias` in float32, for uint8 `levels` and a prepacked int8 `weight`."""
    zeros = scales.new_zeros(len(scales), dtype=torch.long)
    return torch.ops.onednn.qlinear_pointwise(
        levels, 1.0, 0, packed, scales, zeros, bias, 1.0, 0, torch.float32, "none", [], ""
    )


class QuantizedWords:
    """`weight[first:]` in 8 bits. Rare words' rows are alike, so their mean is subtracted first."""

    def __init__(self, weight: Tensor, first: int, unit: float) -> None:
        self.first, self.unit, self.checksum = first, unit, _checksum(weight)
        self.mean = weight[first:].mean(0)
        centred = weight[first:] - self.mean
        steps = centred.abs().amax(1).clamp(min=1e-30) / _WEIGHT_LEVELS
        levels = centred.div_(steps[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._scales = steps / (_STATE_LEVELS * unit)
        # oneDNN's own correction for the states' zero point is slower than this bias.
        self._bias = levels.sum(1) * self._scales * -_STATE_ZERO

    @classmethod
    def of(cls, weight: Tensor, first: int, unit: float) -> "QuantizedWords":
        """Cached until the weights change. A checksum detects even changes made through `.data`."""
        known = _by_parameter.get(weight)
        if (
            known is None
            or (known.first, known.unit) != (first, unit)
            or not torch.equal(known.checksum, _checksum(weight))
        ):
            known = _by_parameter[weight] = cls(weight, first, unit)
        return known

    def logits(self, states: Tensor, weight: Tensor) -> Tensor:
        """Nearly `states @ (weight[first:] - mean).T / unit`, and exactly so for each row's best words.

        `states` must lie within [-1, 1], as an LSTM's do.
        """
        levels = (states * _STATE_LEVELS).round_().add_(_STATE_ZERO).to(torch.uint8)
        logits = int8_product(levels, self._packed, self._scales, self._bias)
        _, _, best = top_entries(
            logits[:, None], logits.new_zeros(len(logits), 1), _RESCORED_PER_ROW, ordered=False
        )
        vectors = torch.nn.functional.embedding(best + self.first, weight) - self.mean
        return logits.scatter_(1, best, (vectors * (states / self.unit)[:, None]).sum(-1))


def _checksum(weight: Tensor) -> Tensor:
    return torch.cat([weight.sum(1), weight[::16].sum(0)])
