"""A model before and after fine-tuning on CMU_DoG, and one of its size trained on the same turns alone.

All three are scored on chats about films that neither run trains on.
"""

import argparse
import json
import math
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from ablation import HELD_OUT, command
from timing import describe_machine

from pgchat import load_pipeline
from pgchat.configuration_pgchat import IGNORED_LABEL
from pgchat.data_scripts.cmu_dog.corpus import CmuDog
from pgchat.data_scripts.preparation.builder import TEST, TRAIN
from pgchat.data_scripts.preparation.checkpoint_facts import retrieval_settings
from pgchat.data_scripts.samples.files import Sample
from pgchat.evaluation.scoring import score_replies
from pgchat.evaluation.table import render_table
from pgchat.generation.settings import combine
from pgchat.inference.loading import BUNDLED_MODEL
from pgchat.recipes.recipe import ChoiceSettings, FilterSettings, Recipe
from pgchat.training.starting_point import MODEL_SETTINGS

# Random weights need more and larger steps than trained ones. Each run keeps its best validated epoch.
FROM_SCRATCH: dict[str, Any] = {"epochs": 8, "learning_rate": 0.002}


def turns_of(archive: Path, scratch: Path, counts: dict[str, int]) -> dict[str, list[Sample]]:
    """Whole conversations, as an export would hold them, drawn until each split has its count of turns."""
    corpus, turns = CmuDog(archive, HELD_OUT), {}
    shards = corpus.shards(scratch)
    for split, count in counts.items():
        samples = (sample for shard in shards[split] for sample in corpus.samples(shard, Counter()))
        chats = [list(chat) for _, chat in groupby(samples, lambda sample: sample["id"].rpartition("-")[0])]
        random.Random(0).shuffle(chats)
        turns[split] = [sample for chat in chats for sample in chat][:count]
    return turns


def recipes_for(start: Any) -> tuple[Recipe, Recipe]:
    """The fine-tuning recipe, and one that trains a model like `start` from scratch."""
    tuning, processor = Recipe.load("fine_tune"), start.processor
    dull = processor.dull_filter
    return tuning, tuning.replace(
        data=tuning.data.overridden(retrieval_settings(processor)),
        model={name: getattr(start.model.config, name) for name in MODEL_SETTINGS},
        training=tuning.training.replace(**FROM_SCRATCH, fit_filter="always" if dull else "never"),
        generation={
            name: value
            for name, value in combine(start.model.generation_config).items()
            if name != "transformers_version"
        },
        choice=ChoiceSettings(candidates=processor.candidates),
        dull_filter=FilterSettings(rule=dull.rule, weight=dull.weight) if dull else FilterSettings(),
    )


def trained(folder: Path, recipe: Recipe, samples: Path, vectors: str, *flags: object) -> Any:
    folder.mkdir()
    recipe.save(folder / "recipe.yaml")
    shared = ["--recipe", folder / "recipe.yaml", *flags]
    with redirect_stdout(sys.stderr):
        command("prepare", "files", samples, "--vectors", vectors, "--out", folder / "data", *shared)
        command("train", "--data", folder / "data", "--out", folder / "model", *shared)
    return load_pipeline(folder / "model")


@torch.no_grad()
def token_log_probs(chat: Any, rows: list[Sample]) -> list[torch.Tensor]:
    """Each response token's log-probability, or NaN if the model can neither generate nor copy it."""
    result = []
    for start in range(0, len(rows), 32):
        batch = rows[start : start + 32]
        columns = ([row[name] for row in batch] for name in ("history", "document", "response"))
        inputs = chat.processor(*columns).to(chat.device)
        labels, log_probs = inputs["labels"], chat.model(**inputs).token_log_probs
        log_probs = log_probs.masked_fill(labels == chat.model.config.unk_token_id, math.nan)
        result += [row[wanted] for row, wanted in zip(log_probs, labels != IGNORED_LABEL, strict=True)]
    return result


def compare(chats: dict[str, Any], rows: list[Sample]) -> None:
    """Vocabularies differ and UNK is easy to predict, so perplexity counts the tokens that all can write."""
    log_probs = {name: token_log_probs(chat, rows) for name, chat in chats.items()}
    common = [~torch.stack(row).isnan().any(0) for row in zip(*log_probs.values(), strict=True)]
    scores = {}
    for name, chat in chats.items():
        results = [
            row | result | {"response_log_prob": float(own[kept].sum()), "response_length": int(kept.sum())}
            for row, result, own, kept in zip(rows, chat.stream(rows), log_probs[name], common, strict=True)
        ]
        scores[name] = score_replies(results, resamples=1000)
    print(render_table(scores))
    print(f"\nPerplexity is over {torch.cat(common).float().mean():.1%} of the human replies' tokens.")
    for name, own in log_probs.items():
        print(f"{name} can write {1 - torch.cat(own).isnan().float().mean():.1%} of them.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the CMU_DoG archive")
    parser.add_argument("--vectors", required=True, help="the model's: a GloVe text file or a spaCy model")
    parser.add_argument("--model", default=BUNDLED_MODEL, help="one that never saw CMU_DoG")
    parser.add_argument("--train-turns", type=int, default=3000)
    parser.add_argument("--test-turns", type=int, default=2000)
    args = parser.parse_args()

    start = load_pipeline(args.model)
    tuning, from_scratch = recipes_for(start)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        turns = turns_of(args.archive, folder, {TRAIN: args.train_turns, TEST: args.test_turns})
        samples = folder / "turns.jsonl"
        samples.write_text("".join(json.dumps(row) + "\n" for row in turns[TRAIN]))
        chats = {
            "Starting model": start,
            "Fine-tuned": trained(folder / "tuned", tuning, samples, args.vectors, "--init-from", args.model),
            "From scratch": trained(folder / "new", from_scratch, samples, args.vectors),
        }
        print(describe_machine())
        compare(chats, turns[TEST])
    print(f"{time.process_time() / 60:.1f} CPU minutes in all.")


if __name__ == "__main__":
    main()
