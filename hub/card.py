"""The model card, from a run's own settings and results and from the model's own replies."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..data_scripts.samples.files import read_samples
from ..evaluation.answers import MEAN
from ..inference.loading import BUNDLED_MODEL
from ..pipeline_pgchat import GroundedChatPipeline
from ..recipes.recipe import RECIPE_NAME, ChoiceSettings, Recipe
from ..text.samples import document_of, document_parts
from ..text.turns import history_turns
from ..training.checkpoints import STATE_NAME, read_progress
from ..training.starting_point import MODEL_SETTINGS
from .base_model import credit_base_model, existing_card

TEMPLATES = Path(__file__).parent / "templates"
EXAMPLE_DOCUMENT = BUNDLED_MODEL.parent / "examples" / "lighthouse.txt"
_QUESTIONS = ("Who built the lighthouse?", "When does the ferry leave?", "What animals live on the reef?")
_MAX_EXAMPLES = 5
# The nearest of the Hub's own tasks, which decides where a model is listed and which widget it gets.
HUB_TASK = "text-generation"
_USAGE_SAMPLE = {
    "history": ["Who built the tower?"],
    "document": "The tower was built in 1874 by Margaret Thorne. A ferry leaves at ten.",
}
_REPO_LINE = re.compile(r'^repo = ".*"', re.M)


@dataclass(frozen=True)
class CardOptions:
    """What only the model's owner knows.

    results: A file of the output of `pgchat evaluate --json`.
    examples: A sample file, whose first rows the widget shows.
    """

    dataset: str | None = None
    license: str | None = None
    results: Path | None = None
    examples: Path | None = None


def model_card(
    chat: GroundedChatPipeline, source: str | Path | None, repo: str, options: CardOptions
) -> ModelCard:
    """The card for `chat`, which was loaded from `source`. If `source` has a card, its text is kept."""
    source = str(source or BUNDLED_MODEL)
    card = existing_card(source)
    data: Any = card.data if card else ModelCardData(language="en", tags=["pgchat", "custom_code"])
    data.model_name, data.library_name, data.pipeline_tag = Path(repo).name, "transformers", HUB_TASK
    data.license = options.license or data.license
    data["widget"] = [_widget_example(result) for result in chat(_examples(options.examples))]
    if results := _results(Path(source), options, has_reader=bool(chat.processor.hybrid)):
        replaced = {result.dataset_split for result in results}
        data.eval_results = [old for old in data.eval_results or [] if old.dataset_split not in replaced]
        data.eval_results += results
    if card:
        card.text = _REPO_LINE.sub(lambda _: f"repo = {json.dumps(repo)}", card.text)
    else:
        card = ModelCard.from_template(
            data,
            str(TEMPLATES / "model.md"),
            model_name=data.model_name,
            results=data.eval_results,
            repo=repo,
            parameters=_count_parameters(chat),
            processor=chat.processor,
            sample=_USAGE_SAMPLE,
            reply=" ".join(chat(_USAGE_SAMPLE)["reply"].split()),
            settings=yaml.safe_dump(_settings(chat, Path(source)), sort_keys=False),
        )
    credit_base_model(card, Path(source))
    return card


def _count_parameters(chat: GroundedChatPipeline) -> int:
    hybrid = chat.processor.hybrid
    return chat.model.num_parameters() + (hybrid.embedder.transformer.num_parameters() if hybrid else 0)


def _examples(file: Path | None) -> list[Mapping[str, Any]]:
    if file is not None:
        return list(islice(read_samples(file), _MAX_EXAMPLES))
    document = EXAMPLE_DOCUMENT.read_text(encoding="utf-8")
    return [{"history": [question], "document": document} for question in _QUESTIONS]


def _widget_example(result: Mapping[str, Any]) -> dict[str, Any]:
    """The widget shows one text, so the document and the turns are joined."""
    turns = history_turns(result["history"])
    text = "\n\n".join(part.strip() for part in [*document_parts(document_of(result)), *turns])
    return {
        "example_title": (turns or ["Opening"])[-1][:60],
        "text": text,
        "output": {"text": result["reply"]},
    }


def _results(run: Path, options: CardOptions, has_reader: bool) -> Sequence[EvalResult]:
    """A reader's validation loss covers more than its words, so it gives no perplexity."""
    scores = {}
    if not has_reader and (run / STATE_NAME).is_file() and (perplexity := read_progress(run).best_perplexity):
        scores["validation"] = {"perplexity": perplexity}
    if options.results:
        scores["test"] = _read_scores(options.results)
    dataset = options.dataset or "custom"
    return [
        EvalResult(HUB_TASK, dataset, dataset, name, round(value, 4), dataset_split=split)
        for split, values in scores.items()
        for name, value in values.items()
    ]


def _read_scores(file: Path) -> dict[str, float]:
    refusal = f"{file} is not the output of `pgchat evaluate --json`"
    try:
        scores = json.loads(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"{refusal}: {error}") from error
    if not isinstance(scores, dict) or not scores.keys() & {"bleu4", "answers"}:
        raise ValueError(refusal)
    if isinstance(answers := scores.get("answers"), dict):
        scores = answers.get(MEAN, {}) | scores
    return {
        name: value for name, value in scores.items() if isinstance(value, float) and math.isfinite(value)
    }


def _settings(chat: GroundedChatPipeline, run: Path) -> dict[str, Any]:
    """The recipe, if training left one, updated with the model's current settings."""
    settings = Recipe.load(run / RECIPE_NAME).model_dump() if (run / RECIPE_NAME).is_file() else {}
    settings.pop("mix", None)  # The run may have trained on data that did not come from this mix.
    settings.pop("reader_training", None)  # A run has merged it into `training`.
    choices = ChoiceSettings.model_fields if chat.processor.hybrid else ["candidates"]
    bookkeeping = ("_token_id", "transformers_version", "return_dict_in_generate")
    decoding = {name: value for name, value in chat.settings().items() if not name.endswith(bookkeeping)}
    dull_filter = chat.processor.dull_filter
    return settings | {
        "model": {name: getattr(chat.model.config, name) for name in MODEL_SETTINGS},
        "generation": decoding,
        "choice": {name: getattr(chat.processor, name) for name in choices},
        "dull_filter": dull_filter and dull_filter.settings(),
    }
