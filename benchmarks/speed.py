"""Decoding and training at the paper's size, with random weights and all 20 steps."""

import argparse
import resource
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from timing import describe_machine, interleaved_medians, print_ratios
from transformers import GenerationMixin

from pgchat import PGChatConfig, PGChatModel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import reference

HISTORY, FACTS, STEPS, BEAMS, CLUSTERS, BATCH = 100, 500, 20, 50, 10, 128


def random_ids(model: PGChatModel, rows: int, *lengths: int) -> list[torch.Tensor]:
    return [
        torch.randint(4, model.config.vocab_size, (rows, length), device=model.device) for length in lengths
    ]


def time_decoding(model: PGChatModel, rounds: int, batch: int) -> None:
    history, facts = random_ids(model, batch, HISTORY, FACTS)
    generate = partial(
        model.generate, input_ids=history, fact_ids=facts, min_new_tokens=STEPS, max_new_tokens=STEPS
    )
    states = torch.randn(batch * BEAMS, model.config.hidden_size, device=model.device)
    logits = states.new_empty(len(states), model.config.vocab_size)

    def literal(pool: str) -> None:
        sample = reference.Sample(model, history[0].tolist(), facts[0].tolist())
        reference.cluster_beam_search(sample, BEAMS, CLUSTERS, pool, STEPS, STEPS)

    def projections() -> None:
        for _ in range(STEPS - 1):  # the first step has one hypothesis
            torch.mm(states, model.generator.weight.T, out=logits)

    contestants: dict[str, Callable[[], object]] = {
        "generate, global pool": partial(generate, candidate_pool="global"),
        "generate, per_beam pool": partial(generate, candidate_pool="per_beam"),
        "generate, one cluster": partial(generate, num_clusters=1),
        "floor: the float32 projections, by torch.mm": projections,
        "transformers' beam search on this model": partial(
            generate, num_clusters=1, custom_generate=GenerationMixin._beam_search
        ),
    }
    with torch.no_grad():
        seconds = interleaved_medians(contestants, rounds)
        if model.device.type == "cpu" and batch == 1:
            slow = {
                f"literal transcription, {pool} pool": partial(literal, pool)
                for pool in ("global", "per_beam")
            }
            seconds |= interleaved_medians(slow, 1)
    print_ratios(f"A batch of {batch}, {model.config.vocab_size:,} words", seconds)


def time_training(model: PGChatModel, rounds: int) -> None:
    history, facts, replies = random_ids(model, BATCH, HISTORY, FACTS, STEPS)
    optimizer = torch.optim.Adam(model.parameters(), 5e-4, fused=True)

    def step(bfloat16: bool) -> None:
        with torch.autocast(model.device.type, torch.bfloat16, enabled=bfloat16):
            loss = model(input_ids=history, fact_ids=facts, labels=replies).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 2.0)
        optimizer.step()
        optimizer.zero_grad()

    contestants = {"float32": partial(step, False), "bfloat16 autocast": partial(step, True)}
    for _ in range(3):  # before bfloat16 adds its own buffers to the peak
        contestants["float32"]()
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print_ratios(f"One training step, batch {BATCH}", interleaved_medians(contestants, rounds))
    print(f"  peak memory of the process in float32: {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["decode", "train"])
    parser.add_argument("--vocab", type=int, default=100_000)
    parser.add_argument("--batch", type=int, default=1, help="samples to decode at once")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    print(describe_machine())
    torch.manual_seed(0)
    model = PGChatModel(PGChatConfig(vocab_size=args.vocab)).to(args.device)
    if args.job == "decode":
        time_decoding(model.eval(), args.rounds, args.batch)
    else:
        time_training(model, args.rounds)


if __name__ == "__main__":
    main()
