"""A training run: updates, validation, the best checkpoint, early stopping and resuming."""

import gc
import math
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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
from ..files.writing import refuse_to_overwrite, replace_files, staged, writing
from ..inference.loading import fingerprint
from ..processing_pgchat import PGChatProcessor
from ..recipes.recipe import RECIPE_NAME, DataSettings, Recipe
from .batches import Shares, default_workers, sorted_batches, steps_per_epoch, training_batches
from .checkpoints import STATE_NAME, Progress, load_state, read_progress, save_best, save_state
from .comparison import compare_answers, compare_perplexities, describe
from .encoding import row_encoder
from .identity import check_same_run, run_identity
from .reader_finish import finish_reader
from .reader_start import parameter_groups
from .refitting import fit_final_filter, with_filter_decided
from .schedule import make_schedule
from .signals import recording_interrupts
from .starting_point import starting_point
from .steps import diverged, total_over_processes, update, validation_perplexity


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
        self.data, self.out, self.init_from = data, out, init_from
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
        choice = {name: getattr(self.processor, name) for name, _ in recipe.choice}
        recipe = recipe.replace(choice=choice)
        self.recipe = recipe = with_filter_decided(recipe, self.processor.dull_filter)
        identity = run_identity(recipe, data, init_from and fingerprint(self.model, self.processor))
        self.progress = saved or Progress(identity)
        self.model.to(accelerator.device).train()
        if self.processor.hybrid:
            self.model.reader.precision = "float32"  # so that validation measures what is being trained
        self.adam = torch.optim.Adam(
            parameter_groups(self.model, settings), settings.learning_rate, fused=True
        )
        if saved:
            check_same_run(saved.identity, identity, self.model, self.processor, out)
            load_state(out, self.model, self.adam)
            if (out / PROCESSOR_NAME).is_file():
                self._resume_processor()
        if accelerator.scaler and self.progress.loss_scaler:
            accelerator.scaler.load_state_dict(self.progress.loss_scaler)

        prepared = DataSettings().overridden(data.manifest["settings"])
        if unlike := [
            name for name, value in recipe.data.given().items() if getattr(prepared, name) != value
        ]:
            self._say(
                f"{data.folder} keeps its own {', '.join(unlike)}; a recipe sets these in `pgchat prepare`."
            )
        accelerator.wait_for_everyone()
        self._save_state()
        if accelerator.is_main_process:
            shutil.rmtree(out / ".cache", ignore_errors=True)  # a kill may have left it half built
            with staged(out / RECIPE_NAME) as file:
                recipe.replace(data=prepared).save(file)
        asked = settings.loader_workers
        self.workers = default_workers(accelerator.device) if asked < 0 else asked
        sharding = (accelerator.process_index, accelerator.num_processes, settings.accumulation_steps)
        with accelerator.main_process_first(), writing(out):
            encode = row_encoder(self.processor, data, out / ".cache", settings.free_wording_share)
            self.training, self.validation = (
                Shares(data.split(split, out / ".cache"), encode, *sharding) for split in (TRAIN, VALIDATION)
            )
        self.epoch_steps = steps_per_epoch(len(self.training.lengths), settings.batch_size)
        self.last_step = min(settings.epochs * self.epoch_steps, settings.max_steps or sys.maxsize)
        # Accelerate does not get the schedule, as it would advance it once for each process.
        self.schedule = make_schedule(self.adam, settings, self.progress.step, self.last_step)
        self.parallel_model, self.optimizer = accelerator.prepare(self.model, self.adam)

    def _resume_processor(self) -> None:
        """Keep a filter that was fitted since, and store a new `choice` even if no better model follows."""
        stored = PGChatProcessor.from_pretrained(self.out)
        self.processor.dull_filter = stored.dull_filter
        self.accelerator.wait_for_everyone()
        if self.accelerator.is_main_process and any(
            getattr(stored, name) != value for name, value in self.recipe.choice
        ):
            with replace_files(self.out, last=PROCESSOR_NAME) as scratch:
                self.processor.save_pretrained(scratch)

    def train(self) -> dict[str, Any]:
        """Train to the end and return a summary. Ctrl-C and SIGTERM save, then raise KeyboardInterrupt."""
        try:
            with writing(self.out), recording_interrupts() as interrupts, repeatable(self.accelerator.device):
                self.accelerator.init_trackers("logs")
                stopped = self._take_steps(interrupts)
            comparison = {}
            if self.init_from and not (stopped or self.processor.hybrid):
                start, _ = starting_point(self.recipe, self.data, self.init_from)
                before = self._perplexity(start.to(self.accelerator.device))
                comparison = compare_perplexities(before, self.progress.best_perplexity or before)
            self.accelerator.wait_for_everyone()
        finally:
            if self.accelerator.is_main_process:
                shutil.rmtree(self.out / ".cache", ignore_errors=True)
        is_main_process, device = self.accelerator.is_main_process, str(self.accelerator.device)
        self._leave_process_group()
        if stopped:
            raise KeyboardInterrupt
        if self.processor.hybrid and is_main_process:
            finish_reader(
                self.out,
                self.processor,
                self.data,
                self.settings,
                self.accelerator.device,
                self.init_from,
            )
        if self.recipe.training.fit_filter == "always" and is_main_process:
            fitted = fit_final_filter(self.recipe, self.data, self.out, device)
            print(f"Fitted the dull-reply filter on {fitted['samples']} training rows.", file=sys.stderr)
        if self.init_from and is_main_process:
            comparison = comparison or compare_answers(self.init_from, self.out, self.data, device)
            print(describe(comparison, self.init_from, self.out), file=sys.stderr)
        return {
            "steps": self.progress.step,
            "best_step": self.progress.best_step,
            "best_perplexity": self.progress.best_perplexity,
            "stopped_early": self._out_of_patience(),
            "processes": self.accelerator.num_processes,
        } | ({"held_out": comparison} if comparison else {})

    def _leave_process_group(self) -> None:
        """The parallel model goes first. Freed after its group, it can deadlock with Gloo's threads."""
        if self.accelerator.num_processes > 1:
            del self.parallel_model
            self.accelerator.free_memory()
            gc.collect()
        with writing(self.out):
            self.accelerator.end_training()

    def _take_steps(self, interrupts: list[int]) -> bool:
        settings, progress, lengths = self.settings, self.progress, self.training.lengths
        epoch_steps, last_step = self.epoch_steps, self.last_step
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
                rate = self.schedule.get_last_lr()[0]
                loss = update(
                    self.accelerator, self.parallel_model, self.optimizer, share, settings.max_grad_norm
                )
                self.schedule.step()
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

    def _perplexity(self, model: torch.nn.Module) -> float:
        lengths = self.validation.lengths
        batches = sorted_batches(np.arange(len(lengths)), lengths, self.settings.batch_size)
        return validation_perplexity(self.accelerator, model, self.validation.loader(batches, self.workers))

    def _validate(self) -> None:
        progress, perplexity = self.progress, self._perplexity(self.model)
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


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Use deterministic GPU kernels, without which a resumed run drifts from an uninterrupted one."""
    previous = torch.get_deterministic_debug_mode()
    if device.type == "cuda" and not previous:
        torch.set_deterministic_debug_mode("warn")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(previous)
