"""Ctrl-C and SIGTERM during training. The main process saves first, so its loader workers must survive."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


@contextmanager
def recording_interrupts() -> Iterator[list[int]]:
    """Yield a list that collects the stop signals, which then do not end the process."""
    received: list[int] = []
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number)) for number in _STOP_SIGNALS
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def starting_workers() -> Iterator[None]:
    """Workers that start in this block inherit blocked stop signals, until `shield_worker` runs.

    A spawned worker spends seconds on imports. If it died then, its parent would wait for it forever.
    """
    if os.name != "posix":
        yield
        return
    if multiprocessing.get_start_method() != "fork":
        resource_tracker.ensure_running()  # starting it later would unblock the signals
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def shield_worker(worker_id: int) -> None:
    """Leave the process group, and drop any stop signal that came while the worker started."""
    if os.name != "posix":
        return
    os.setpgrp()
    for number in signal.sigpending() & _STOP_SIGNALS:
        signal.sigwait({number})
    if hasattr(signal, "sigwaitinfo"):
        threading.Thread(target=_exit_on_signal_from_parent, daemon=True).start()
    else:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def _exit_on_signal_from_parent() -> None:
    """A job scheduler may signal every process of a job, whatever its group."""
    parent = multiprocessing.parent_process()
    while parent and signal.sigwaitinfo(_STOP_SIGNALS).si_pid != parent.pid:
        pass
    os._exit(0)
