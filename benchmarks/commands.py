"""A program in a process of its own, with its time and peak memory. It needs Linux."""

import os
import subprocess
import sys
import time


def measure(title: str, *arguments: object) -> None:
    """`arguments` are Python's."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"  {title:<56}{seconds:8.1f} s{cpu:8.1f} CPU s{usage.ru_maxrss / 2**20:7.2f} GB", flush=True)


def measure_command(title: str, *arguments: object) -> None:
    measure(title, "-m", "pgchat.cli", *arguments)
