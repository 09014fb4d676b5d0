"""Linear layers in 8-bit integers, by oneDNN."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .quantized import int8_product

_WEIGHT_LEVELS, _INPUT_LEVELS = 127, 255


class Int8Linear:
    """Nearly `torch.cat([layer(rows) for layer in layers], 1)`.

    Each row is rounded on a scale of its own, so its result does not depend on the others in its batch.
    """

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        weight = torch.cat([layer.weight for layer in layers])
        # Without VNNI, the products of neighbouring weights are added in 16 bits, which must hold them.
        pairs = weight[:, :-1:2] + weight[:, 1::2]
        largest = weight.abs().amax(1).maximum(pairs.abs_().amax(1))
        self._scales = largest.clamp(min=1e-30) / _WEIGHT_LEVELS
        levels = weight.div_(self._scales[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._sums = levels.sum(1) * self._scales
        self._bias = torch.cat([layer.bias for layer in layers])

    def __call__(self, rows: Tensor) -> Tensor:
        values = rows.numpy()  # NumPy's calls cost less than torch's, and its cast a fifth
        lowest = values.min(1, keepdims=True)
        steps = np.maximum(values.max(1, keepdims=True) - lowest, 1e-6) / _INPUT_LEVELS
        levels = values - (lowest - steps / 2)  # The half step makes the cast round.
        levels *= 1 / steps
        products = int8_product(torch.from_numpy(levels.astype(np.uint8)), self._packed, self._scales, None)
        torch.addcmul(self._bias, products, torch.from_numpy(steps), out=products)
        return products.addcmul_(torch.from_numpy(lowest), self._sums)
