"""Long work in plain Python, done in a process of its own.

The model gives up the interpreter's lock for each tensor operation, and a busy thread would make it wait
thousands of times in each reply to get the lock back.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_SECONDS_BETWEEN_CHECKS = 0.1
_PROGRAM = """
import gc, pickle, sys, traceback
gc.set_threshold(100_000)
answer, sys.stdout = sys.stdout.buffer, sys.stderr
sys.path[:] = pickle.load(sys.stdin.buffer)
try:
    outcome = pickle.load(sys.stdin.buffer)(), None
except ValueError as error:
    outcome = None, ValueError(str(error))
except Exception as error:  # whose message may quote someone's text
    where = "".join(traceback.format_tb(error.__traceback__))
    outcome = None, ChildProcessError(f"{type(error).__name__} in another process:\\n{where}")
pickle.dump(outcome, answer)
"""


def run_apart(step: Callable[[], Any], check: Callable[[], None]) -> Any:
    """Equals `step()`, for a step that can be pickled. If `check` raises, the process is killed."""
    command = [sys.executable, "-P", "-c", _PROGRAM]
    # Pipes, as a visitor's text is never written to disk.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            assert process.stdin is not None
            pickle.dump(sys.path, process.stdin)
            pickle.dump(step, process.stdin)
            while True:
                with suppress(subprocess.TimeoutExpired):
                    answer, _ = process.communicate(timeout=_SECONDS_BETWEEN_CHECKS)
                    break
                check()
        finally:
            process.kill()
    if process.returncode:
        raise ChildProcessError(f"another process ended with status {process.returncode}")
    result, error = pickle.loads(answer)
    if error:
        raise error
    return result
