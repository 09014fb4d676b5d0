"""Independent pieces of work, one to a core.

torch splits each operation over all cores and waits for the slowest. For operations as small as a reader's
that wastes a fifth of the time, and nearly all of it while another program holds a core.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

# In a core's thread, `cores` is its pool, and `is_sharing` says that its call is using the others already.
_thread = threading.local()


def can_share(device: torch.device) -> bool:
    """Whether work on `device` may go to `on_each_core`, whose threads lack the caller's autocast."""
    return device.type == "cpu" and not torch.is_autocast_enabled("cpu")


def free_cores() -> int:
    """How many cores `on_each_core` would use now: `torch.get_num_threads()`, shared among its callers."""
    if not hasattr(_thread, "cores"):
        return torch.get_num_threads()
    return 1 if _thread.is_sharing else _thread.cores.for_each_caller()


def on_each_core(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Equals `list(map(function, items))` without gradients. `function` may call it in turn."""
    work = torch.no_grad()(function)
    if hasattr(_thread, "cores"):
        return _thread.cores.share(work, items)
    if torch.get_num_threads() == 1:
        return list(map(work, items))
    return _cores(torch.get_num_threads()).call(work, items)


class _Cores:
    """Threads on which torch uses one core each."""

    def __init__(self, count: int) -> None:
        self._count, self._callers = count, set[object]()
        self._pool, started = ThreadPoolExecutor(count, "pgchat-core"), threading.Barrier(count)

        def start(_: int) -> None:
            _thread.cores, _thread.is_sharing = self, False
            torch.get_num_threads()  # A thread's first call would otherwise undo the next line.
            torch.set_num_threads(1)
            started.wait()

        list(self._pool.map(start, range(count)))
        torch.set_num_threads(count)  # The latest number that was set is also that of all later threads.

    def for_each_caller(self) -> int:
        return max(1, self._count // max(1, len(self._callers)))

    def call(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        self._callers.add(caller := object())
        try:
            return self._pool.submit(self.share, work, items).result()
        finally:
            self._callers.remove(caller)

    def share(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """This thread works through `items`. Others help, until another caller needs their cores."""
        if (count := min(free_cores(), len(items))) < 2:
            return list(map(work, items))
        todo, results = enumerate(items), {}

        def take_items(rank: int) -> None:
            _thread.is_sharing = True
            try:
                while rank < self.for_each_caller() and (taken := next(todo, None)):
                    results[taken[0]] = work(taken[1])
            finally:
                _thread.is_sharing = False

        helpers: list[Future[None]] = [self._pool.submit(take_items, rank) for rank in range(1, count)]
        take_items(0)
        for helper in helpers:
            if not helper.cancel():  # Waiting for one that has no thread yet could deadlock.
                helper.result()
        return [results[index] for index in range(len(items))]


_cores = cache(_Cores)
if hasattr(os, "register_at_fork"):  # A child process has none of its parent's threads.
    os.register_at_fork(after_in_child=_cores.cache_clear)
