"""The bidirectional LSTM that reads a source."""

import torch
from torch import Tensor, nn

from .kernels.packed_lstm import packed_lstm

# Below this many rows, the stock kernel beats a Python loop over time.
_FEWEST_PACKED_ROWS = 8


class BiLSTM(nn.Module):
    """Two one-way LSTMs. The second reads each row from its own end, so padding never reaches a state."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.backwards = nn.LSTM(input_size, hidden_size, batch_first=True)

    def forward(self, vectors: Tensor, words: Tensor, lengths: Tensor) -> Tensor:
        """States [batch, tokens, 2 * hidden] of the inputs `vectors[words]`, zero past each row's length.

        vectors: [distinct words, input size]; words: [batch, tokens]; lengths: [batch]
        """
        if words.device.type == "cpu" and len(words) >= _FEWEST_PACKED_ROWS:
            return packed_lstm((self.forwards, self.backwards), vectors, words, lengths)
        steps = torch.arange(words.shape[1], device=words.device)
        mirrored = (lengths[:, None] - 1 - steps).clamp(min=0)
        forwards, _ = self.forwards(nn.functional.embedding(words, vectors))
        backwards, _ = self.backwards(nn.functional.embedding(words.gather(1, mirrored), vectors))
        backwards = backwards.gather(1, mirrored[..., None].expand_as(backwards))
        return torch.cat([forwards, backwards], -1) * (steps < lengths[:, None])[..., None]
