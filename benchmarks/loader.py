"""Whether training waits for data: times the same updates with batches from the loader and from memory."""

import argparse
import tempfile
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

from timing import describe_machine, interleaved_medians, print_ratios

from pgchat.data_scripts.preparation.prepared import PreparedData
from pgchat.recipes.recipe import Recipe
from pgchat.training.batches import Batch, training_batches
from pgchat.training.loop import Run, repeatable
from pgchat.training.steps import update

ROUNDS = 3


def time_run(run: Run, steps: int) -> None:
    settings = run.settings

    def load(rounds: int) -> Iterable[list[Batch]]:
        """Every round has the same batches."""
        batches = list(training_batches(run.training.lengths, settings.batch_size, 0, range(steps)))
        return iter(run.training.loader(batches * rounds, run.workers))

    def train(shares: Iterable[list[Batch]]) -> None:
        for share in islice(shares, steps):
            update(run.accelerator, run.parallel_model, run.optimizer, share, settings.max_grad_norm)

    functions = {
        "from memory": partial(train, list(load(1))),
        f"from the loader, {run.workers} workers": partial(train, load(ROUNDS + 1)),
    }
    with repeatable(run.accelerator.device):
        print_ratios(f"{steps} updates, batch {settings.batch_size}", interleaved_medians(functions, ROUNDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder from `pgchat prepare`")
    parser.add_argument("--recipe", default="bundled")
    parser.add_argument(
        "--steps", type=int, default=30, help="a GPU needs more, to outrun the workers' queue"
    )
    args = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        time_run(Run(Recipe.load(args.recipe), PreparedData(args.data), Path(scratch) / "run"), args.steps)


if __name__ == "__main__":
    main()
