"""A request's way from the network to the workers: bounded in size and number, and dropped if abandoned."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import HTTPException, Request

from .reports import log_failure
from .workers import AbandonedError, Job, Workers

MAX_BYTES = 64 * 2**20
_SECONDS_BETWEEN_CHECKS = 0.1
# What nginx logs for a client that hung up. Nobody receives it.
_HUNG_UP = 499


class Admission:
    def __init__(self, workers: Workers, max_queue: int) -> None:
        self.workers, self.max_queue = workers, max_queue
        self.admitted = 0  # changed only on the event loop
        self._threads = ThreadPoolExecutor(max_queue, "pgchat-request")

    async def run_json(self, request: Request, work: Callable[[Job, Any], Any]) -> Any:
        return await self.run(request, lambda job, body: work(job, _parsed(body)))

    async def run(self, request: Request, work: Callable[[Job, bytes], Any]) -> Any:
        """The result of `work` on the request's body. Its ValueError is the client's mistake."""
        self._check_room()
        body = await _body(request)
        self._check_room()  # A slow sender takes no place in the queue until now.
        job = Job(self.workers)
        working = asyncio.get_running_loop().run_in_executor(self._threads, _attempt, work, job, body)
        self.admitted += 1
        working.add_done_callback(self._leave)
        # After the body, the only message left is that the client has gone.
        hanging_up = asyncio.ensure_future(request.receive())
        try:
            while not (working.done() or hanging_up.done() or self.workers.stopping.is_set()):
                await asyncio.wait([working], timeout=_SECONDS_BETWEEN_CHECKS)
        finally:
            job.is_abandoned = True
            hanging_up.cancel()
        outcome = working.result() if working.done() else _stopped()
        if isinstance(outcome, HTTPException):
            raise outcome
        return outcome

    def _check_room(self) -> None:
        if self.workers.stopping.is_set():
            raise _stopped()
        if self.admitted >= self.max_queue:
            raise HTTPException(503, f"the server is busy with {self.admitted} requests; try again shortly")

    def _leave(self, _: object) -> None:
        self.admitted -= 1


def _attempt(work: Callable[[Job, bytes], Any], job: Job, body: bytes) -> Any:
    """An error is returned, as asyncio would log the text of one that nobody waits for."""
    try:
        return work(job, body)
    except ValueError as error:
        return HTTPException(400, str(error))
    except AbandonedError:
        return _stopped()
    except Exception as error:
        log_failure(error)
        return HTTPException(500, "the server failed; its log says where")


def _stopped() -> HTTPException:
    return HTTPException(503, "the server is stopping")


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"a request may be at most {MAX_BYTES // 2**20} MB")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    body = bytearray()
    while True:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(_HUNG_UP, "the client hung up")
        body += message.get("body", b"")
        if len(body) > MAX_BYTES:
            raise too_large
        if not message.get("more_body"):
            return bytes(body)


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the request is not JSON: {error}") from error
