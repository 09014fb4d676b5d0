"""One update and one validation, the same on any number of processes."""

import math
from collections.abc import Iterable
from contextlib import nullcontext

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import nn

from .batches import Batch, count_targets


def diverged(cause: str) -> ValueError:
    return ValueError(f"training diverged ({cause}); saved checkpoints are intact. Try a lower learning_rate")


def total_over_processes(accelerator: Accelerator, *values: float) -> list[float]:
    return accelerator.reduce(
        torch.tensor(values, dtype=torch.float32, device=accelerator.device), "sum"
    ).tolist()


def accumulate_gradients(accelerator: Accelerator, model: nn.Module, share: list[Batch]) -> float:
    """Leave the gradient of the whole batch's mean token loss in `model`, and return that loss."""
    counts = [count_targets(batch) for batch in share]
    (all_targets,) = total_over_processes(accelerator, sum(counts))
    # Undoes the averaging over processes, and that of an accumulation setting in the launcher's config.
    averaging = accelerator.num_processes * accelerator.gradient_accumulation_steps
    losses = []
    for batch, count in zip(share, counts, strict=True):
        with nullcontext() if batch is share[-1] else accelerator.no_sync(model):
            loss = model(**send_to_device(batch, accelerator.device)).loss * (count / all_targets)
            accelerator.backward(loss * averaging)
        losses.append(loss.detach())
    return total_over_processes(accelerator, float(sum(losses)))[0]


def update(
    accelerator: Accelerator,
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    share: list[Batch],
    max_grad_norm: float,
) -> float:
    loss = accumulate_gradients(accelerator, model, share)
    norm = float(accelerator.clip_grad_norm_(model.parameters(), max_grad_norm or math.inf))
    # fp16 overflows now and then by design, and its scaler skips those updates.
    if not math.isfinite(loss) or not (math.isfinite(norm) or accelerator.scaler):
        raise diverged(f"loss {loss}, gradient norm {norm}")
    optimizer.step()
    optimizer.zero_grad()
    return loss


@torch.no_grad()
def validation_perplexity(accelerator: Accelerator, model: nn.Module, shares: Iterable[list[Batch]]) -> float:
    model.eval()
    log_prob = targets = 0.0
    for share in shares:
        for batch in share:
            log_prob -= float(model(**send_to_device(batch, accelerator.device)).loss) * count_targets(batch)
            targets += count_targets(batch)
    model.train()
    log_prob, targets = total_over_processes(accelerator, log_prob, targets)
    return float(torch.tensor(-log_prob / targets, dtype=torch.float64).exp())
