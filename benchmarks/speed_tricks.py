"""What each speed trick saves at the paper's size: process CPU time on one thread, with it on and off."""

import argparse
import math
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from unittest import mock

import torch
from timing import describe_machine

from pgchat import PGChatConfig, PGChatModel
from pgchat.layers import bilstm
from pgchat.layers.kernels import products

Work = Callable[[], object]

# Each trick is used only from some size up, so an infinite threshold turns it off.
THRESHOLDS: dict[str, tuple[ModuleType, str]] = {
    "packed_lstm": (bilstm, "_MIN_PACKED_ROWS"),
    "products": (products, "_MIN_FOR_ONEDNN"),
}


def zipf_ids(model: PGChatModel, rows: int, min_length: int, max_length: int) -> torch.Tensor:
    """Padded rows of unequal lengths whose words repeat as they do in text."""
    ids = 3 + ((model.config.vocab_size - 4) ** torch.rand(rows, max_length)).long()
    lengths = torch.randint(min_length, max_length + 1, (rows, 1))
    return ids * (torch.arange(max_length) < lengths)


def decoding(model: PGChatModel, batch: int, projection: str) -> Work:
    torch.manual_seed(0)
    inputs = {"input_ids": zipf_ids(model, batch, 100, 100), "fact_ids": zipf_ids(model, batch, 500, 500)}
    return partial(model.generate, **inputs, min_new_tokens=20, max_new_tokens=20, projection=projection)


def training(model: PGChatModel, batch: int) -> Work:
    torch.manual_seed(0)
    history, facts, replies = (zipf_ids(model, batch, *span) for span in ((10, 200), (400, 500), (8, 20)))
    optimizer = torch.optim.Adam(model.parameters(), 5e-4, fused=True)

    def step() -> None:
        model(input_ids=history, fact_ids=facts, labels=replies).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 2.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def without(trick: str, work: Work) -> Work:
    return mock.patch.object(*THRESHOLDS[trick], math.inf)(lambda: work())


def compare(title: str, contestants: Mapping[str, Work], rounds: int) -> None:
    """Print each one's median time, and the share of it that the first one saves, round by round."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name, work in contestants.items():
            start = time.process_time()
            work()
            seconds[name].append(time.process_time() - start)
    print(f"\n{title}")
    first = next(iter(seconds.values()))[1:]
    for name, (_, *times) in seconds.items():
        saved = [1 - ours / theirs for ours, theirs in zip(first, times, strict=True)]
        print(
            f"  {name:<24}{statistics.median(times):8.3f} s   saved {statistics.median(saved):4.0%}"
            f" ({min(saved):.0%} to {max(saved):.0%})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["decode", "train"])
    parser.add_argument("--batch", type=int, help="by default 1 to decode and 128 to train")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    torch.set_num_threads(1)
    print(describe_machine())
    torch.manual_seed(0)
    model = PGChatModel(PGChatConfig())
    if args.job == "decode":
        title, work = "Decoding in float32", decoding(model.eval(), args.batch or 1, "float32")
        contestants = {"without products": without("products", work)}
        contestants["with int8"] = decoding(model, args.batch or 1, "int8")
    else:
        title, work = "One training step", training(model, args.batch or 128)
        contestants = {"without packed_lstm": without("packed_lstm", work)}
    compare(title, {"as it is": work, **contestants}, args.rounds)


if __name__ == "__main__":
    main()
