"""A program in a process of its own, with its time and peak memory. It needs Linux."""

import subprocess
import sys

# A child's peak memory starts at its parent's, so its parent must be small.
_WATCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)
sys.exit(status != 0)
"""


def measure(title: str, *arguments: object) -> None:
    """`arguments` are Python's."""
    command = [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)]
    seconds, cpu, peak = map(float, subprocess.check_output(command).split())
    print(f"  {title:<56}{seconds:8.1f} s{cpu:8.1f} CPU s{peak:7.2f} GB", flush=True)


def measure_command(title: str, *arguments: object) -> None:
    measure(title, "-m", "pgchat.cli", *arguments)
