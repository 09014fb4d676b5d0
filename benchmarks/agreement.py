"""How often a trained model's reply stays the same under the 8-bit projection, in a batch, and on a GPU."""

import argparse
from itertools import islice
from pathlib import Path
from typing import Any

from pgchat import load_pipeline
from pgchat.data_scripts.samples.files import read_samples

CHANGES: dict[str, dict[str, Any]] = {
    "int8": {"projection": "int8"},
    "batch": {"batch_size": 32},
    "cuda": {"device": "cuda", "batch_size": None},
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

    def replies(device: str = "cpu", **changes: Any) -> list[str]:
        chat = load_pipeline(args.model, device=device, candidate_pool=args.candidate_pool)
        return [row["reply"] for row in chat(rows, **{"projection": "float32", "batch_size": 1} | changes)]

    changed = replies(**CHANGES[args.change])
    same = sum(ours == theirs for ours, theirs in zip(replies(), changed, strict=True))
    print(f"{same} of {len(rows)} replies are unchanged; {len(set(changed))} are distinct")


if __name__ == "__main__":
    main()
