"""The paper's ablation on CMU_DoG: prepare, train, fit the filter, decode held-out films, score and plot.

A stage whose result is already in the output folder is not run again.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from any_model import distinct
from tqdm import tqdm

from pgchat import load_pipeline
from pgchat.cli.main import main as pgchat
from pgchat.data_scripts.preparation.prepared import PreparedData
from pgchat.data_scripts.samples.files import Sample, read_samples
from pgchat.evaluation.bootstrap import bootstrap_intervals, mean_tally
from pgchat.evaluation.overlap import plain_words, unigram_f1
from pgchat.evaluation.scoring import score_replies
from pgchat.evaluation.table import render_table
from pgchat.files.writing import staged

HELD_OUT = ["Dunkirk", "Jaws", "Mean_Girls", "Zootopia"]
CONSTANT_REPLY = "i don't know what you mean ."
FILTERS = {"off": "", "threshold": " + threshold", "rerank": " + rerank"}
SWEEP = {0: "Clusters", 1: "Clusters, diversity 1"}
SEARCHES: dict[str, dict[str, Any]] = {
    "Plain beam": {"num_clusters": 1},
    "Clusters, warm_start": {"warm_start": True},
    **{name: {"diversity": diversity} for diversity, name in SWEEP.items()},
    "Top-k sampling": {"do_sample": True, "top_k": 10},
}
BEAM_SEARCHES = [name for name, settings in SEARCHES.items() if "do_sample" not in settings]
FIRST = 5  # replies of the n-best that are scored as a list


def command(*arguments: object) -> None:
    if status := pgchat(list(map(str, arguments))):
        raise SystemExit(status)


def build_model(args: argparse.Namespace, data: Path, model: Path) -> None:
    recipe = ["--recipe", args.recipe]
    if not data.exists():
        vectors = ["--vectors", args.vectors] if args.vectors else []
        command("prepare", "cmu-dog", args.archive, "--hold-out", *HELD_OUT, *vectors, *recipe, "--out", data)
    options = [*["--epochs", args.epochs] * bool(args.epochs), *["--resume"] * model.exists()]
    command("train", *recipe, "--data", data, "--out", model, *options)
    if load_pipeline(model).processor.dull_filter is None:
        samples = PreparedData(data).files("validation")
        command("fit-filter", *samples, "--model", model, "--max-samples", args.turns)


def decode(chat: Any, rows: list[Sample], settings: dict[str, Any]) -> dict[str, list[Any]]:
    """Each filter's replies, all chosen from one search's n-best, and under "first" how that begins."""
    torch.manual_seed(0)
    replies: dict[str, list[Any]] = defaultdict(list)
    size = chat.default_batch_size(**settings)
    for start in tqdm(range(0, len(rows), size), str(settings), disable=None):
        batch = rows[start : start + size]
        inputs = chat.processor([row["history"] for row in batch], [row["document"] for row in batch])
        n_best = chat.model.generate(**inputs.to(chat.device), **settings)
        for rule in FILTERS:
            replies[rule] += [
                result["reply"] for result in chat.processor.decode_replies(n_best, inputs, rule)
            ]
        for index in range(len(batch)):
            first = n_best.sequences[n_best.sample_indices == index][:FIRST]
            tokenizer = chat.processor.tokenizer_for(inputs, index)
            replies["first"].append(tokenizer.batch_decode(first, skip_special_tokens=True))
    return replies


def all_replies(data: PreparedData, model: Path, rows: list[Sample], folder: Path) -> dict[str, list[str]]:
    responses = [row["response"] for path in data.files("train") for row in read_samples(path)]
    systems = {
        "Constant": [CONSTANT_REPLY] * len(rows),
        "Random": random.Random(0).choices(responses, k=len(rows)),
    }
    chat = load_pipeline(model)
    for name, settings in SEARCHES.items():
        path = folder / f"{name}.json"
        if not path.exists():
            with staged(path) as file:
                file.write_text(json.dumps(decode(chat, rows, settings)))
        replies = json.loads(path.read_bytes())
        systems |= {name + suffix: replies[rule] for rule, suffix in FILTERS.items()}
    return systems | {"Human": [row["response"] for row in rows]}


def print_lists(rows: list[Sample], folder: Path) -> None:
    """Without a filter the reply is the likeliest, so what clusters change is the rest of the list."""
    print(f"\n| First {FIRST} of the n-best | Distinct-2 | Best F1 % | Gain over plain beam |")
    print("|---|---|---|---|")
    best = {}
    for name in BEAM_SEARCHES:
        lists = json.loads((folder / f"{name}.json").read_bytes())["first"]
        variety = np.mean([distinct(list(map(plain_words, replies)), 2) for replies in lists])
        best[name] = 100 * np.array(
            [
                max(unigram_f1(reply, [row["response"]]) for reply in replies)
                for row, replies in zip(rows, lists, strict=True)
            ]
        )
        gains = mean_tally("gain", (best[name] - best["Plain beam"]).tolist())
        low, high = bootstrap_intervals(gains, resamples=1000, seed=0)["gain"]
        print(f"| {name} | {variety:.2f} | {best[name].mean():.1f} | {low:+.1f} to {high:+.1f} |")


def plot(scores: dict[str, dict[str, Any]], path: Path) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for panel, (measure, title) in zip(panels, {"f1": "Unigram F1", "nist4": "NIST-4"}.items(), strict=True):
        for rule, suffix in FILTERS.items():
            points = [
                (scores[name + suffix]["div2"], scores[name + suffix][measure]) for name in SWEEP.values()
            ]
            (line,) = panel.plot(*zip(*points, strict=True), "o-", label=f"filter {rule}")
            for name, marker in (("Plain beam", "s"), ("Clusters, warm_start", "^")):
                found = scores[name + suffix]
                label = name if rule == "rerank" else None
                panel.plot(found["div2"], found[measure], marker, color=line.get_color(), label=label)
            for diversity, point in zip(SWEEP, points, strict=True):
                panel.annotate(str(diversity), point, xytext=(4, 4), textcoords="offset points", fontsize=8)
        sampled = scores["Top-k sampling"]
        panel.plot(sampled["div2"], sampled[measure], "kx", label="top-k sampling")
        panel.set(xlabel="Diversity (Div-2)", ylabel=title)
    panels[0].legend()
    figure.suptitle(
        "Quality against diversity at beam 50 and K = 10; each circle is labelled with its `diversity`"
    )
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the CMU_DoG archive")
    parser.add_argument("--vectors", help="a GloVe text file or a spaCy model")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--recipe", default="cmu_dog")
    parser.add_argument("--epochs", type=int, help="in place of the recipe's")
    parser.add_argument("--turns", type=int, default=1000, help="to fit the filter on, and others to decode")
    args = parser.parse_args()

    build_model(args, args.out / "data", args.out / "model")
    data = PreparedData(args.out / "data")
    test = [row for path in data.files("test") for row in read_samples(path)]
    rows = sorted(random.Random(0).sample(test, args.turns), key=lambda row: row["source_tokens"])
    folder = args.out / f"replies-{args.turns}"
    systems = all_replies(data, args.out / "model", rows, folder)
    scores = {
        name: score_replies(
            [row | {"reply": reply} for row, reply in zip(rows, replies, strict=True)], resamples=1000
        )
        for name, replies in systems.items()
    }
    # Each turn has one human reply, so comparing it with itself would say nothing.
    scores["Human"] = {
        name: value
        for name, value in scores["Human"].items()
        if not name.startswith(("nist", "bleu", "f1", "intervals"))
    }
    (args.out / "scores.json").write_text(json.dumps(scores, indent=1))
    plot(scores, args.out / "ablation.png")
    shown = ["Constant", "Random", *(name + suffix for name in BEAM_SEARCHES for suffix in FILTERS.values())]
    print(render_table({name: scores[name] for name in [*shown, "Top-k sampling", "Human"]}))
    print_lists(rows, folder)


if __name__ == "__main__":
    main()
