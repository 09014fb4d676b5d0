"""BERT over sequences of very different lengths, without padding and, on a CPU, in 8-bit integers."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ..int8_storage import is_rounded
from .cores import can_share, free_cores, on_each_core
from .int8_linear import Int8Linear
from .quantized import has_int8_kernels

PRECISIONS = ("auto", "float32")
# A CPU is fastest while a group's activations fit its cache; a GPU wants all that it can get.
_GROUP_PIECES = {"cpu": 1024, "other": 32_768}
# Fewer pieces than this are not worth a core of their own.
_MIN_GROUP_PIECES = 24
# A CPU compiles a bfloat16 kernel for each new shape, so in training these lengths are rounded up.
_SEQUENCE_STEP, _GROUP_STEP = 16, 32

Product = Callable[[Tensor], Tensor]


class _Rounded(NamedTuple):
    versions: list[tuple[int, int]]
    sample: Tensor
    products: list[list[Product]]


_int8_by_model: WeakKeyDictionary[nn.Module, _Rounded] = WeakKeyDictionary()


def bert_states(
    bert: Any,
    pieces: Tensor,
    lengths: Sequence[int],
    precision: str = "auto",
    embed: Callable[[Tensor], tuple[Tensor, Tensor]] | None = None,
) -> list[Tensor]:
    """Equals `[bert(one[None]).last_hidden_state[0] for one in pieces.split(lengths)]` without dropout.

    `embed` gives some of `pieces` their `inputs_embeds` and `token_type_ids`; without it they are ids.
    Where no gradient is wanted and `uses_int8` holds, the result is only nearly equal.
    """
    sequences = pieces.split(list(lengths))
    is_shared = can_share(pieces.device) and not torch.is_grad_enabled()
    products = _int8_products(bert) if is_shared and uses_int8(bert, precision) else _float_products(bert)
    size = _GROUP_PIECES["cpu" if pieces.is_cpu else "other"]
    groups = _groups(lengths, size, free_cores() if is_shared else 1)

    def encode(group: list[int]) -> Sequence[Tensor]:
        own, joined = [lengths[index] for index in group], torch.cat([sequences[index] for index in group])
        vectors, types = embed(joined) if embed else (bert.embeddings.word_embeddings(joined), 0 * joined)
        positions = torch.cat(list(map(torch.arange, own))).to(joined.device)
        states = bert.embeddings(
            inputs_embeds=vectors[None], token_type_ids=types[None], position_ids=positions[None]
        )
        if states.is_cpu and torch.is_autocast_enabled("cpu") and (filler := -len(joined) % _GROUP_STEP):
            states, own = nn.functional.pad(states, (0, 0, 0, filler)), [*own, filler]
        return _encode(bert, products, states[0], own).split(own)[: len(group)]

    encoded = on_each_core(encode, groups) if is_shared else map(encode, groups)
    states = dict(zip(chain(*groups), chain(*encoded), strict=True))
    return [states[index] for index in range(len(lengths))]


def uses_int8(bert: Any, precision: str) -> bool:
    """Whether `bert_states` rounds when no gradient is wanted. A tiny model would only get slower."""
    weight = bert.encoder.layer[0].intermediate.dense.weight
    is_plain = weight.is_cpu and weight.dtype == torch.float32
    return precision == "auto" and is_plain and is_rounded(weight) and has_int8_kernels()


def _groups(lengths: Sequence[int], size: int, cores: int) -> list[list[int]]:
    """The sequences' indices, in groups of about equal work and in a number that keeps all cores busy."""
    total = sum(lengths)
    count = min(-(-total // (size * cores)) * cores, max(1, total // _MIN_GROUP_PIECES), len(lengths))
    groups: list[list[int]] = [[] for _ in range(count)]
    loads = [0] * count
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        lightest = loads.index(min(loads))
        groups[lightest].append(index)
        loads[lightest] += lengths[index]
    return groups


def _encode(bert: Any, products: list[list[Product]], states: Tensor, lengths: list[int]) -> Tensor:
    for layer, (project, merge, widen, narrow) in zip(bert.encoder.layer, products, strict=True):
        context = _attend(project(states).unflatten(1, (3, bert.config.num_attention_heads, -1)), lengths)
        states = layer.attention.output.LayerNorm(merge(context.flatten(1)) + states)
        states = layer.output.LayerNorm(
            narrow(layer.intermediate.intermediate_act_fn(widen(states))) + states
        )
    return states


def _attend(projected: Tensor, lengths: list[int]) -> Tensor:
    if not projected.is_cpu:
        return attend_padded(projected, lengths)
    return (attend_in_few_shapes if projected.dtype == torch.bfloat16 else attend_apart)(projected, lengths)


def attend_apart(projected: Tensor, lengths: list[int]) -> Tensor:
    """Queries, keys and values [pieces, 3, heads, size] -> [pieces, heads, size], within each sequence."""
    sequences = projected.permute(1, 2, 0, 3)[:, None].split(lengths, 3)
    return torch.cat(
        [nn.functional.scaled_dot_product_attention(*one)[0].transpose(0, 1) for one in sequences]
    )


def attend_in_few_shapes(projected: Tensor, lengths: list[int]) -> Tensor:
    """Equals `attend_apart`, with each sequence padded to one of a few lengths."""
    contexts = []
    for one in projected.split(lengths):
        padding = -len(one) % _SEQUENCE_STEP
        queries, keys, values = nn.functional.pad(one.permute(1, 2, 0, 3), (0, 0, 0, padding)).contiguous()
        mask = nn.functional.pad(one.new_zeros(len(one)), (0, padding), value=-torch.inf)
        weights = (queries * one.shape[-1] ** -0.5 @ keys.mT + mask).softmax(-1)
        contexts.append((weights @ values).transpose(0, 1)[: len(one)])
    return torch.cat(contexts)


def attend_padded(projected: Tensor, lengths: list[int]) -> Tensor:
    """Equals `attend_apart` in one call, as a GPU's time goes to launching kernels."""
    present = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    slots = present.flatten().nonzero()[:, 0].to(projected.device)
    padded = projected.new_zeros(present.numel(), *projected.shape[1:]).index_copy(0, slots, projected)
    queries, keys, values = padded.unflatten(0, present.shape).permute(2, 0, 3, 1, 4)
    mask = present[:, None, None].to(projected.device)
    context = nn.functional.scaled_dot_product_attention(queries, keys, values, mask)
    return context.transpose(1, 2).flatten(0, 1).index_select(0, slots)


def _linear_layers(bert: Any) -> list[list[list[nn.Linear]]]:
    """For each of BERT's layers, its four products, each as the linear layers that share an input."""
    return [
        [
            [layer.attention.self.query, layer.attention.self.key, layer.attention.self.value],
            *([block.dense] for block in (layer.attention.output, layer.intermediate, layer.output)),
        ]
        for layer in bert.encoder.layer
    ]


def _float_products(bert: Any) -> list[list[Product]]:
    return [
        [partial(_side_by_side, layers) if layers[1:] else layers[0] for layers in products]
        for products in _linear_layers(bert)
    ]


def _side_by_side(layers: list[nn.Linear], rows: Tensor) -> Tensor:
    return torch.cat([layer(rows) for layer in layers], 1)


def _int8_products(bert: Any) -> list[list[Product]]:
    """Cached until the weights change. A sample of each shows even a change that was made through `.data`."""
    grouped = _linear_layers(bert)
    layers = [layer for products in grouped for same_input in products for layer in same_input]
    if any(type(one) is not nn.Linear or one._forward_hooks or one._forward_pre_hooks for one in layers):
        return _float_products(bert)  # An adapter or a hook must be called.
    weights = [layer.weight for layer in layers]
    versions = [(weight.data_ptr(), weight.is_inference() or weight._version) for weight in weights]
    sample = torch.cat([part for layer in layers for part in (layer.weight[0], layer.bias)])
    known = _int8_by_model.get(bert)
    if known is None or known.versions != versions or not torch.equal(known.sample, sample):
        rounded = on_each_core(lambda products: list(map(Int8Linear, products)), grouped)
        known = _int8_by_model[bert] = _Rounded(versions, sample, rounded)
    return known.products
