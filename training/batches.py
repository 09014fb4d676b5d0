"""Length-bucketed batches. Their order is a function of the seed and the step, so resuming is exact."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any

import datasets
import numpy as np
import torch
from torch import Tensor

from ..configuration_pgchat import IGNORED_LABEL
from ..data_scripts.samples.files import Sample
from .signals import shield_worker, starting_workers

Batch = dict[str, Tensor]

# Sorting this many batches' worth at a time removes most padding and keeps the batches well mixed.
_BATCHES_PER_POOL = 20
_MAX_WORKERS = 8


def steps_per_epoch(samples: int, batch_size: int) -> int:
    return math.ceil(samples / batch_size)


def sorted_batches(rows: np.ndarray, lengths: np.ndarray, batch_size: int) -> list[np.ndarray]:
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    return np.split(rows, range(batch_size, len(rows), batch_size))


def epoch_batches(lengths: np.ndarray, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Every row once, in shuffled batches of similar lengths."""
    rng = np.random.default_rng([seed, epoch])
    pool_size = batch_size * _BATCHES_PER_POOL
    pools = np.split(rng.permutation(len(lengths)), range(pool_size, len(lengths), pool_size))
    batches = [batch for pool in pools for batch in sorted_batches(pool, lengths, batch_size)]
    return [batches[index] for index in rng.permutation(len(batches))]


def training_batches(lengths: np.ndarray, batch_size: int, seed: int, steps: range) -> Iterator[np.ndarray]:
    first_epoch, skipped = divmod(steps.start, steps_per_epoch(len(lengths), batch_size))
    epochs = (epoch_batches(lengths, batch_size, seed, epoch) for epoch in count(first_epoch))
    return islice((batch for epoch in epochs for batch in epoch), skipped, skipped + len(steps))


class Shares(torch.utils.data.Dataset[list[Batch]]):
    """Maps a batch's rows to this process's share of them, as one `Batch` per accumulation step."""

    def __init__(
        self,
        data: datasets.Dataset,
        encode: Callable[[Sequence[Sample]], Batch],
        process: int,
        processes: int,
        passes: int,
    ) -> None:
        self.data = data
        # A reader groups its windows by length itself, so its rows have no length and its batches stay mixed.
        has_lengths = "document_id" not in data.column_names
        self.lengths = data.data["source_tokens"].to_numpy() if has_lengths else np.zeros(len(data))
        self.encode, self.process, self.processes, self.passes = encode, process, processes, passes

    def __getitem__(self, rows: Any) -> list[Batch]:
        own = np.asarray(rows)[self.process :: self.processes]
        return [self._encode(part.tolist()) for part in np.array_split(own, self.passes)]

    def loader(self, batches: Iterable[np.ndarray], workers: int) -> Iterator[list[Batch]]:
        loader = torch.utils.data.DataLoader(
            self, batch_size=None, sampler=batches, num_workers=workers, worker_init_fn=shield_worker
        )
        with starting_workers():
            return iter(loader)

    def _encode(self, rows: Sequence[int]) -> Batch:
        # Every process must join every backward pass, so an empty share is one row with nothing to score.
        batch = self.encode([self.data[row] for row in rows or [0]])
        if not rows:
            for name in batch.keys() & {"labels", "intents"}:
                batch[name].fill_(IGNORED_LABEL)
        return batch


def default_workers(device: torch.device) -> int:
    """Only a GPU needs workers: its update takes less time than encoding the batch."""
    if device.type != "cuda":
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(0, min(_MAX_WORKERS, cores // torch.cuda.device_count() - 1))


def count_targets(batch: Batch) -> int:
    """What the model's loss is a mean over: tokens, or with a reader, samples."""
    if "intents" in batch:
        return int((batch["intents"] >= 0).sum())
    return int((batch["labels"] != IGNORED_LABEL).sum())
