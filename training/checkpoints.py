"""A run's folder. Files are replaced whole, so a kill or a full disk leaves the last good ones.

./                     the best model so far, as a pipeline that `--model` loads
recipe.yaml            the settings in force
logs/                  TensorBoard events
state.safetensors      the latest weights, Adam's moments and the progress, for `--resume`
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from transformers.utils import SAFE_WEIGHTS_NAME

from ..files.writing import check_format, replace_files, staged
from ..modeling_pgchat import PGChatModel
from ..pipeline_pgchat import GroundedChatPipeline
from ..processing_pgchat import PGChatProcessor
from .steps import diverged

FORMAT_VERSION = 1
STATE_NAME = "state.safetensors"


@dataclass
class Progress:
    """`identity` holds what a resumed run must share with the one it continues."""

    identity: dict[str, Any]
    step: int = 0
    best_step: int = 0
    best_perplexity: float | None = None
    validations_since_best: int = 0
    loss_scaler: dict[str, Any] | None = None


def save_best(folder: Path, model: PGChatModel, processor: PGChatProcessor, dtype: str) -> None:
    weights = {name: value.to(getattr(torch, dtype)) for name, value in model.state_dict().items()}
    _refuse_divergence(weights.values(), f"the weights are not finite in {dtype}")
    # The weights are moved in last, so a folder that has them is complete.
    with replace_files(folder, last=SAFE_WEIGHTS_NAME) as scratch:
        GroundedChatPipeline(model, processor=processor, device=model.device).save_pretrained(
            scratch, state_dict=weights
        )


def save_state(
    folder: Path, model: PGChatModel, optimizer: torch.optim.Optimizer, progress: Progress
) -> None:
    tensors = {}
    for name, parameter in model.named_parameters():
        tensors[f"{name}/weight"] = parameter.detach().clone()  # cuDNN's weights share one storage
        tensors |= {f"{name}/{key}": value for key, value in optimizer.state.get(parameter, {}).items()}
    _refuse_divergence(tensors.values(), "the weights are not finite")
    metadata = {"format_version": str(FORMAT_VERSION), "progress": json.dumps(asdict(progress))}
    with staged(folder / STATE_NAME) as file:
        safetensors.torch.save_file(tensors, file, metadata)


def read_progress(folder: Path) -> Progress:
    path = folder / STATE_NAME
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata()
        check_format(int(metadata["format_version"]), FORMAT_VERSION, str(path))
        return Progress(**json.loads(metadata["progress"]))
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def load_state(folder: Path, model: PGChatModel, optimizer: torch.optim.Optimizer) -> None:
    saved: dict[str, dict[str, torch.Tensor]] = {}
    for key, tensor in safetensors.torch.load_file(folder / STATE_NAME).items():
        name, _, part = key.partition("/")
        saved.setdefault(name, {})[part] = tensor.clone()
    # The optimizer numbers its parameters group by group, which need not be the model's order.
    optimized = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    indices = {parameter: index for index, parameter in enumerate(optimized)}
    moments = {}
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.copy_(saved[name].pop("weight"))
            if saved[name]:
                moments[indices[parameter]] = saved[name]
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})


def _refuse_divergence(tensors: Iterable[torch.Tensor], cause: str) -> None:
    """An update can spoil the weights although its loss and gradient were finite."""
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise diverged(cause)
