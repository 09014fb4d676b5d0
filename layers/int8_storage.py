"""Weight matrices stored in 8 bits, with a scale for each row. They are computed with as floats."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

SCALE_SUFFIX = "_scale"
# Smaller matrices would save little space, and include the heads, where rounding costs most.
_MIN_ELEMENTS = 100_000


def is_rounded(weight: Tensor) -> bool:
    return weight.dim() == 2 and weight.numel() >= _MIN_ELEMENTS


def to_int8(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Rounding weights that `from_int8` gave back changes nothing, so saving again loses nothing."""
    stored = dict(weights)
    for name, weight in weights.items():
        if is_rounded(weight):
            # With a scale of few digits, 127 times it is exact, and the next rounding finds the same one.
            scale = (weight.float().abs().amax(1, keepdim=True) / 127).clamp(min=1e-12).bfloat16().float()
            stored[name] = (weight / scale).round().clamp(-127, 127).to(torch.int8)
            stored[name + SCALE_SUFFIX] = scale
    return stored


def from_int8(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: weight * stored[name + SCALE_SUFFIX] if weight.dtype == torch.int8 else weight
        for name, weight in stored.items()
        if not name.endswith(SCALE_SUFFIX)
    }


class Int8StorageMixin:
    """Saves and loads a transformers model so, if its config says `int8_storage`.

    transformers loads the integers into the float weights and the scales into buffers, which are then
    multiplied in. Only a model that is being loaded has those buffers.
    """

    config: Any
    state_dict: Callable[[], dict[str, Tensor]]
    get_submodule: Callable[[str], nn.Module]

    def add_scale_buffers(self) -> None:
        for name, weight in self.state_dict().items():
            if self.config.int8_storage and weight.is_meta and is_rounded(weight):
                owner, _, own_name = name.rpartition(".")
                self.get_submodule(owner).register_buffer(
                    own_name + SCALE_SUFFIX, torch.empty(len(weight), 1)
                )

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        loaded = super().from_pretrained(*args, **kwargs)  # type: ignore[misc]
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        weights = model.state_dict()
        for name in [name for name in weights if name.endswith(SCALE_SUFFIX)]:
            weights[name.removesuffix(SCALE_SUFFIX)].mul_(weights[name])
            owner, _, own_name = name.rpartition(".")
            delattr(model.get_submodule(owner), own_name)
        return loaded

    def load_state_dict(self, state_dict: Mapping[str, Tensor], *args: Any, **kwargs: Any) -> Any:
        """`Trainer` resumes by reading the stored file itself."""
        return super().load_state_dict(from_int8(state_dict), *args, **kwargs)  # type: ignore[misc]

    def save_pretrained(
        self, *args: Any, state_dict: Mapping[str, Tensor] | None = None, **kwargs: Any
    ) -> None:
        if self.config.int8_storage:
            state_dict = to_int8(state_dict or self.state_dict())
        super().save_pretrained(*args, state_dict=state_dict, **kwargs)  # type: ignore[misc]
