"""`cluster_beam_search` beside diverse beam search, plain beam search and sampling: variety and likelihood.

Outputs and their log-probabilities are kept in the output folder, and none is computed twice.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from nltk.util import ngrams
from transformers.modeling_outputs import BaseModelOutput
from variety_decoding import Outputs, load, path_of
from variety_tasks import build_tasks

from pgchat.evaluation.bootstrap import bootstrap_intervals, mean_tally
from pgchat.evaluation.overlap import plain_words, unigram_f1
from pgchat.files.writing import staged
from pgchat.generation.any_model import DEFAULT_DIVERSITY

GROUPS, OURS_5, OURS_20 = "Diverse beam search", "Clusters, 5 beams", "Clusters, 20 beams"
# Each method's settings, by the value of the one that its curve varies.
METHODS: dict[str, dict[float | None, dict[str, Any]]] = {
    "Beam search": {None: {"num_beams": 5}},
    "Sampling": {None: {"do_sample": True, "top_k": 50}},
    GROUPS: {
        penalty: {"num_beams": 5, "num_beam_groups": 5, "diversity_penalty": penalty}
        for penalty in (0.5, 1.0, 2.0, 3.0)
    },
    OURS_5: {value: {"num_beams": 5, "diversity": value} for value in (0.0, 0.7, 1.0, 1.4, 2.0)},
    OURS_20: {value: {"num_beams": 20, "diversity": value} for value in (DEFAULT_DIVERSITY, 1.0)},
}
COLUMNS = {
    "log_prob": ("Log-probability", ".3f"),
    "distinct_2": ("Distinct-2", ".3f"),
    "words_1": ("Distinct words", ".3f"),
    "length": ("Tokens", ".1f"),
    "best": ("Best F1 %", ".1f"),
    "coverage": ("Coverage %", ".1f"),
}
# For each measure, its value for each prompt.
Measures = dict[str, np.ndarray]


def decode_all(folder: Path, old_transformers: Path) -> None:
    script = Path(__file__).with_name("variety_decoding.py")
    for method, curve in METHODS.items():
        path = {"PYTHONPATH": str(old_transformers)} if method == GROUPS else {}
        command = [sys.executable, str(script), str(folder), json.dumps(list(curve.values()))]
        subprocess.run(command, env=os.environ | path, check=True)


@torch.no_grad()
def log_probs_of(name: str, prompt: str, outputs: list[list[int]]) -> list[float]:
    """From one teacher-forced pass, whichever method wrote `outputs`."""
    model, tokenizer = load(name)
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, outputs)), batch_first=True)
    if model.config.is_encoder_decoder:
        encoded = model.get_encoder()(ids).last_hidden_state.expand(len(tokens), -1, -1)
        logits = model(encoder_outputs=BaseModelOutput(encoded), labels=tokens).logits
    else:
        cache = model(ids[:, :-1], logits_to_keep=1).cache
        cache.batch_repeat_interleave(len(tokens))
        logits = model(torch.cat([ids[:, -1:].expand(len(tokens), 1), tokens[:, :-1]], 1), cache=cache).logits
    chosen = logits.gather(2, tokens[..., None])[..., 0] - logits.logsumexp(2)
    return [float(row[: len(output)].sum()) for row, output in zip(chosen, outputs, strict=True)]


def rescore(task: dict[str, Any], runs: list[Outputs], path: Path) -> list[dict[str, float]]:
    """For each prompt, the log-probability of every output of any run, by the output's JSON."""
    known = json.loads(path.read_bytes()) if path.exists() else [{} for _ in task["prompts"]]
    for index, prompt in enumerate(task["prompts"]):
        if new := sorted({json.dumps(output) for run in runs for output in run[index]} - set(known[index])):
            known[index].update(
                zip(new, log_probs_of(task["model"], prompt, [*map(json.loads, new)]), strict=True)
            )
    with staged(path) as file:
        file.write_text(json.dumps(known))
    return known


def distinct(outputs: list[list[Any]], order: int) -> float:
    found = [ngram for output in outputs for ngram in ngrams(output, order)]
    return len(set(found)) / max(1, len(found))


