"""The bidirectional LSTM that reads a source."""

import torch
from torch import Tensor, nn

from .kernels.packed_lstm import packed_lstm

# Below this many rows, the stock kernel beats a Python loop over time.
_MIN_PACKED_ROWS = 8


class BiLSTM(nn.Module):
    """Two one-way LSTMs. The second reads each row from its own end, so padding never reaches a state."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.backwards = nn.LSTM(input_size, hidden_size, batch_first=True)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """`inputs` [batch, tokens, size] -> states [batch, tokens, 2 * hidden], zero past `lengths`."""
        if inputs.is_cpu and len(inputs) >= _MIN_PACKED_ROWS and not inputs.requires_grad:
            return packed_lstm((self.forwards, self.backwards), inputs, lengths)
        steps = torch.arange(inputs.shape[1], device=inputs.device)
        mirrored = (lengths[:, None] - 1 - steps).clamp(min=0)
        forwards, _ = self.forwards(inputs)
        backwards, _ = self.backwards(inputs.gather(1, mirrored[..., None].expand_as(inputs)))
        backwards = backwards.gather(1, mirrored[..., None].expand_as(backwards))
        return torch.cat([forwards, backwards], -1) * (steps < lengths[:, None])[..., None]
