"""Recipes: one YAML file with the settings for preparing, training, decoding and filtering."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ..files.validation import validated
from ..generation.schema import DecodingSettings

RECIPES = Path(__file__).parent
RECIPE_NAME = "recipe.yaml"
_EXPONENT = re.compile(r"-?(\d+\.?\d*|\.\d+)e[-+]?\d+", re.IGNORECASE)


def _setting(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


class Settings(BaseModel):
    """A recipe or one of its sections. `model_fields_set` names the values given, default or not."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    def given(self) -> dict[str, Any]:
        """The values that a recipe or a flag set, even those that equal the default."""
        return {name: value for name, value in self if name in self.model_fields_set}

    def replace(self, **values: Any) -> Self:
        """A validated copy, in which `values` count as given."""
        return validated(type(self), self.given() | values)

    def overridden(self, values: Mapping[str, Any]) -> Self:
        """A copy with those of `values` that name a field and are not None, such as parsed flags."""
        return self.replace(**{name: values[name] for name, _ in self if values.get(name) is not None})

    def with_defaults(self, **values: Any) -> Self:
        """A copy that takes from `values` whatever was not given."""
        return self.replace(**values | self.given())


class DataSettings(Settings):
    vocab_size: int = _setting(100_000, "most words to generate from, special tokens included", ge=5)
    min_count: int = _setting(5, "fewest uses of a generated word, and of a word in the idf table", ge=1)
    vocabulary_from: Literal["all", "uncopied"] = _setting(
        "all", "count all training text, or only reply words that neither source holds"
    )
    embedding_table_size: int = _setting(200_000, "most words with a stored vector", ge=5)
    max_history_tokens: int = _setting(200, "tokens kept from the end of the history", ge=1)
    max_fact_tokens: int = _setting(500, "tokens of facts retrieved for a turn", ge=1)
    retrieval: Literal["paper", "latest_turn", "hybrid"] = _setting(
        "paper", "Eq. 1, a form of it that follows the latest turn, or by meaning and words for a reader"
    )
    embedder: str = _setting("sentence-transformers/all-MiniLM-L6-v2", "hybrid retrieval's pretrained model")
    training_words: int = _setting(135, "words of passages that a reader is trained on for each sample", ge=1)
    min_response_tokens: int = _setting(1, "shortest response kept; test rows are always kept", ge=0)
    max_response_tokens: int = _setting(100, "longest response kept; test rows are always kept", ge=1)


class TrainingSettings(Settings):
    """A new setting's default must keep the old behaviour, since older runs resume with that default."""

    batch_size: int = _setting(128, "samples in one update, over all processes", ge=1)
    accumulation_steps: int = _setting(1, "passes that each process splits its share of a batch into", ge=1)
    learning_rate: float = _setting(5e-4, "Adam's peak learning rate", ge=0)
    pretrained_learning_rate: float = _setting(
        5e-5, "the same for a reader's and an embedder's transformer", ge=0
    )
    frozen_layers: int = _setting(0, "lower layers of those transformers that are not trained", ge=0)
    warmup_fraction: float = _setting(0.0, "first share of the run, over which the rate rises from 0", ge=0)
    decay_fraction: float = _setting(0.0, "last share of the run, over which the rate falls to 0", ge=0)
    max_grad_norm: float = _setting(2.0, "gradients are clipped to this norm; 0 for no clipping", ge=0)
    epochs: int = _setting(20, "most passes over the training set", ge=1)
    max_steps: int = _setting(0, "most updates; 0 for no limit", ge=0)
    eval_steps: int = _setting(1000, "updates between validations, each of which saves", ge=1)
    patience: int = _setting(5, "validations without a new best before stopping; 0 never stops early", ge=0)
    mixed_precision: Literal["auto", "no", "bf16", "fp16"] = _setting(
        "auto", "auto follows `accelerate launch`"
    )
    saved_dtype: Literal["float32", "float16"] = _setting("float32", "precision of the saved weights")
    loader_workers: int = _setting(
        -1, "processes that encode batches; -1 is none on a CPU and up to 8 for a GPU", ge=-1
    )
    fit_filter: Literal["auto", "always", "never"] = _setting(
        "auto", "fit the filter at the end; auto does if --init-from has one"
    )
    filter_samples: int = _setting(1000, "most training rows that the filter is fitted on", ge=2)
    free_wording_share: float = _setting(0.0, "share of a reader's samples learned word by word", ge=0, le=1)
    embedder_epochs: int = _setting(0, "passes that tune a reader's embedder at the end", ge=0)
    embedder_rows: Literal["all", "named"] = _setting(
        "all", "tune it on all rows, or those about named files"
    )
    embedder_share: float = _setting(
        1.0, "share of the tuning's change to its weights that is kept", ge=0, le=1
    )
    seed: int = _setting(0, "seeds the initial weights and the order of the batches", ge=0)

    @field_validator("mixed_precision", mode="before")
    @classmethod
    def _read_bare_no(cls, value: Any) -> Any:
        return "no" if value is False else value  # YAML reads a bare `no` as false

    @model_validator(mode="after")
    def _check_schedule(self) -> Self:
        if self.warmup_fraction and self.warmup_fraction + self.decay_fraction > 1:
            raise ValueError("warmup_fraction and decay_fraction must add up to at most 1")
        return self


