"""Matrix products for decoding."""

import torch
from torch import Tensor

# With fewer multiplications than this, oneDNN's set-up costs more than it saves.
_MIN_FOR_ONEDNN = 1_000_000


def linear(inputs: Tensor, weight: Tensor) -> Tensor:
    """Equals `inputs @ weight.T`, for two matrices that need no gradient.

    torch gives float32 products to MKL, which takes up to twice as long as oneDNN on AMD's AVX-512.
    """
    if (
        len(inputs) * weight.numel() >= _MIN_FOR_ONEDNN
        and weight.is_cpu
        and inputs.dtype == weight.dtype == torch.float32
        and torch.backends.mkldnn.is_available()
    ):
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, None, "none", [], "")
    # `out` keeps autocast from changing the precision, as it cannot on the path above.
    return torch.mm(inputs, weight.T, out=inputs.new_empty(len(inputs), len(weight)))
