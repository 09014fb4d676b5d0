"""Fitting the dull-reply filter. As in the paper, "dull" is whatever plain beam search likes to say."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm
from transformers.utils import PROCESSOR_NAME

from ..data_scripts.preparation.counting import may_be_stored
from ..files.writing import replace_files
from ..generation.dull_filter import DullFilter, import_kenlm
from ..inference.loading import BUNDLED_MODEL, load_pipeline
from ..pipeline_pgchat import GroundedChatPipeline
from ..processing_pgchat import DULL_MODEL_NAME, PGChatProcessor
from ..recipes.recipe import FilterSettings
from .kneser_ney import write_arpa

Replies = list[list[str]]

# A fitted threshold rejects this share of plain beam's first choices on samples that the model has not seen.
_REJECTED_SHARE = 0.9
_FOLDS = 5
# Real words are lower-cased, so this placeholder cannot collide with one.
_WITHHELD = "<WITHHELD>"


def add_filter(
    folder: Path,
    samples: Sequence[Mapping[str, Any]],
    settings: FilterSettings,
    replace: bool,
    device: str | None,
) -> dict[str, Any]:
    if folder.resolve() == BUNDLED_MODEL.resolve():
        raise ValueError("the bundled model is never changed; copy its folder and fit the copy")
    import_kenlm()  # Fail before the decoding, which is slow.
    chat = load_pipeline(folder, device=device)
    if chat.processor.dull_filter and not replace:
        raise FileExistsError(f"{folder} already has a filter; --replace replaces it")
    chat.processor.dull_filter = fit_filter(plain_beam_replies(chat, samples, settings.top_n), settings)
    with replace_files(folder, last=PROCESSOR_NAME) as scratch:
        chat.processor.save_pretrained(scratch)
    return {**chat.processor.dull_filter.settings(), "samples": len(samples)}


def plain_beam_replies(
    chat: GroundedChatPipeline, samples: Sequence[Mapping[str, Any]], top_n: int
) -> list[Replies]:
    """Each sample's `top_n` replies, best first, without the words that a checkpoint must not hold."""
    beams = max(top_n, chat.model.generation_config.num_beams or 1, 2)
    settings = {"num_beams": beams, "num_clusters": 1, "num_return_sequences": beams, "do_sample": False}
    # The filter judges only free wording; a quote is never dull.
    n_best = chat.stream(samples, dull_filter="off", with_candidates=True, quoting=False, **settings)
    return [
        [
            _without_rare_words(candidate["words"], chat.processor)
            for candidate in result["candidates"][:top_n]
        ]
        for result in tqdm(n_best, "Decoding", len(samples), unit="row", disable=None)
    ]


def _without_rare_words(words: Sequence[str], processor: PGChatProcessor) -> list[str]:
    """Mask words that the checkpoint lacks, so that the filter cannot leak them from the samples.

    Dropping such a word instead would count its neighbours as a bigram.
    """
    known = processor.tokenizer.ids, processor.idf.sentences_with_word
    return [
        word if any(word in table for table in known) and may_be_stored(word) else _WITHHELD for word in words
    ]


def fit_filter(replies: Sequence[Replies], settings: FilterSettings) -> DullFilter:
    if len(replies) < 2:
        raise ValueError(f"fitting the filter takes at least 2 samples, not {len(replies)}")
    return _estimate(replies, settings, settings.threshold or _fit_threshold(replies, settings))


def _fit_threshold(replies: Sequence[Replies], settings: FilterSettings) -> float:
    """Cross-validated, since a trigram model finds its own text far duller than new text like it."""
    folds, scores = min(_FOLDS, len(replies)), []
    for fold in range(folds):
        rest = [sample for number, sample in enumerate(replies) if number % folds != fold]
        model = _estimate(rest, settings, 0.0)
        scores += [model.score(sample[0]) for sample in replies[fold::folds]]
    return round(float(np.quantile(scores, 1 - _REJECTED_SHARE)), 4)


def _estimate(replies: Sequence[Replies], settings: FilterSettings, threshold: float) -> DullFilter:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, DULL_MODEL_NAME)
        write_arpa((reply for sample in replies for reply in sample), path)
        return DullFilter(path, settings.rule, threshold, settings.weight)
