"""A run's identity: what `--resume` must find unchanged."""

import copy
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from ..configuration_pgchat import PGChatConfig
from ..data_scripts.preparation.builder import TRAIN, VALIDATION
from ..data_scripts.preparation.prepared import PreparedData
from ..files.writing import refuse_changes
from ..generation.settings import PAPER_SETTINGS
from ..inference.loading import fingerprint
from ..modeling_pgchat import PGChatModel
from ..processing_pgchat import PGChatProcessor
from ..recipes.recipe import ChoiceSettings, Recipe, TrainingSettings

Identity = dict[str, Any]

# A resumed run may change how long it goes on, how its work is split, and how a reply is picked.
_FREE_ON_RESUME = {
    "epochs",
    "max_steps",
    "eval_steps",
    "patience",
    "accumulation_steps",
    "loader_workers",
    "fit_filter",
    "filter_samples",
    "embedder_epochs",
    "embedder_rows",
    "embedder_share",
    "choice",
    "projection",
}


def run_identity(recipe: Recipe, data: PreparedData, base_fingerprint: str | None) -> Identity:
    digest = hashlib.sha256()
    others = sorted([*data.folder.glob("processor/*"), *data.folder.glob("*.parquet")])
    for path in [*data.files(TRAIN), *data.files(VALIDATION), *others]:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return {
        "--data": digest.hexdigest(),
        "--init-from": base_fingerprint,
        "model": recipe.model,
        "generation": recipe.generation,
        **recipe.training.model_dump(),
    }


def check_same_run(
    saved: Identity, now: Identity, model: PGChatModel, processor: PGChatProcessor, out: Path
) -> None:
    """Refuse to resume under another identity. `model` and `processor` are the run's starting point."""
    if saved["--init-from"] != now["--init-from"] and _is_base(saved["--init-from"], model, processor):
        now = now | {"--init-from": saved["--init-from"]}
    refuse_changes(_comparable(saved), _comparable(now), out)


def _is_base(saved_fingerprint: str | None, model: PGChatModel, processor: PGChatProcessor) -> bool:
    """A fingerprint covers `candidates`, which a resumed run may change, so each value is tried."""
    processor = copy.copy(processor)
    for candidates in get_args(ChoiceSettings.model_fields["candidates"].annotation):
        processor.candidates = candidates
        if fingerprint(model, processor) == saved_fingerprint:
            return True
    return False


def _comparable(identity: Identity) -> Identity:
    """An absent setting counts as its default, so a run still resumes after settings have been added."""
    # In fine-tuning, an absent decoding setting means the base model's value, not the default.
    decoding_defaults = {} if identity["--init-from"] else PAPER_SETTINGS
    sections = {
        "model": _changed(identity["model"], vars(PGChatConfig())),
        "generation": _changed(identity["generation"], decoding_defaults),
    }
    return _changed(TrainingSettings().model_dump() | identity | sections, {})


def _changed(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that differ from `defaults` and are not free to change."""
    return {
        name: value
        for name, value in values.items()
        if name not in _FREE_ON_RESUME and (name not in defaults or value != defaults[name])
    }
