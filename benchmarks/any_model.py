"""`cluster_beam_search` beside transformers' beam search and sampling: time, diversity and likelihood."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise, product
from statistics import mean
from typing import Any

import torch
from timing import describe_machine
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from pgchat import cluster_beam_search

RETURNED, NEW_TOKENS = 5, 20
STOCK = "Beam search"
METHODS: dict[str, dict[str, Any]] = {
    STOCK: {"num_beams": 20},
    "Cluster beam search": {"num_beams": 20, "num_clusters": 5, "custom_generate": cluster_beam_search},
    "Sampling, top 50": {"do_sample": True, "top_k": 50},
}
OPENINGS = [
    "The old lighthouse keeper said that",
    "My favourite film of the year was",
    "After the storm, the people of the town",
    "Researchers at the university have found",
    "The problem with this plan is",
    "When I was a child, my mother",
    "The company announced on Friday that",
    "If you want to learn a language, you",
    "He looked at the letter and",
    "In the second half of the match,",
]
TASKS = [
    "translate English to German: The keeper climbed the stairs every evening to light the lamp.",
    "translate English to German: Could you tell me how to get to the station?",
    "translate English to French: Nobody expected the storm to last for three days.",
    "translate English to French: We are sorry that your parcel arrived late.",
    "translate English to Romanian: The museum is closed on Mondays during the winter.",
    "summarize: The lighthouse was built in 1871 after two ships sank on the reef. Its last keeper left in "
    "1964, when the lamp became automatic. Today it is a museum.",
    "summarize: The council voted on Tuesday to close the old bridge. Engineers had found cracks in two of "
    "its arches. Drivers face a detour of twelve miles until a new one opens.",
    "summarize: A bakery in the village has won a national prize for its rye bread. The owner learned the "
    "recipe from her grandmother, and now plans to open a second shop.",
    "summarize: Heavy rain flooded dozens of homes overnight. Firefighters rescued nine people by boat, and "
    "schools will stay shut until the river falls.",
    "summarize: The film follows a police chief who hunts a shark near a beach town. It was hard to make, "
    "but became the most successful film of its decade.",
]
MODELS = {
    "distilbert/distilgpt2": (AutoModelForCausalLM, OPENINGS),
    "google-t5/t5-small": (AutoModelForSeq2SeqLM, TASKS),
}


def distinct_2(replies: list[list[int]]) -> float:
    bigrams = [bigram for reply in replies for bigram in pairwise(reply)]
    return len(set(bigrams)) / len(bigrams)


@torch.no_grad()
def quality(model: Any, prompt: torch.Tensor, sequences: torch.Tensor) -> tuple[float, float]:
    """Distinct-2 of the new tokens, and each sequence's mean log-probability per token, averaged."""
    if model.config.is_encoder_decoder:
        tokens = sequences[:, 1:]
        logits = model(prompt.expand(len(tokens), -1), decoder_input_ids=sequences[:, :-1]).logits
    else:
        tokens = sequences[:, prompt.shape[1] :]
        logits = model(sequences[:, :-1], logits_to_keep=tokens.shape[1]).logits
    ends = tokens == model.generation_config.eos_token_id
    written = ends.cumsum(1) <= ends.long()
    log_probs = logits.log_softmax(-1).gather(2, tokens[..., None])[..., 0]
    replies = [row[wanted].tolist() for row, wanted in zip(tokens, written, strict=True)]
    return distinct_2(replies), float(((log_probs * written).sum(1) / written.sum(1)).mean())


def compare(name: str, clock: Callable[[], float], settings: dict[str, Any]) -> None:
    auto, prompts = MODELS[name]
    model, tokenizer = auto.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    shared = {"num_return_sequences": RETURNED, "max_new_tokens": NEW_TOKENS, **settings}
    model.generation_config.update(pad_token_id=tokenizer.eos_token_id)
    inputs = [tokenizer(prompt, return_tensors="pt") for prompt in prompts]
    for method in METHODS.values():
        model.generate(**inputs[0], **shared | {"max_new_tokens": 2}, **method)  # warms up
    results = defaultdict(list)
    # The methods take turns on each prompt, so that noise affects their times equally.
    for prompt, method in product(inputs, METHODS):
        torch.manual_seed(0)
        start = clock()
        sequences = model.generate(**prompt, **shared, **METHODS[method])
        results[method].append((clock() - start, *quality(model, prompt["input_ids"], sequences)))
    means = {method: [mean(column) for column in zip(*rows, strict=True)] for method, rows in results.items()}
    stock_seconds, stock_distinct, _ = means[STOCK]
    for method, (seconds, distinct, log_prob) in means.items():
        print(
            f"| {name} | {method} | {distinct:.3f} | {distinct / stock_distinct:.2f}× | {log_prob:.2f} "
            f"| {seconds:.2f} s | {seconds / stock_seconds:.2f}× |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; use one thread")
    parser.add_argument("--no-repeat-ngram-size", type=int, default=0, help="for every method")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    print(describe_machine())
    print("| Model | Method | Distinct-2 | Ratio | Log-probability per token | Time per prompt | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for name in MODELS:
        compare(name, clock, {"no_repeat_ngram_size": args.no_repeat_ngram_size})


if __name__ == "__main__":
    main()
