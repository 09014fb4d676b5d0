"""Keys and values of a prompt, stored once for all of its beams.

They stand in an ordinary `DynamicCache` as tensors of a subclass, so the model is neither changed nor known.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.utils._pytree import tree_map_only
from transformers import Cache, DynamicCache, EncoderDecoderCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

# For a shorter prompt, attending in two parts costs more than the copies that it saves.
_MIN_SHARED_TOKENS = 8


class SharedStates(Tensor):
    """Equals `cat([shared.repeat_interleave(beams, 0), own], 2)`.

    shared: [prompts, heads, prompt length, size]; own: [prompts * beams, heads, new tokens, size]

    Appending, sliding a window and `scaled_dot_product_attention` leave `shared` where it is. Any other
    operation gets the whole tensor, and so is right but no faster.
    """

    shared: Tensor
    own: Tensor

    def __new__(cls, shared: Tensor, own: Tensor) -> "SharedStates":
        shape = (*own.shape[:2], shared.shape[2] + own.shape[2], own.shape[3])
        states = Tensor._make_wrapper_subclass(cls, shape, dtype=own.dtype, device=own.device)
        states.shared, states.own = shared, own
        return states

    def whole(self) -> Tensor:
        prompts = len(self.shared)
        own = self.own.unflatten(0, (prompts, len(self.own) // prompts))
        return torch.cat([self.shared[:, None].expand(-1, own.shape[1], -1, -1, -1), own], 3).flatten(0, 1)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            shortcut = _SHORTCUTS.get(func)
            result = shortcut(*args, **kwargs or {}) if shortcut else None
            return func(*args, **kwargs or {}) if result is None else result

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = tree_map_only(cls, cls.whole, (args, kwargs or {}))
        return func(*args, **kwargs)


# Each shortcut takes the arguments of the torch function that it equals, and gives None if it does not apply.


def _append(tensors: Sequence[Tensor], dim: int = 0, **others: Any) -> Tensor | None:
    states, *new = tensors
    if others or dim not in (2, -2) or not isinstance(states, SharedStates):
        return None
    return SharedStates(states.shared, torch.cat([states.own, *new], 2))


def _last_tokens(states: Tensor, index: Any) -> Tensor | None:
    """`states[:, :, -window:, :]`, while the window holds some of the prompt."""
    match states, index:
        case SharedStates(), (slice() as a, slice() as b, slice(stop=None, step=None) as kept, slice() as c):
            start = kept.indices(states.shape[2])[0]
            if a == b == c == slice(None) and start < states.shared.shape[2]:
                return SharedStates(states.shared[:, :, start:], states.own)
    return None


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor | None:
    """A prompt's beams are rows of one product with its keys, so those are read once."""
    if not (isinstance(key, SharedStates) and isinstance(value, SharedStates)) or dropout_p or is_causal:
        return None
    (prompts, heads, shared_length, _), beams = key.shared.shape, len(query) // len(key.shared)

    def by_prompt(rows: Tensor) -> Tensor:
        """[prompts * beams, query heads, queries, n] -> [prompts, heads, beams * the rest, n]"""
        return rows.reshape(prompts, beams, heads, -1, rows.shape[3]).transpose(1, 2).flatten(2, 3)

    def by_beam(rows: Tensor) -> Tensor:
        return rows.unflatten(2, (beams, -1)).transpose(1, 2).flatten(0, 1)

    if attn_mask is not None:
        attn_mask = attn_mask.expand(*query.shape[:3], key.shape[2])
    if not key.own.shape[2]:  # cross-attention
        mask = None if attn_mask is None else by_prompt(attn_mask)
        output = scaled_dot_product_attention(by_prompt(query), key.shared, value.shared, mask, scale=scale)
        return by_beam(output).reshape(*query.shape[:3], -1)
    if query.dtype not in (torch.float32, torch.float64):
        # The fused kernels keep their scores in float32, and half precision would round them.
        key, value = (SharedStates(part.shared.float(), part.own.float()) for part in (key, value))
    scaled = query.to(key.dtype) * (query.shape[3] ** -0.5 if scale is None else scale)
    scaled = scaled.reshape(len(query), heads, -1, query.shape[3])
    scores = torch.cat([by_beam(by_prompt(scaled) @ key.shared.mT), scaled @ key.own.mT], 3)
    if attn_mask is not None:
        mask = attn_mask.reshape(scores.shape)
        scores = (
            scores.where(mask, torch.finfo(scores.dtype).min) if mask.dtype == torch.bool else scores + mask
        )
    on_shared, on_own = scores.softmax(3).tensor_split([shared_length], 3)
    output = by_beam(by_prompt(on_shared) @ value.shared) + on_own @ value.own
    return output.reshape(*query.shape[:3], -1).to(query.dtype)


_SHORTCUTS: dict[Any, Callable[..., Tensor | None]] = {
    torch.cat: _append,
    Tensor.__getitem__: _last_tokens,
    scaled_dot_product_attention: _attend,
}


def is_shareable_cache(cache: Any) -> bool:
    """Whether `cache` is one that `generate` made and that takes its batch size from what is put in it."""
    return not getattr(cache, "_is_user_defined", False) and all(
        type(part) is DynamicCache and not part.offloading for part in _parts(cache)
    )


def share(cache: Cache, prompts: int, beams: int) -> None:
    """Equals repeating each prompt's row of `cache` for each of its beams."""
    for layer in _layers(cache):
        if (
            type(layer) in (DynamicLayer, DynamicSlidingWindowLayer)
            and layer.is_initialized
            and layer.keys.ndim == layer.values.ndim == 4
            and layer.keys.shape[2] >= _MIN_SHARED_TOKENS
        ):
            layer.keys, layer.values = (
                SharedStates(states.contiguous(), states[:, :, :0].repeat_interleave(beams, 0))
                for states in (layer.keys, layer.values)
            )
        else:
            layer.reorder_cache(torch.arange(prompts).repeat_interleave(beams))


def reorder(cache: Cache, rows: Tensor) -> None:
    """Equals `cache.reorder_cache(rows)`, if each row continues a beam of its own prompt."""
    for layer in _parts(cache)[0].layers:  # cross-attention is the same for a prompt's beams
        keys, values = getattr(layer, "keys", None), getattr(layer, "values", None)
        if isinstance(keys, SharedStates) and isinstance(values, SharedStates):
            layer.keys, layer.values = (
                SharedStates(states.shared, states.own.index_select(0, rows.to(states.own.device)))
                for states in (keys, values)
            )
        else:
            layer.reorder_cache(rows)


def unshare(cache: Cache) -> None:
    """Leaves ordinary tensors in `cache`, for a caller who may do anything with it."""
    for layer in _layers(cache):
        for name in ("keys", "values"):
            if isinstance(states := getattr(layer, name, None), SharedStates):
                setattr(layer, name, states.whole())


def _parts(cache: Any) -> list[Any]:
    if type(cache) is EncoderDecoderCache:
        return [cache.self_attention_cache, cache.cross_attention_cache]
    return [cache]


def _layers(cache: Cache) -> list[Any]:
    return [layer for part in _parts(cache) for layer in part.layers]
