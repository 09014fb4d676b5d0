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
import torch
from tqdm import tqdm

from pgchat import load_pipeline
from pgchat.cli.main import main as pgchat
from pgchat.data_scripts.preparation.prepared import PreparedData
from pgchat.data_scripts.samples.files import Sample, read_samples
from pgchat.evaluation.scoring import score_replies
from pgchat.evaluation.table import render_table
from pgchat.files.writing import staged

HELD_OUT = ["Dunkirk", "Jaws", "Mean_Girls", "Zootopia"]
CONSTANT_REPLY = "i don't know what you mean ."
FILTERS = {"off": "", "threshold": " + threshold", "rerank": " + rerank"}
SWEEP = {1: "Plain beam", 2: "K=2", 5: "K=5", 10: "Clusters, per_beam", 25: "K=25"}
SEARCHES: dict[str, dict[str, Any]] = {
    **{name: {"num_clusters": clusters} for clusters, name in SWEEP.items()},
    "Clusters, global": {"candidate_pool": "global"},
    "Top-k sampling": {"do_sample": True, "top_k": 10},
}
IN_TABLE = ["Plain beam", "Clusters, global", "Clusters, per_beam"]


def command(*arguments: object) -> None:
    if status := pgchat(list(map(str, arguments))):
        raise SystemExit(status)


def build_model(args: argparse.Namespace, data: Path, model: Path) -> None:
    recipe = ["--recipe", args.recipe]
    if not data.exists():
        vectors = ["--vectors", args.vectors] if args.vectors else []
        command("prepare", "cmu-dog", args.archive, "--hold-out", *HELD_OUT, *vectors, *recipe, "--out", data)
    command("train", *recipe, "--data", data, "--out", model, *["--resume"] * model.exists())
    if load_pipeline(model).processor.dull_filter is None:
        command("fit-filter", *PreparedData(data).files("validation"), "--model", model)


def decode(chat: Any, rows: list[Sample], settings: dict[str, Any]) -> dict[str, list[str]]:
    """Each filter's replies. They all choose from one search's n-best."""
    torch.manual_seed(0)
    replies: dict[str, list[str]] = defaultdict(list)
    size = chat.default_batch_size(**settings)
    for start in tqdm(range(0, len(rows), size), str(settings), disable=None):
        batch = rows[start : start + size]
        inputs = chat.processor([row["history"] for row in batch], [row["document"] for row in batch])
        n_best = chat.model.generate(**inputs.to(chat.device), **settings)
        for rule in FILTERS:
            replies[rule] += [
                result["reply"] for result in chat.processor.decode_replies(n_best, inputs, rule)
            ]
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
        systems |= {name + FILTERS[rule]: replies for rule, replies in json.loads(path.read_bytes()).items()}
    return systems | {"Human": [row["response"] for row in rows]}


def plot(scores: dict[str, dict[str, Any]], path: Path) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for panel, (measure, title) in zip(panels, {"f1": "Unigram F1", "nist4": "NIST-4"}.items(), strict=True):
        for rule, suffix in FILTERS.items():
            points = [
                (scores[name + suffix]["div2"], scores[name + suffix][measure]) for name in SWEEP.values()
            ]
            panel.plot(*zip(*points, strict=True), "o-", label=f"filter {rule}")
            for clusters, point in zip(SWEEP, points, strict=True):
                panel.annotate(str(clusters), point, xytext=(4, 4), textcoords="offset points", fontsize=8)
        sampled = scores["Top-k sampling"]
        panel.plot(sampled["div2"], sampled[measure], "kx", label="top-k sampling")
        panel.set(xlabel="Diversity (Div-2)", ylabel=title)
    panels[0].legend()
    figure.suptitle("Quality against diversity at beam 50, per_beam pool; each point is labelled with its K")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the CMU_DoG archive")
    parser.add_argument("--vectors", help="a GloVe text file or a spaCy model")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--recipe", default="cmu_dog")
    parser.add_argument("--turns", type=int, default=1000)
    args = parser.parse_args()

    build_model(args, args.out / "data", args.out / "model")
    data = PreparedData(args.out / "data")
    test = [row for path in data.files("test") for row in read_samples(path)]
    rows = sorted(random.Random(0).sample(test, args.turns), key=lambda row: row["source_tokens"])
    systems = all_replies(data, args.out / "model", rows, args.out / f"replies-{args.turns}")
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
    shown = ["Constant", "Random", *(name + suffix for name in IN_TABLE for suffix in FILTERS.values())]
    print(render_table({name: scores[name] for name in [*shown, "Top-k sampling", "Human"]}))


if __name__ == "__main__":
    main()