class ChoiceSettings(Settings):
    """Each field is also an attribute of the processor."""

    candidates: Literal["all", "faithful"] = _setting(
        "all", "choose a reply from all candidates, or from the most faithful"
    )
    quoting: bool = _setting(False, "a model with a reader replies only in whole units of the document")
    word_cost: float = _setting(0.0, "chance of holding the answer that each word of a quote must add", ge=0)
    min_confidence: float = _setting(0.0, "a model with a reader declines under this confidence", ge=0, le=1)


class FilterSettings(Settings):
    rule: Literal["rerank", "threshold"] = _setting("rerank", "how the filter chooses")
    top_n: int = _setting(10, "plain-beam replies per sample that count as dull", ge=1)
    threshold: float = _setting(0.0, "log10 score that a reply must be under; 0 fits one", ge=float("-inf"))
    weight: float = _setting(0.5, "weight of the dullness penalty in reranking", ge=0)


class Recipe(Settings):
    """`model` holds `PGChatConfig` arguments, and `generation` the decoding settings to store.

    `reader_training` overrides `training` for a model with a reader, so one recipe can suit both kinds.
    """

    mix: dict[str, Any] = {}
    data: DataSettings = DataSettings()
    model: dict[str, Any] = {}
    training: TrainingSettings = TrainingSettings()
    reader_training: dict[str, Any] = {}
    generation: dict[str, Any] = {}
    choice: ChoiceSettings = ChoiceSettings()
    dull_filter: FilterSettings = FilterSettings()

    @field_validator("*", mode="before")
    @classmethod
    def _read_section(cls, section: Any) -> Any:
        """YAML reads an empty section as None, and 5e-4 as text."""
        if not isinstance(section, dict):
            return {} if section is None else section
        return {
            name: float(value) if isinstance(value, str) and _EXPONENT.fullmatch(value) else value
            for name, value in section.items()
        }

    @field_validator("generation")
    @classmethod
    def _check_generation(cls, section: dict[str, Any]) -> dict[str, Any]:
        """Names outside the table need transformers, so they are checked when training starts."""
        validated(DecodingSettings, section)
        return section

    @field_validator("reader_training")
    @classmethod
    def _check_reader_training(cls, section: dict[str, Any]) -> dict[str, Any]:
        return validated(TrainingSettings, section).given()

    def for_model(self, has_reader: bool) -> "Recipe":
        """A copy whose `training` is the one in force."""
        overrides = self.reader_training if has_reader else {}
        return self.replace(training=self.training.replace(**overrides), reader_training={})

    @classmethod
    def load(cls, source: str | Path | None) -> "Recipe":
        """`source` is a file, the name of a bundled recipe such as "paper", or None for the defaults."""
        if source is None:
            return cls()
        bundled = RECIPES / f"{source}.yaml"
        path = bundled if not Path(source).is_file() and bundled.is_file() else Path(source)
        try:
            return validated(cls, _sections(path), "the recipe")
        except (ValueError, yaml.YAMLError) as error:
            raise ValueError(f"{path}: {' '.join(str(error).split())}") from error

    def save(self, path: Path) -> None:
        """Write every value, so that the file keeps its meaning if a default changes."""
        path.write_text(yaml.safe_dump(self.model_dump(), sort_keys=False), encoding="utf-8")


def _sections(path: Path) -> Any:
    """A recipe's settings, over those of the bundled recipe that it `extends`."""
    own = yaml.safe_load(path.read_bytes())
    if not isinstance(own, dict) or "extends" not in own:
        return {} if own is None else own
    if not (base := RECIPES / f"{own.pop('extends')}.yaml").is_file():
        raise ValueError(f"`extends` must name a bundled recipe, and there is no {base.stem!r}")
    sections = _sections(base)
    return sections | {
        name: sections.get(name, {}) | section if isinstance(section, dict) else section
        for name, section in own.items()
        if section is not None
    }
