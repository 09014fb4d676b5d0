"""Timing for a noisy machine: the functions take turns, so that noise affects them equally."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch


def interleaved_medians(functions: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each function's median seconds, after one untimed round."""
    seconds: dict[str, list[float]] = {name: [] for name in functions}
    for _ in range(rounds + 1):
        for name, work in functions.items():
            start = time.perf_counter()
            work()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def print_ratios(title: str, seconds: Mapping[str, float]) -> None:
    """Each time, and its ratio to the first."""
    print(f"\n{title}")
    first = next(iter(seconds.values()))
    for name, taken in seconds.items():
        print(f"  {name:<44}{taken:9.3f} s{taken / first:8.2f}x", flush=True)


def describe_machine() -> str:
    processor = torch.cpu.get_capabilities().get("cpu_name", "unknown processor")
    kernels = torch.backends.cpu.get_cpu_capability()
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{processor}, {kernels}, {torch.get_num_threads()} threads{gpu}, torch {torch.__version__}"
