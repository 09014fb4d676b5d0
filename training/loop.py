"""A training run: updates, validation, the best checkpoint, early stopping and resuming."""

import hashlib
import math
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs
from tqdm import tqdm
from transformers.utils import PROCESSOR_NAME

from ..data_scripts.preparation.builder import TRAIN, VALIDATION
from ..data_scripts.preparation.prepared import PreparedData
from ..files.writing import refuse_changes, refuse_to_overwrite, remove_unsaved, staged
from ..inference.loading import fingerprint
from ..processing_pgchat import PGChatProcessor
from ..recipes.recipe import RECIPE_NAME, DataSettings, Recipe, TrainingSettings
from .batches import Shares, default_workers, sorted_batches, steps_per_epoch, training_batches
from .checkpoints import STATE_NAME, Progress, load_state, read_progress, save_best, save_state
from .refitting import fit_final_filter, with_filter_decided
from .starting_point import starting_point
from .steps import diverged, total_over_processes, update, validation_perplexity

# These say how long a run goes on or how its work is split, so a resumed run may change them.
_FREE_ON_RESUME = (
    "epochs",
    "max_steps",
    "patience",
    "accumulation_steps",
    "loader_workers",
    "fit_filter",
    "filter_samples",
)


class Run:
    def __init__(
        self,
        recipe: Recipe,
        data: PreparedData,
        out: Path,
        init_from: str | None = None,
        resume: bool = False,
    ) -> None:
        self.settings = settings = recipe.training
        self.data, self.out = data, out
        self.accelerator = accelerator = Accelerator(
            mixed_precision=None if settings.mixed_precision == "auto" else settings.mixed_precision,
            log_with="tensorboard",
            project_dir=out,
            # The only buffer is the frozen embedding table.
            kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False)],
        )
        # A run that was killed before its first save has nothing to resume, and starts again.
        saved = read_progress(out) if resume and (out / STATE_NAME).exists() else None
        if saved is None:
            refuse_to_overwrite(out)
        self.model, self.processor = starting_point(recipe, data, init_from)
        self.recipe = recipe = with_filter_decided(recipe, self.processor.dull_filter)
        identity = _identity(recipe, data, init_from and fingerprint(self.model, self.processor))
        self.progress = saved or Progress(identity)
        self.model.to(accelerator.device).train()
        self.adam = torch.optim.Adam(self.model.parameters(), settings.learning_rate, fused=True)
        if saved:
            refuse_changes(saved.identity, identity, out)
            load_state(out, self.model, self.adam)
            if (out / PROCESSOR_NAME).is_file():  # a filter may have been fitted since
                self.processor.dull_filter = PGChatProcessor.from_pretrained(out).dull_filter
        if accelerator.scaler and self.progress.loss_scaler:
            accelerator.scaler.load_state_dict(self.progress.loss_scaler)
        self.parallel_model, self.optimizer = accelerator.prepare(self.model, self.adam)

        prepared = data.manifest["settings"]
        if unlike := [name for name, value in asdict(recipe.data).items() if prepared[name] != value]:
            self._say(
                f"{data.folder} keeps its own {', '.join(unlike)}; a recipe sets these in `pgchat prepare`."
            )
        accelerator.wait_for_everyone()
        self._save_state()
        if accelerator.is_main_process:
            remove_unsaved(out)
            shutil.rmtree(out / ".cache", ignore_errors=True)  # a kill may have left it half built
            with staged(out / RECIPE_NAME) as file:
                replace(recipe, data=DataSettings(**prepared)).save(file)
        asked = settings.loader_workers
        self.workers = default_workers(accelerator.device) if asked < 0 else asked
        place = (accelerator.process_index, accelerator.num_processes, settings.accumulation_steps)
        with accelerator.main_process_first():
            self.training, self.validation = (
                Shares(data.split(split, out / ".cache"), self.processor, *place)
                for split in (TRAIN, VALIDATION)
            )

    def train(self) -> dict[str, Any]:
        """Train to the end and return a summary. Ctrl-C and SIGTERM save, then raise KeyboardInterrupt."""
        self.accelerator.init_trackers("logs")
        try:
            with _noting_interrupts() as interrupts, repeatable(self.accelerator.device):
                stopped = self._take_steps(interrupts)
            self.accelerator.wait_for_everyone()
        finally:
            if self.accelerator.is_main_process:
                shutil.rmtree(self.out / ".cache", ignore_errors=True)
        is_main_process, device = self.accelerator.is_main_process, str(self.accelerator.device)
        self.accelerator.end_training()
        if stopped:
            raise KeyboardInterrupt
        if self.recipe.training.fit_filter == "always" and is_main_process:
            fitted = fit_final_filter(self.recipe, self.data, self.out, device)
            print(f"Fitted the dull-reply filter on {fitted['samples']} training rows.", file=sys.stderr)
        return {
            "steps": self.progress.step,
            "best_step": self.progress.best_step,
            "best_perplexity": self.progress.best_perplexity,
            "stopped_early": self._out_of_patience(),
            "processes": self.accelerator.num_processes,
        }

    def _take_steps(self, interrupts: list[int]) -> bool:
        settings, progress, lengths = self.settings, self.progress, self.training.lengths
        epoch_steps = steps_per_epoch(len(lengths), settings.batch_size)
        last_step = min(settings.epochs * epoch_steps, settings.max_steps or sys.maxsize)
        batches = training_batches(
            lengths, settings.batch_size, settings.seed, range(progress.step, last_step)
        )
        hidden = None if self.accelerator.is_main_process else True
        with tqdm(
            desc="Training", total=last_step, initial=progress.step, unit="step", disable=hidden
        ) as bar:
            for share in self.training.loader(batches, self.workers):
                if self._out_of_patience():
                    break
                rate = learning_rate(settings, progress.step, last_step)
                self.optimizer.param_groups[0]["lr"] = rate
                loss = update(
                    self.accelerator, self.parallel_model, self.optimizer, share, settings.max_grad_norm
                )
                progress.step += 1
                self.accelerator.log({"train/loss": loss, "train/learning_rate": rate}, progress.step)
                bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                bar.update()
                if progress.step % min(settings.eval_steps, epoch_steps) == 0 or progress.step == last_step:
                    self._validate()
                if total_over_processes(self.accelerator, len(interrupts))[0]:
                    self._save_state()
                    self._say(f"Stopped and saved at step {progress.step}; continue with --resume.")
                    return True
        return False

    def _validate(self) -> None:
        progress, lengths = self.progress, self.validation.lengths
        batches = sorted_batches(np.arange(len(lengths)), lengths, self.settings.batch_size)
        shares = self.validation.loader(batches, self.workers)
        perplexity = validation_perplexity(self.accelerator, self.model, shares)
        self.accelerator.log({"validation/perplexity": perplexity}, progress.step)
        self._say(f"Step {progress.step}: validation perplexity {perplexity:.3f}")
        if not math.isfinite(perplexity):
            raise diverged(f"validation perplexity {perplexity}")
        progress.validations_since_best += 1
        if progress.best_perplexity is None or perplexity < progress.best_perplexity:
            progress.best_perplexity, progress.best_step = perplexity, progress.step
            progress.validations_since_best = 0
            if self.accelerator.is_main_process:
                save_best(self.out, self.model, self.processor, self.settings.saved_dtype)
        self._save_state()

    def _out_of_patience(self) -> bool:
        return 0 < self.settings.patience <= self.progress.validations_since_best

    def _save_state(self) -> None:
        if self.accelerator.scaler:
            self.progress.loss_scaler = self.accelerator.scaler.state_dict()
        if self.accelerator.is_main_process:
            save_state(self.out, self.model, self.adam, self.progress)

    def _say(self, message: str) -> None:
        if self.accelerator.is_main_process:
            tqdm.write(message, file=sys.stderr)


def learning_rate(settings: TrainingSettings, step: int, last_step: int) -> float:
    """Constant, then falling in a line to 0 over the last `decay_fraction` of the run."""
    falling_steps = max(1.0, settings.decay_fraction * last_step)
    return settings.learning_rate * min(1.0, (last_step - step) / falling_steps)


def _identity(recipe: Recipe, data: PreparedData, first_model: str | None) -> dict[str, Any]:
    digest = hashlib.sha256()
    for path in [*data.files(TRAIN), *data.files(VALIDATION), *sorted(data.folder.glob("processor/*"))]:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    training = {name: value for name, value in asdict(recipe.training).items() if name not in _FREE_ON_RESUME}
    return {
        "--data": digest.hexdigest(),
        "--init-from": first_model,
        "model": recipe.model,
        "generation": recipe.generation,
        "choice": asdict(recipe.choice),
        **training,
    }


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """By default a GPU adds in any order, and a resumed run would drift from an unbroken one."""
    previous = torch.get_deterministic_debug_mode()
    if device.type == "cuda" and not previous:
        torch.set_deterministic_debug_mode("warn")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(previous)


@contextmanager
def _noting_interrupts() -> Iterator[list[int]]:
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
