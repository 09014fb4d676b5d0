"""Counts the token pairs that sequences repeat, of their own and of each other's."""

import torch
from torch import Tensor

from .features import take_rows

NO_TOKEN = -1


class Bigrams:
    """The bigrams of sequences that are each one of `stems`, and then one of `tokens`.

    stems: [batch, stems, length], padded with NO_TOKEN; parents, tokens: [batch, n]

    A thousand candidates have only twenty stems, so most of the counting is done once for each stem.
    """

    def __init__(self, stems: Tensor, parents: Tensor, tokens: Tensor) -> None:
        stems = torch.nn.functional.pad(stems, (2, 0), value=NO_TOKEN)
        firsts = torch.cat([stems[..., :-1].flatten(1), stems[..., -1].gather(1, parents)], 1)
        seconds = torch.cat([stems[..., 1:].flatten(1), tokens], 1)
        width = torch.maximum(firsts, seconds).amax() + 2
        samples = torch.arange(len(stems), device=stems.device)[:, None]
        codes = ((samples * width + firsts) * width + seconds).where((firsts >= 0) & (seconds >= 0), -1)
        # Each sample's bigrams get ids of their own. Id 0 stands for none, as the padding always occurs.
        distinct, ids = codes.unique(return_inverse=True)
        in_stems, self._last = ids.tensor_split([-tokens.shape[1]], 1)
        self._in_stems, self._parents = in_stems.unflatten(1, (stems.shape[1], -1)), parents
        self.size = len(distinct)

    @classmethod
    def of(cls, sequences: Tensor) -> "Bigrams":
        """Of whole sequences [batch, n, length]."""
        rows = torch.arange(sequences.shape[1], device=sequences.device).expand(len(sequences), -1)
        return cls(sequences, rows, torch.full_like(rows, NO_TOKEN))

    def own_repeats(self) -> Tensor:
        """For each bigram of a sequence, how often it stood there before, summed; [batch, n].

        A loop thus costs more with each turn, and so outweighs the likelihood that it gains.
        """
        ids = self._in_stems.sort(2).values
        earlier = torch.arange(ids.shape[2], device=ids.device) - torch.searchsorted(ids, ids)
        of_last = (take_rows(ids, self._parents) == self._last[..., None]).sum(2)
        return (earlier * (ids > 0)).sum(2).gather(1, self._parents) + of_last * (self._last > 0)

    def held_by(self, indices: Tensor, is_real: Tensor) -> Tensor:
        """Which bigrams the sequences `indices` [batch, 1] have, where `is_real`; [size]."""
        stems = take_rows(self._in_stems, self._parents.gather(1, indices))[:, 0]
        ids = torch.cat([stems, self._last.gather(1, indices)], 1) * is_real
        held = torch.zeros(self.size, dtype=torch.bool, device=ids.device)
        return held.scatter_(0, ids.flatten(), ids.flatten() > 0)

    def count(self, marked: Tensor) -> Tensor:
        """How many of each sequence's bigrams each column of `marked` [size, m] marks; [batch, n, m]."""
        return take_rows(marked[self._in_stems].sum(2), self._parents) + marked[self._last]
