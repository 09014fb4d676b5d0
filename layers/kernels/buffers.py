"""Large working tensors."""

import math

import numpy as np
import torch
from torch import Tensor


def large_empty(like: Tensor, *shape: int) -> Tensor:
    """Equals `like.new_empty(shape)`.

    NumPy asks Linux for huge pages and torch does not; first touching ordinary pages can cost more
    than the arithmetic that fills them.
    """
    size = math.prod(shape) * like.element_size()
    if like.device.type != "cpu" or size < 2**22:
        return like.new_empty(shape)
    memory = np.empty(size + 64, dtype=np.uint8)
    # Aligned as torch aligns its own, since BLAS may round differently at other addresses.
    start = -memory.ctypes.data % 64
    return torch.from_numpy(memory[start : start + size]).view(like.dtype).view(shape)
