"""Requests that wait at the same time are answered together, as one search serves several for little more."""

import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .workers import Job

# A larger batch saves little more, and each of its replies waits for all the others.
MAX_BATCH = 4


@dataclass(eq=False)
class _Request:
    job: Job
    sample: Any
    settings: dict[str, Any]
    result: Future[dict[str, Any]] = field(default_factory=Future)


class Batcher:
    def __init__(self, chat: Any) -> None:
        self._chat, self._lock = chat, threading.Lock()
        self._waiting: list[_Request] = []

    def reply(self, job: Job, sample: Any, settings: dict[str, Any]) -> dict[str, Any]:
        """Equals `chat(sample, **settings)`. No request is held back for others to join it."""
        request = _Request(job, sample, settings)
        with self._lock:
            self._waiting.append(request)
        try:
            job.run_model(partial(self._lead, request))
        finally:
            with self._lock, suppress(ValueError):
                self._waiting.remove(request)
        return request.result.result()

    def _lead(self, first: _Request) -> None:
        with self._lock:
            if first not in self._waiting:  # An earlier request has taken it along.
                return
            alike = (
                one for one in self._waiting if one.settings == first.settings and not one.job.is_abandoned
            )
            batch = list(dict.fromkeys([first, *alike]))[:MAX_BATCH]
            self._waiting = [request for request in self._waiting if request not in batch]
        self._answer(batch)

    def _answer(self, batch: list[_Request]) -> None:
        """If a batch fails, each request is tried alone, so that only its own error reaches it."""
        try:
            results = self._chat([request.sample for request in batch], **batch[0].settings)
        except Exception as error:
            if len(batch) == 1:
                batch[0].result.set_exception(error)
            else:
                for request in batch:
                    self._answer([request])
        else:
            for request, result in zip(batch, results, strict=True):
                request.result.set_result(result)
