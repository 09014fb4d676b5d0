"""Independent pieces of work, one to a core.

torch splits each operation over all cores and waits for the slowest. For operations as small as a reader's
that wastes a fifth of the time, and nearly all of it while another program holds a core.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache, partial
from typing import Any

import torch

# In a core's thread, `cores` is its pool, and `is_sharing` says that its call is using the others already.
_thread = threading.local()
# While a pool starts, a thread that first asks torch for its number of threads would get 1 for good.
_starting = threading.Lock()

Numbered = deque[tuple[int, Any]]


def can_share(device: torch.device) -> bool:
    """Whether work on `device` may go to `on_each_core`, whose threads lack the caller's autocast."""
    return device.type == "cpu" and not torch.is_autocast_enabled("cpu")


def free_cores() -> int:
    """How many cores `on_each_core` would use now: `torch.get_num_threads()`, shared among its callers."""
    if hasattr(_thread, "cores"):
        return 1 if _thread.is_sharing else _thread.cores.for_each_caller()
    with _starting:
        return torch.get_num_threads()


def on_each_core(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Equals `list(map(function, items))` without gradients. `function` may call it in turn."""
    work = torch.no_grad()(function)
    if hasattr(_thread, "cores"):
        return _thread.cores.share(work, deque(enumerate(items)))
    with _starting:
        cores = _cores(count) if (count := torch.get_num_threads()) > 1 else None
    return cores.call(work, deque(enumerate(items))) if cores else list(map(work, items))


class _Cores:
    """Threads on which torch uses one core each."""

    def __init__(self, count: int) -> None:
        self._count, self._callers = count, set[object]()
        self._pool, started = ThreadPoolExecutor(count, "pgchat-core"), threading.Barrier(count)

        def start() -> None:
            _thread.cores, _thread.is_sharing = self, False
            torch.get_num_threads()  # A thread's first call would otherwise undo the next line.
            torch.set_num_threads(1)
            started.wait()

        starts = [self._submit(start) for _ in range(count)]
        if None in starts:
            started.abort()
        wait(filter(None, starts))
        torch.set_num_threads(count)  # The latest number that was set is also that of all later threads.

    def for_each_caller(self) -> int:
        return max(1, self._count // max(1, len(self._callers)))

    def call(self, work: Callable[[Any], Any], todo: Numbered) -> list[Any]:
        self._callers.add(caller := object())
        try:
            running = self._submit(self.share, work, todo)
            return running.result() if running else [work(item) for _, item in todo]
        finally:
            todo.clear()  # After Ctrl-C, no further item starts.
            self._callers.remove(caller)

    def share(self, work: Callable[[Any], Any], todo: Numbered) -> list[Any]:
        """This thread works through `todo`. Others help, until another caller needs their cores."""
        count, results = max(1, min(free_cores(), len(todo))), {}

        def take_items(rank: int) -> None:
            was_sharing, _thread.is_sharing = _thread.is_sharing, _thread.is_sharing or count > 1
            try:
                while rank < self.for_each_caller() and (taken := _take(todo)):
                    results[taken[0]] = work(taken[1])
            except BaseException:
                todo.clear()
                raise
            finally:
                _thread.is_sharing = was_sharing

        helpers = [self._submit(take_items, rank) for rank in range(1, count)]
        take_items(0)
        for helper in filter(None, helpers):
            if not helper.cancel():  # Waiting for one that has no thread yet could deadlock.
                helper.result()
        return [results[index] for index in sorted(results)]

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any] | None:
        """None once the main thread has ended: Python then shuts every pool, though other threads go on."""
        try:
            return self._pool.submit(copy_context().run, partial(function, *arguments))
        except RuntimeError:
            return None


def _take(todo: Numbered) -> tuple[int, Any] | None:
    try:
        return todo.popleft()
    except IndexError:
        return None


def _forget_threads() -> None:
    """A forked process has none of its parent's threads, one of which may have held the lock."""
    global _starting
    _starting = threading.Lock()
    _cores.cache_clear()


_cores = cache(_Cores)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
