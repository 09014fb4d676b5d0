"""A model before and after fine-tuning on questions about some folders, on other questions about them.

Training holds a fifth of its questions out, as it does for any user.
"""

import argparse
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from commands import measure_command
from questions import read_questions, replies_to
from timing import describe_machine

from pgchat import load_pipeline
from pgchat.data_scripts.samples.files import Sample
from pgchat.evaluation.answers import Figures, figures, judge
from pgchat.evaluation.confidence import at_threshold
from pgchat.evaluation.report import figures_table
from pgchat.inference.loading import BUNDLED_MODEL


def fine_tuned(rows: Sequence[Sample], args: argparse.Namespace) -> Path:
    """Trains through the commands that a user runs."""
    fields = ["history", "document", "response", *["answers", "file"] * (not args.answers_only)]
    with (args.out / "train.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(
            json.dumps({name: row[name] for name in fields if name in row}) + "\n" for row in rows
        )
    shared, data, model = (
        ["--recipe", args.recipe, "--init-from", args.model],
        args.out / "data",
        args.out / "model",
    )
    measure_command("prepare", "prepare", "files", args.out / "train.jsonl", "--out", data, *shared)
    measure_command("train", "train", "--data", data, "--out", model, *shared)
    return model


def scores(name: str, model: Path, rows: Sequence[Sample]) -> dict[str, Figures]:
    """Over all the rows together, as each folder has few."""
    chat = load_pipeline(model)
    verdicts = judge(replies_to(rows, partial(chat.stream, min_confidence=0)))
    return {
        f"{name}, never declining": figures(verdicts),
        f"{name}, at its threshold": figures(at_threshold(verdicts, chat.processor.min_confidence)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "train", type=Path, help="as for answers.py; only those about the test's folders count"
    )
    parser.add_argument("test", type=Path, help="questions about folders that the model was not trained on")
    parser.add_argument("--out", type=Path, required=True, help="a new folder; it keeps the tuned model")
    parser.add_argument("--model", default=BUNDLED_MODEL)
    parser.add_argument("--recipe", default="fine_tune")
    parser.add_argument(
        "--answers-only", action="store_true", help="train without key phrases and file names"
    )
    args = parser.parse_args()

    test = read_questions(args.test)
    training = read_questions(args.train, {row["source"] for row in test})
    args.out.mkdir(parents=True)
    print(f"{describe_machine()}\n{len(training)} questions to train on, {len(test)} to score.\n")
    tuned = fine_tuned(training, args)
    print(figures_table("Model", scores("Before", args.model, test) | scores("After", tuned, test)))


if __name__ == "__main__":
    main()
