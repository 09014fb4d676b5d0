"""Makes `format_1/`: files as pgchat 0.1.0 (commit 7d280c0) stored them, and that version's results.

It must run on that version's code. With the commit checked out in a folder named `pgchat`:

    PYTHONPATH=PARENT_OF_THAT_FOLDER python tests/released/make_format_1.py NEW_FOLDER

The committed output stands for users' files, so it is never made again to get a test to pass.
"""

import contextlib
import io
import json
import os
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from unittest import mock

import torch
import transformers
from accelerate.state import AcceleratorState

import pgchat
from pgchat.cli.main import main
from pgchat.training import loop

THINGS = "kettle ladder piano lantern compass barrow telescope anvil canoe easel drum loom".split()
ROOMS = "attic cellar barn kitchen garage hall shed porch".split()
SYLLABLES = [consonant + vowel for consonant in "bdfklmnrstv" for vowel in "aeiou"]
DIMENSIONS = 12

SIZES = {"embedding_size": DIMENSIONS, "hidden_size": 10, "attention_size": 10}
TRAINING = {"batch_size": 32, "learning_rate": 0.03, "epochs": 14, "decay_fraction": 0.4, "patience": 0}
LIMITS = {"max_history_tokens": 24, "max_fact_tokens": 30, "min_count": 8}
RECIPES = {
    "paper": {
        "data": LIMITS,
        "model": SIZES,
        "training": TRAINING | {"fit_filter": "always", "filter_samples": 30},
        "generation": {"num_beams": 6, "num_clusters": 2, "min_new_tokens": 2, "max_new_tokens": 12},
        "dull_filter": {"rule": "threshold", "threshold": 0},
    },
    "matching": {
        "data": LIMITS | {"retrieval": "latest_turn", "vocabulary_from": "uncopied"},
        "model": SIZES | {"match_features": True, "span_continuation": True},
        "training": TRAINING | {"epochs": 4, "saved_dtype": "float16"},
        "generation": {
            "num_beams": 6,
            "num_clusters": 2,
            "candidate_pool": "global",
            "beam_margin": 4.0,
            "no_repeat_ngram_size": 5,
            "length_penalty": 0.5,
            "early_stopping": False,
            "min_new_tokens": 2,
            "max_new_tokens": 12,
        },
        "choice": {"candidates": "faithful"},
    },
}
# Each run stops at step 5 of 12. The rate starts to fall at step 6, so a resumed run tests the schedule too.
SHORT_RUN = "--max-steps 12 --eval-steps 4 --decay-fraction 0.5 --saved-dtype float32 --fit-filter never"
STOPPED_AT = 5
RUNS = {
    "unfinished": f"--recipe matching.yaml --data prepared {SHORT_RUN}",
    "unfinished_fine_tuning": f"--recipe paper.yaml --data prepared --init-from paper {SHORT_RUN} "
    "--learning-rate 0.004",
}


def conversation(rng, sentences):
    """A question about one of the document's sentences, sometimes after an earlier question."""
    facts = []
    for thing in rng.sample(THINGS, sentences):
        name = "".join(rng.choices(SYLLABLES, k=3)).title()
        choices = [
            (f"Where is the {thing}?", f"The {thing} is in the {rng.choice(ROOMS)}."),
            (f"Who made the {thing}?", f"The {thing} was made by {name}."),
            (f"How old is the {thing}?", f"The {thing} is {rng.randint(2, 99)} years old."),
        ]
        facts.append(rng.choice(choices))
    (question, answer), earlier = rng.sample(facts, 2)
    kind = rng.random()
    if kind < 0.12:
        question, answer = f"Hello, I am {name}.", f"Welcome {name}, ask me anything."
    history = [*earlier, question] if kind > 0.65 else [question]
    return {"history": history, "document": " ".join(fact for _, fact in facts), "response": answer}


def command(line, status=0):
    AcceleratorState._reset_state(reset_partial_state=True)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(line.split()) == status, line
    return output.getvalue()


def remove_code_and_logs(folder):
    """`load_pipeline` runs none of a checkpoint's code, and the logs' names hold the host's name."""
    for path in list(Path(folder).rglob("*.py")):
        path.unlink()
    shutil.rmtree(Path(folder, "logs"), ignore_errors=True)


def stop_after(steps):
    update, calls = loop.update, iter(range(1, sys.maxsize))

    def stopping(*arguments):
        if next(calls) == steps:
            os.kill(os.getpid(), signal.SIGTERM)
        return update(*arguments)

    return mock.patch.object(loop, "update", stopping)


def results(model, samples, **settings):
    rows = pgchat.load_pipeline(model, device="cpu")(samples, score_response=True, **settings)
    fields = ("reply", "grounded", "facts", "spans", "response_log_prob", "response_length")
    return [{field: row[field] for field in fields} for row in rows]


def make(scratch):
    rng = random.Random(0)
    rows = [conversation(rng, rng.randint(2, 5)) for _ in range(320)]
    (scratch / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    words = [*THINGS, *ROOMS, *"the is in was made by years old where who how violin".split()]
    vectors = (" ".join([word, *(f"{rng.gauss(0, 0.6):.3f}" for _ in range(DIMENSIONS))]) for word in words)
    (scratch / "vectors.txt").write_text("\n".join(vectors) + "\n")

    # Five sentences or more are over the fact budget, so that retrieval has to choose.
    samples = [conversation(rng, sentences) for sentences in (2, 2, 3, 3, 3, 4, 4, 5, 6, 8, 10, 12)]
    samples += [
        {"history": ["Hello, I am Odile."], "document": "", "response": "Welcome Odile, ask me anything."},
        {
            "history": ["Who made the violin?"],
            "document": ["The drum is in the barn.", "The violin was made by Ysolde."],
            "response": "The violin was made by Ysolde.",
        },
    ]
    # A wrong response has a log-probability far from 0, where a change to the model shows most.
    samples += [row | {"response": row["document"].split(". ")[-1]} for row in samples[2:6]]
    expected = {"samples": samples, "checkpoints": {}, "runs": {}}

    for name, data in (("paper", scratch / "prepared"), ("matching", "prepared")):
        Path(f"{name}.yaml").write_text(json.dumps(RECIPES[name]) + "\n")
        inputs = f"{scratch}/rows.jsonl --vectors {scratch}/vectors.txt --num-proc 1"
        command(f"prepare files {inputs} --recipe {name}.yaml --out {data}")
        remove_code_and_logs(data)
        command(f"train --recipe {name}.yaml --data {data} --out {name}")
        remove_code_and_logs(name)
        Path(name, "state.safetensors").unlink()
        expected["checkpoints"][name] = results(name, samples)
    expected["paper_without_filter"] = results("paper", samples, dull_filter="off")

    for name, flags in RUNS.items():
        with stop_after(STOPPED_AT):
            command(f"train {flags} --out {name}", status=130)
        remove_code_and_logs(name)
        resumed = shutil.copytree(name, scratch / name)
        summary = json.loads(command(f"train {flags} --out {resumed} --resume"))
        assert summary["best_step"] > STOPPED_AT
        log_probs = [row["response_log_prob"] for row in results(resumed, samples)]
        expected["runs"][name] = {"flags": flags, "summary": summary, "response_log_probs": log_probs}
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    if not Path(pgchat.__file__).with_name("loading_pgchat.py").is_file():
        sys.exit(f"{pgchat.__file__} is not pgchat 0.1.0")
    print(f"Using {pgchat.__file__}", file=sys.stderr)
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    Path(sys.argv[1]).mkdir()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(sys.argv[1]):
        make(Path(scratch))
