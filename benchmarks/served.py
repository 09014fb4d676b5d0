"""`pgchat serve` in a process of its own."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


@contextmanager
def served(options: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Yield the server's address and process id."""
    command = [sys.executable, "-m", "pgchat.cli", "serve", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (server.stdout and (address := server.stdout.readline().strip())):
                sys.exit("the server did not start")
            yield address, server.pid
        finally:
            server.terminate()
