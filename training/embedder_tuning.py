"""Fine-tuning the embedder, so that a question is nearest to the passage and the unit that answer it."""

import copy
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from ..data_scripts.preparation.reader_rows import ReaderRows
from ..data_scripts.samples.files import Sample
from ..layers.int8_storage import from_int8, to_int8
from ..layers.precision import native_autocast
from ..recipes.recipe import TrainingSettings
from ..retrieval.embedder import Embedder
from ..text.query import Query
from .reader_start import freeze_lower_layers

_QUERIES = 24
_PASSAGES = 52
_SIMILARITY_SCALE = 20.0
_WARMUP_FRACTION = 0.1


def tuned_embedder(
    embedder: Embedder,
    rows: Sequence[Sample],
    source: ReaderRows,
    settings: TrainingSettings,
    device: torch.device,
) -> Embedder:
    """A trained copy, rounded as it will be stored."""
    rng = random.Random(settings.seed)
    rows = [row for row in rows if row["answer_units"]]
    if settings.embedder_rows == "named":
        rows = [row for row in rows if source.document(row["document_id"]).names]
    batches = [batch for _ in range(settings.embedder_epochs) for batch in _epoch(rows, rng)]
    student = Embedder(copy.deepcopy(embedder.transformer), embedder.pieces).to(device)
    freeze_lower_layers(student.transformer, settings.frozen_layers)
    if not any(weight.requires_grad for weight in student.parameters()):
        batches = []
    optimizer = torch.optim.Adam(student.parameters(), settings.pretrained_learning_rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, int(_WARMUP_FRACTION * len(batches)), len(batches))
    in_bfloat16 = settings.mixed_precision == "bf16"
    for batch in tqdm(batches, "Tuning the embedder", unit="step", disable=None):
        with torch.autocast(device.type, torch.bfloat16, in_bfloat16), native_autocast(device):
            loss = contrastive_loss(student, batch, source, rng)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(student.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    # Part of the way back, it keeps most of what it learned and regains what it forgot of other topics.
    start, tuned = embedder.transformer.state_dict(), student.cpu().transformer.state_dict()
    blend = {name: start[name].cpu().lerp(tuned[name], settings.embedder_share) for name in tuned}
    student.transformer.load_state_dict(from_int8(to_int8(blend)))
    return student


def contrastive_loss(
    embedder: Embedder, batch: Sequence[Sample], source: ReaderRows, rng: random.Random
) -> Tensor:
    """Each query against the batch's passages from its own document, and against those passages' units."""
    golds = [
        [(row["document_id"], passage) for passage in source.passages(row, "answer_units")] for row in batch
    ]
    offered = [[(row["document_id"], passage) for passage in source.passages(row)] for row in batch]
    keys = list(
        dict.fromkeys(
            next(key for key in [*own, *gold] if key in gold)
            for own, gold in zip(offered, golds, strict=True)
        )
    )
    wrong = list(dict.fromkeys(key for own in offered for key in own if key not in keys))
    keys += rng.sample(wrong, min(len(wrong), _PASSAGES - len(keys)))
    windows = [source.index(document).outline.passage_window(passage) for document, passage in keys]
    passage_vectors, unit_vectors = embedder.passages(windows)
    units = [
        (document, unit) for (document, _), window in zip(keys, windows, strict=True) for unit in window.units
    ]
    gold_units = [[(row["document_id"], unit) for unit in source.target(row).answer_units] for row in batch]
    queries = embedder.queries([Query.of(row["history"]).text for row in batch])
    return _loss(queries, passage_vectors, keys, golds) + _loss(
        queries, torch.cat(unit_vectors), units, gold_units
    )


def _loss(
    queries: Tensor, vectors: Tensor, keys: Sequence[tuple[int, int]], golds: Sequence[list[tuple[int, int]]]
) -> Tensor:
    is_gold = torch.tensor([[key in gold for key in keys] for gold in golds], device=queries.device)
    is_own = torch.tensor([[key[0] == gold[0][0] for key in keys] for gold in golds], device=queries.device)
    logits = (_SIMILARITY_SCALE * queries @ vectors.T).masked_fill(~is_own, -1e4)
    losses = logits.logsumexp(1) - logits.masked_fill(~is_gold, -1e4).logsumexp(1)
    return (losses * is_gold.any(1)).mean()


def _epoch(rows: Sequence[Sample], rng: random.Random) -> Iterator[list[Sample]]:
    """One form of each question. A batch's answers lie close together, so they are hard negatives."""
    forms: dict[object, list[Sample]] = defaultdict(list)
    for index, row in enumerate(rows):
        forms[(row["document_id"], row["id"] or index)].append(row)
    ordered = sorted(
        map(rng.choice, forms.values()), key=lambda row: (row["document_id"], row["answer_units"][0])
    )
    shift = rng.randrange(_QUERIES)
    ordered = ordered[shift:] + ordered[:shift]
    batches = [ordered[start : start + _QUERIES] for start in range(0, len(ordered), _QUERIES)]
    return iter(rng.sample(batches, len(batches)))
