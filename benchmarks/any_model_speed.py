"""The time of `cluster_beam_search` against transformers' beam search, for a long prompt and a short one."""

import argparse
from functools import partial
from pathlib import Path

from timing import describe_machine, interleaved_medians, print_ratios
from variety_decoding import NEW_TOKENS, SHARED, load
from variety_tasks import FLAN, GPT2

from pgchat import cluster_beam_search

TEXT = Path(__file__).parents[1] / "examples" / "visiting.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    print(describe_machine())
    for name in (GPT2, FLAN):
        model, tokenizer = load(name)
        for length in (300, 8):
            text = TEXT.read_text(encoding="utf-8") * 2
            prompt = tokenizer(text, truncation=True, max_length=length, return_tensors="pt")
            # Both searches take every step, however soon either would stop.
            stock = partial(model.generate, **prompt, **SHARED, num_beams=20, min_new_tokens=NEW_TOKENS)
            searches = {"beam search": stock, "clusters": partial(stock, custom_generate=cluster_beam_search)}
            print_ratios(
                f"{name}, {prompt.input_ids.shape[1]} tokens", interleaved_medians(searches, args.rounds)
            )


if __name__ == "__main__":
    main()
