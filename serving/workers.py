"""The threads that all requests share. Work comes in short steps, so requests take turns and can stop."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


class AbandonedError(Exception):
    """Nobody is waiting for this work any more."""


class Workers:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        # One thread runs the model, as each thread that does so holds on to working memory of its own.
        self.model = ThreadPoolExecutor(1, "pgchat-model")
        # Long texts are split one at a time, as each such thread would slow the model's down.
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

    def _run(self, worker: ThreadPoolExecutor, step: Callable[[], Any]) -> Any:
        def unless_abandoned() -> Any:
            self.check()
            return step()

        self.check()
        return worker.submit(unless_abandoned).result()
