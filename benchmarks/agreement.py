"""How often a trained model's reply stays the same in 8 bits, in a batch, and on a GPU."""

import argparse
from itertools import islice
from pathlib import Path
from typing import Any

from pgchat import load_pipeline
from pgchat.data_scripts.samples.files import read_samples

EXACT = {"device": "cpu", "precision": "float32", "batch_size": 1}
# The pipeline's settings before and after each change.
CHANGES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "int8": (EXACT, {"device": "cpu", "projection": "int8", "batch_size": 1}),
    "batch": ({"device": "cpu", "batch_size": 1}, {"device": "cpu", "batch_size": 32}),
    "cuda": (EXACT, {"device": "cuda"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--candidate-pool", help="as in the decoding settings")
    parser.add_argument("--change", choices=CHANGES, default="int8")
    args = parser.parse_args()
    rows = list(islice(read_samples(args.samples), args.rows))

    def replies(settings: dict[str, Any]) -> list[str]:
        chat = load_pipeline(args.model, candidate_pool=args.candidate_pool, **settings)
        return [row["reply"] for row in chat(rows)]

    before, changed = map(replies, CHANGES[args.change])
    same = sum(ours == theirs for ours, theirs in zip(before, changed, strict=True))
    print(f"{same} of {len(rows)} replies are unchanged; {len(set(changed))} are distinct")


if __name__ == "__main__":
    main()
