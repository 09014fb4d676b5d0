"""Three tasks with human references, on which `any_model.py` compares decoders."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pgchat.data_scripts.samples.files import Sample, read_samples

FLAN, GPT2 = "google/flan-t5-small", "distilbert/distilgpt2"
OPENING_WORDS = 10
MIN_QUESTIONS = 3
# A prompt and its references.
Example = tuple[str, list[str]]


def build_tasks(squad: Path, dstc9: Path, count: int) -> dict[str, dict[str, Any]]:
    """Each task's model, prompts and references. No two examples of a task share an article or a business."""
    paragraphs = _grouped((row["title"], row["document"], row["history"][-1]) for row in read_samples(squad))
    rewordings = _grouped(_rewording(row) for row in read_samples(dstc9) if row["evidence"])
    tasks = {
        "questions": (FLAN, [list(_questions(texts)) for texts in paragraphs]),
        "paraphrases": (FLAN, [list(_paraphrases(texts)) for texts in rewordings]),
        "continuations": (GPT2, [list(_continuations(texts)) for texts in paragraphs]),
    }
    built = {}
    for name, (model, groups) in tasks.items():
        rng = random.Random(name)
        examples = [rng.choice(group) for group in groups if group]
        rng.shuffle(examples)
        if len(examples) < count:
            raise SystemExit(f"the data gives only {len(examples)} {name}")
        prompts, references = zip(*examples[:count], strict=True)
        built[name] = {"model": model, "prompts": prompts, "references": references}
    return built


def _grouped(rows: Iterable[tuple[str, str, str]]) -> list[dict[str, list[str]]]:
    """For each title, its texts and what people wrote for each."""
    titles: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for title, text, written in rows:
        titles[title][text].append(written)
    return list(titles.values())


def _rewording(row: Sample) -> tuple[str, str, str]:
    """A FAQ's answer, and an agent's wording of it without the offer of more help that follows."""
    start, end = row["evidence"][0]
    return row["title"], row["document"][start:end], re.split(r"(?<=[.!?])\s", row["response"])[0]


def _questions(paragraphs: dict[str, list[str]]) -> Iterable[Example]:
    for paragraph, questions in paragraphs.items():
        if len(questions) >= MIN_QUESTIONS and 30 <= len(paragraph.split()) <= 90:
            yield f"Generate a question about this text: {paragraph}", questions


def _paraphrases(answers: dict[str, list[str]]) -> Iterable[Example]:
    for answer, rewordings in answers.items():
        references = sorted({text for text in rewordings if text != answer and len(text.split()) >= 5})
        if references and 7 <= len(answer.split()) <= 14:
            yield f"Paraphrase: {answer}", references


def _continuations(paragraphs: Iterable[str]) -> Iterable[Example]:
    for paragraph in paragraphs:
        words = paragraph.split()
        yield " ".join(words[:OPENING_WORDS]), [" ".join(words[OPENING_WORDS : OPENING_WORDS + 16])]
