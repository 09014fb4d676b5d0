"""The threads that all requests share. Work comes in short steps, so requests take turns and can stop."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from ..layers.kernels.cores import free_cores
from .apart import run_apart

Result = TypeVar("Result")

# A third of a reply holds the interpreter's lock, so more requests at once would add only their memory.
_MAX_CORES = 4


class AbandonedError(Exception):
    """Nobody is waiting for this work any more."""


class Workers:
    def __init__(self, shares_cores: bool) -> None:
        self.stopping = threading.Event()
        # A reader on a CPU answers one batch on each core. Any other model takes the whole device.
        threads = min(free_cores(), _MAX_CORES) if shares_cores else 1
        self.model = ThreadPoolExecutor(threads, "pgchat-model")
        # Long texts are read and split one at a time, which leaves the other cores to replies.
        self.text = ThreadPoolExecutor(1, "pgchat-text")

    def close(self) -> None:
        """Wait for the steps that have begun. No other will."""
        self.stopping.set()
        self.model.shutdown()
        self.text.shutdown()


class Job:
    """One request's use of the workers. Its methods block, so it runs on a thread of its own."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.is_abandoned = False

    def check(self) -> None:
        if self.is_abandoned or self._workers.stopping.is_set():
            raise AbandonedError

    def run_model(self, step: Callable[[], Result]) -> Result:
        return self._run(self._workers.model, step)

    def run_text(self, step: Callable[[], Result]) -> Result:
        return self._run(self._workers.text, step)

    def run_apart(self, step: Callable[[], Result]) -> Result:
        return self.run_text(partial(run_apart, step, self.check))

    def _run(self, worker: ThreadPoolExecutor, step: Callable[[], Any]) -> Any:
        def unless_abandoned() -> Any:
            self.check()
            return step()

        self.check()
        return worker.submit(unless_abandoned).result()
