"""Recipes: one YAML file with the settings for preparing, training, decoding and filtering."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import yaml

RECIPES = Path(__file__).parent
RECIPE_NAME = "recipe.yaml"


def _setting(default: Any, about: str, choices: tuple[str, ...] | None = None, least: float = 0) -> Any:
    return field(default=default, metadata={"help": about, "choices": choices, "least": least})


class Settings:
    """A recipe section whose every field is also a command-line flag."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, kind, about = getattr(self, setting.name), type(setting.default), setting.metadata
            if type(value) is not kind and not (kind is float and type(value) is int):
                raise ValueError(f"{setting.name} must be of type {kind.__name__}, not {value!r}")
            if about["choices"] and value not in about["choices"]:
                raise ValueError(
                    f"{setting.name} must be one of {', '.join(about['choices'])}, not {value!r}"
                )
            if kind in (int, float) and not value >= about["least"]:
                raise ValueError(f"{setting.name} must be at least {about['least']}, not {value}")

    def overridden(self, values: Mapping[str, Any]) -> Self:
        """With the entries of `values` that name a field and are not None."""
        names = [setting.name for setting in fields(self)]
        return replace(self, **{name: values[name] for name in names if values.get(name) is not None})


@dataclass(frozen=True)
class DataSettings(Settings):
    vocab_size: int = _setting(100_000, "most words to generate from, special tokens included", least=5)
    min_count: int = _setting(5, "fewest uses of a generated word, and of a word in the idf table", least=1)
    vocabulary_from: str = _setting(
        "all", "count all training text, or only reply words that neither source holds", ("all", "uncopied")
    )
    embedding_table_size: int = _setting(200_000, "most words with a stored vector", least=5)
    max_history_tokens: int = _setting(200, "tokens kept from the end of the history", least=1)
    max_fact_tokens: int = _setting(500, "tokens of facts retrieved for a turn", least=1)
    retrieval: str = _setting(
        "paper", "Eq. 1, or a form of it that follows the latest turn", ("paper", "latest_turn")
    )
    min_response_tokens: int = _setting(1, "shortest response kept; test rows are always kept")
    max_response_tokens: int = _setting(100, "longest response kept; test rows are always kept", least=1)


@dataclass(frozen=True)
class TrainingSettings(Settings):
    batch_size: int = _setting(128, "samples in one update, over all processes", least=1)
    accumulation_steps: int = _setting(
        1, "passes that each process splits its share of a batch into", least=1
    )
    learning_rate: float = _setting(5e-4, "Adam's step size")
    decay_fraction: float = _setting(0.0, "last share of the run, over which the step size falls to 0")
    max_grad_norm: float = _setting(2.0, "gradients are clipped to this norm; 0 for no clipping")
    epochs: int = _setting(20, "most passes over the training set", least=1)
    max_steps: int = _setting(0, "most updates; 0 for no limit")
    eval_steps: int = _setting(1000, "updates between validations, each of which saves", least=1)
    patience: int = _setting(5, "validations without a new best before stopping; 0 never stops early")
    mixed_precision: str = _setting(
        "auto", "auto follows `accelerate launch`", ("auto", "no", "bf16", "fp16")
    )
    saved_dtype: str = _setting("float32", "precision of the saved weights", ("float32", "float16"))
    loader_workers: int = _setting(
        -1, "processes that encode batches; -1 is none on a CPU and up to 8 for a GPU", least=-1
    )
    fit_filter: str = _setting(
        "auto", "fit the filter at the end; auto does if --init-from has one", ("auto", "always", "never")
    )
    filter_samples: int = _setting(1000, "most training rows that the filter is fitted on", least=2)
    seed: int = _setting(0, "seeds the first weights and the order of the batches")


@dataclass(frozen=True)
class ChoiceSettings(Settings):
    candidates: str = _setting(
        "all", "choose a reply from all candidates, or from the most faithful", ("all", "faithful")
    )


@dataclass(frozen=True)
class FilterSettings(Settings):
    rule: str = _setting("rerank", "how the filter chooses", ("rerank", "threshold"))
    top_n: int = _setting(10, "plain-beam replies per sample that count as dull", least=1)
    threshold: float = _setting(0.0, "log10 score to be under; 0 fits one", least=float("-inf"))
    weight: float = _setting(0.5, "how much the rerank holds dullness against a reply")


@dataclass(frozen=True)
class Recipe:
    """`model` holds `PGChatConfig` arguments, and `generation` the decoding settings to store."""

    mix: dict[str, Any] = field(default_factory=dict)
    data: DataSettings = field(default_factory=DataSettings)
    model: dict[str, Any] = field(default_factory=dict)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    generation: dict[str, Any] = field(default_factory=dict)
    choice: ChoiceSettings = field(default_factory=ChoiceSettings)
    dull_filter: FilterSettings = field(default_factory=FilterSettings)

    @classmethod
    def load(cls, source: str | Path | None) -> "Recipe":
        """`source` is a file, the name of a bundled recipe such as "paper", or None for the defaults."""
        if source is None:
            return cls()
        bundled = RECIPES / f"{source}.yaml"
        path = bundled if not Path(source).is_file() and bundled.is_file() else Path(source)
        try:
            sections = _known_keys(yaml.safe_load(path.read_bytes()), cls, "the recipe")
            return cls(
                **{name: _section(getattr(cls(), name), name, keys) for name, keys in sections.items()}
            )
        except (ValueError, yaml.YAMLError) as error:
            raise ValueError(f"{path}: {' '.join(str(error).split())}") from error

    def save(self, path: Path) -> None:
        path.write_text(yaml.safe_dump(asdict(self), sort_keys=False), encoding="utf-8")


def _section(default: Any, name: str, values: Any) -> Any:
    values = _mapping(values, f"`{name}`")
    # YAML reads 5e-4 as text and a bare `no` as false.
    for key, value in values.items():
        if isinstance(value, str) and re.fullmatch(r"-?[\d.]+e[-+]?\d+", value, re.IGNORECASE):
            values[key] = float(value)
        elif value is False and isinstance(getattr(default, str(key), None), str):
            values[key] = "no"
    if isinstance(default, dict):
        return values
    return replace(default, **_known_keys(values, type(default), f"`{name}`"))


def _known_keys(values: Any, schema: type, where: str) -> dict[str, Any]:
    values, known = _mapping(values, where), [setting.name for setting in fields(schema)]
    for key in values:
        if key not in known:
            raise ValueError(f"{where} has no setting {key!r}; it takes {', '.join(known)}")
    return values


def _mapping(values: Any, where: str) -> dict[str, Any]:
    if not isinstance(values, dict | None):
        raise ValueError(f"{where} must be a mapping of names to values")
    return values or {}
