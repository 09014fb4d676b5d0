"""A transformer over sequences of very different lengths, with little padding."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

# A CPU is fastest while a group's activations fit its cache; a GPU wants all that it can get.
_GROUP_PIECES = {"cpu": 768, "other": 32_768}
_MAX_PADDING_SHARE = {"cpu": 0.2, "other": 0.7}


def in_length_groups(
    transformer: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, lengths: Sequence[int]
) -> Tensor:
    """Equals `torch.cat([transformer(one[None], ones)[0] for one in inputs.split(lengths)])`.

    inputs: [pieces, ...], the sequences end to end. `transformer` takes a padded batch and its mask.
    """
    kind = "cpu" if inputs.is_cpu else "other"
    groups: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        width = lengths[groups[-1][0]] if groups else 0
        fits = groups and (len(groups[-1]) + 1) * width <= _GROUP_PIECES[kind]
        if fits and lengths[index] >= (1 - _MAX_PADDING_SHARE[kind]) * width:
            groups[-1].append(index)
        else:
            groups.append([index])
    sequences = inputs.split(list(lengths))
    states: dict[int, Tensor] = {}
    for group in groups:
        padded = nn.utils.rnn.pad_sequence([sequences[index] for index in group], batch_first=True)
        sizes = torch.tensor([lengths[index] for index in group], device=inputs.device)
        mask = torch.arange(padded.shape[1], device=inputs.device) < sizes[:, None]
        for index, row in zip(group, transformer(padded, mask).unbind(), strict=True):
            states[index] = row[: lengths[index]]
    return torch.cat([states[index] for index in range(len(lengths))])