def measure(task: dict[str, Any], run: Outputs, log_probs: list[dict[str, float]]) -> Measures:
    tokenizer, rows = load(task["model"])[1], []
    for outputs, references, known in zip(run, task["references"], log_probs, strict=True):
        texts = tokenizer.batch_decode(outputs, skip_special_tokens=True)
        matches = [100 * max(unigram_f1(text, [reference]) for text in texts) for reference in references]
        rows.append(
            {
                "log_prob": np.mean([known[json.dumps(output)] / len(output) for output in outputs]),
                "distinct_2": distinct(outputs, 2),
                "words_1": distinct(list(map(plain_words, texts)), 1),
                "length": np.mean(list(map(len, outputs))),
                "best": max(matches),
                "coverage": np.mean(matches),
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in COLUMNS}


def report(task: str, results: dict[str, dict[float | None, Measures]]) -> None:
    print(f"\n| {task} | Setting | " + " | ".join(title for title, _ in COLUMNS.values()) + " |")
    print("|---" * (len(COLUMNS) + 2) + "|")
    for method, curve in results.items():
        for value, measures in curve.items():
            cells = [format(measures[name].mean(), spec) for name, (_, spec) in COLUMNS.items()]
            print(f"| {method} | {'' if value is None else f'{value:g}'} | {' | '.join(cells)} |")
    print("\nThe default with 20 beams, less diverse beam search at penalty 1, with 95% intervals:")
    for name, (title, spec) in COLUMNS.items():
        differences = results[OURS_20][DEFAULT_DIVERSITY][name] - results[GROUPS][1.0][name]
        low, high = bootstrap_intervals(mean_tally(name, differences.tolist()), resamples=1000, seed=0)[name]
        print(f"  {title}: {differences.mean():+{spec}} ({low:+{spec}} to {high:+{spec}})")
    print("Distinct-2 at the log-probability of each penalty, theirs and ours with 5 beams (interpolated):")
    costs, varieties = zip(
        *(
            (-ours["log_prob"].mean(), ours["distinct_2"].mean())
            for value, ours in results[OURS_5].items()
            if value
        ),
        strict=True,
    )
    for penalty, theirs in results[GROUPS].items():
        ours = np.interp(-theirs["log_prob"].mean(), costs, varieties, left=np.nan)
        print(f"  {penalty:g}: {theirs['distinct_2'].mean():.3f}, {ours:.3f}")


def plot(results: dict[str, dict[str, dict[float | None, Measures]]], path: Path) -> None:
    figure, rows = plt.subplots(2, len(results), figsize=(12, 7), layout="constrained")
    for panels, (task, methods) in zip(rows.T, results.items(), strict=True):
        for panel, name in zip(panels, ("log_prob", "coverage"), strict=True):
            for (method, curve), marker in zip(methods.items(), "sx^oo", strict=True):
                points = [(found["distinct_2"].mean(), found[name].mean()) for found in curve.values()]
                panel.plot(*zip(*points, strict=True), marker=marker, label=method)
                for value, point in zip(curve, points, strict=True):
                    label = "" if value is None else f"{value:g}"
                    panel.annotate(label, point, xytext=(4, 4), textcoords="offset points", fontsize=8)
            panel.set(xlabel="Distinct-2", ylabel=COLUMNS[name][0])
        panels[0].set_title(task.capitalize())
    rows[0, 0].legend()
    figure.suptitle("Five outputs for each prompt. Points are labelled with their diversity or penalty")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", type=Path, help="SQuAD's training set as samples, each with its `title`")
    parser.add_argument("dstc9", type=Path, help="DSTC9's turns as samples, with `title` and `evidence`")
    parser.add_argument(
        "--old-transformers", type=Path, required=True, help="a folder that holds version 4.55"
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--inputs", type=int, default=100, help="for each task; used only for a new folder")
    args = parser.parse_args()

    if not (path := args.out / "tasks.json").exists():
        args.out.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(build_tasks(args.squad, args.dstc9, args.inputs)))
    decode_all(args.out, args.old_transformers)
    results = {}
    for name, task in json.loads(path.read_bytes()).items():
        runs = {
            method: {
                value: json.loads(path_of(args.out, name, asked).read_bytes())
                for value, asked in curve.items()
            }
            for method, curve in METHODS.items()
        }
        every_run = [run for curve in runs.values() for run in curve.values()]
        log_probs = rescore(task, every_run, args.out / name / "log_probs.json")
        results[name] = {
            method: {value: measure(task, run, log_probs) for value, run in curve.items()}
            for method, curve in runs.items()
        }
        report(name, results[name])
    plot(results, args.out / "variety.png")


if __name__ == "__main__":
    main()
