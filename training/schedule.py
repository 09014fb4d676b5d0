"""The learning rate: a linear warmup, a constant stretch and a linear decay."""

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from transformers import get_wsd_schedule

from ..recipes.recipe import TrainingSettings


def make_schedule(optimizer: Optimizer, settings: TrainingSettings, step: int, last_step: int) -> LRScheduler:
    """Scales each parameter group's own base rate, starting after `step` updates.

    The rate depends only on the step, so a resumed run needs no saved scheduler state.
    """
    for group in optimizer.param_groups:
        group.setdefault("initial_lr", group["lr"])
    # Rounding the lengths to whole steps would change the rates of runs that are under way.
    warmup, decay = settings.warmup_fraction * last_step, settings.decay_fraction * last_step
    return get_wsd_schedule(optimizer, warmup, decay, last_step, decay_type="linear", last_epoch=step - 1)
