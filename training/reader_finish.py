"""The end of a reader's run: tune the embedder, then fit the ranker and the confidence to both."""

import copy
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from ..data_scripts.preparation.builder import TRAIN, VALIDATION
from ..data_scripts.preparation.prepared import PreparedData
from ..data_scripts.preparation.reader_rows import ReaderRows
from ..data_scripts.samples.files import Sample
from ..inference.loading import load_pipeline
from ..modeling_pgchat import PGChatModel
from ..processing_pgchat import PGChatProcessor
from ..recipes.recipe import TrainingSettings
from ..retrieval.hybrid import HybridRetriever
from .calibration import fit_confidence, fit_ranker, restore_confidence
from .checkpoints import save_best
from .embedder_tuning import tuned_embedder

_MIN_ANSWERABLE = 200
_MIN_UNANSWERABLE = 40


def finish_reader(
    folder: Path,
    processor: PGChatProcessor,
    data: PreparedData,
    settings: TrainingSettings,
    device: torch.device,
    init_from: str | None = None,
) -> None:
    """Replace the best model in `folder`. `processor` is the run's first, so doing this twice tunes once."""
    assert processor.hybrid is not None
    embedder = processor.hybrid.embedder
    model, processor = PGChatModel.from_pretrained(folder).to(device), copy.copy(processor)
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(scratch)
        source = ReaderRows(data.documents(cache))
        layers = embedder.transformer.config.num_hidden_layers
        if settings.embedder_epochs and settings.frozen_layers < layers:
            rows = list(data.split(TRAIN, cache))
            processor.hybrid = HybridRetriever(tuned_embedder(embedder, rows, source, settings, device))
        held_out = list(data.split(VALIDATION, cache))
        if not init_from or can_recalibrate(held_out):
            fit_ranker(model, processor, held_out, source)
            fit_confidence(model, processor, held_out, source)
        else:
            restore_confidence(
                model, processor, load_pipeline(init_from, device=str(device)), held_out, source
            )
    save_best(folder, model, processor, settings.saved_dtype)


def can_recalibrate(rows: Sequence[Sample]) -> bool:
    """Few rows would be overfitted, and rows that all have an answer would teach it never to decline."""
    answerable = [bool(row["answer_units"]) for row in rows if row["intent"] == "question"]
    return answerable.count(True) >= _MIN_ANSWERABLE and answerable.count(False) >= _MIN_UNANSWERABLE
