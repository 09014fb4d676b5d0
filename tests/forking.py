"""Commands in forked processes, which can be killed at a chosen call and are spared their imports."""

import multiprocessing
import os
import signal
import socket
import sys
from itertools import count

import pytest
from accelerate.state import AcceleratorState

from pgchat.cli.main import main

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="forking with torch loaded is safe on Linux")


def run_forked(command, processes=1, prepare=lambda: None, prepared_rank=0):
    """The main process's exit status; the others go down with it. One calls `prepare` first."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def work(rank):
        os.setpgrp()
        AcceleratorState._reset_state(reset_partial_state=True)
        # Accelerate would otherwise ask for more threads, and OpenMP hangs in a fork if its parent used them.
        os.environ.update(ACCELERATE_USE_CPU="true", OMP_NUM_THREADS="1")
        if processes > 1:
            place = dict.fromkeys(["RANK", "LOCAL_RANK"], rank) | {"WORLD_SIZE": processes}
            network = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
            os.environ.update({name: str(value) for name, value in (place | network).items()})
        if rank == prepared_rank:
            prepare()
        sys.exit(main(command))

    workers = [multiprocessing.get_context("fork").Process(target=work, args=[n]) for n in range(processes)]
    for worker in workers:
        worker.start()
    workers[0].join(120)
    for worker in workers:
        worker.kill()
        worker.join()
    return workers[0].exitcode


def before_call(number, action, *targets):
    """Run `action` ahead of call `number`, counting the calls of all these (owner, name) together."""
    calls = count(1)

    def wrapped(function):
        def call(*arguments, **options):
            if next(calls) == number:
                action()
            return function(*arguments, **options)

        return call

    for owner, name in targets:
        setattr(owner, name, wrapped(getattr(owner, name)))


def kill():
    os.kill(os.getpid(), signal.SIGKILL)
