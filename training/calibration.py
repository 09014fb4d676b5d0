"""The few weights that are fitted on held-out rows: the ranker, and the calibration of confidence.

On its training rows the reader is too sure and the embedder too good, so those rows cannot say how far to
trust either.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from tqdm import tqdm

from ..data_scripts.preparation.reader_rows import ReaderRows
from ..data_scripts.samples.files import Sample
from ..layers.ranker import ranker_terms
from ..layers.reader_loss import answer_loss
from ..layers.sources import IMPOSSIBLE
from ..modeling_pgchat import PGChatModel
from ..pipeline_pgchat import GroundedChatPipeline
from ..processing_pgchat import PGChatInputs, PGChatProcessor
from ..replies.confidence import Beliefs
from ..replies.encoding import padded
from ..replies.n_best import hypotheses
from ..replies.quoted import ranked_quotes

# The pull towards the weights so far, against a loss that is summed over rows. Few rows change little.
_RANKER_PULL = 0.05
_CALIBRATION_PULL = 2.0
# In log-odds. A larger fall in confidence is no side effect of tuning, and should show.
_MAX_SHIFT = 1.0
_MIN_RESTORING_ROWS = 20


def fit_ranker(
    model: PGChatModel, processor: PGChatProcessor, rows: Sequence[Sample], source: ReaderRows
) -> None:
    """Maximise the likelihood of the answer's units, or of there being none among those read."""
    tables, golds = [], []
    for inputs in _questions(processor, rows, source, "Fitting the ranker"):
        with torch.no_grad():
            assessment = model.encode(**inputs.to(model.device)).assessment
        assert assessment is not None
        was_read = (logits := assessment.reader_logits) > IMPOSSIBLE / 2
        tables.append(ranker_terms(logits, inputs["unit_features"], was_read)[was_read].cpu())
        golds.append(inputs["answer_units"][was_read].cpu())
    if not tables:
        return
    table, gold = padded(tables, 0).double(), padded(golds, 0).bool()

    def loss(weights: Tensor) -> Tensor:
        logits = (table @ weights).masked_fill(table[..., -1] == 0, IMPOSSIBLE)
        return answer_loss(logits, gold).sum()

    model.reader.ranker.copy_(_minimised(loss, model.reader.ranker.tolist(), _RANKER_PULL))


def fit_confidence(
    model: PGChatModel, processor: PGChatProcessor, rows: Sequence[Sample], source: ReaderRows
) -> None:
    """A logistic regression on whether the chosen quote holds the answer."""
    evidence, is_right = _best_quotes(model, processor, rows, source)
    if len(evidence):
        table, labels = torch.tensor(evidence), torch.tensor(is_right).double()

        def loss(weights: Tensor) -> Tensor:
            return nn.functional.binary_cross_entropy_with_logits(table @ weights, labels, reduction="sum")

        processor.calibration = (
            _minimised(loss, processor.calibration, _CALIBRATION_PULL).round(decimals=4).tolist()
        )


def restore_confidence(
    model: PGChatModel,
    processor: PGChatProcessor,
    base: GroundedChatPipeline,
    rows: Sequence[Sample],
    source: ReaderRows,
) -> None:
    """Raise the calibration's bias until questions that have an answer get the `base`'s mean confidence.

    A reader that is tuned on hard questions doubts all its answers, and would decline many that are right.
    One weight that compares two models on the same rows needs far fewer rows than a new calibration.
    """
    rows = [row for row in rows if row["answer_units"]]
    if len(rows) < _MIN_RESTORING_ROWS:
        return
    before, _ = _best_quotes(base.model, base.processor, rows, source)
    after, _ = _best_quotes(model, processor, rows, source)
    if len(before) and len(after):
        shifts = np.linspace(0, _MAX_SHIFT, 201)
        means = expit(after @ processor.calibration + shifts[:, None]).mean(1)
        shift = np.interp(expit(before @ base.processor.calibration).mean(), means, shifts)
        *weights, bias = processor.calibration
        processor.calibration = [*weights, round(bias + float(shift), 4)]


def _best_quotes(
    model: PGChatModel, processor: PGChatProcessor, rows: Sequence[Sample], source: ReaderRows
) -> tuple[np.ndarray, np.ndarray]:
    """For each question's chosen quote, `Beliefs.evidence` and whether it holds the answer."""
    evidence, is_right = [], []
    for inputs in _questions(processor, rows, source, "Calibrating confidence"):
        (sample,), outputs = inputs.samples, model.generate(**inputs.to(model.device))
        assert sample.pieces is not None
        beliefs = Beliefs(outputs.assessment, 0, sample.pieces)
        (ranked,) = hypotheses(outputs, [sample], processor.tokenizer)
        for quote, _ in ranked_quotes(ranked, sample, beliefs, processor.word_cost)[:1]:
            evidence.append(beliefs.evidence(quote))
            is_right.append(sample.encoder_inputs["answer_units"][np.isin(beliefs.units, quote)].any())
    return np.array(evidence), np.array(is_right)


def _questions(
    processor: PGChatProcessor, rows: Sequence[Sample], source: ReaderRows, description: str
) -> Iterator[PGChatInputs]:
    """Each question as chat would encode it, from its whole document, with the reader's labels."""
    for row in tqdm(
        [row for row in rows if row["intent"] == "question"], description, unit="row", disable=None
    ):
        conversation, document = processor.conversation(row["history"]), source.document(row["document_id"])
        context = processor.retriever.retrieve(conversation, document, processor.max_fact_tokens)
        inputs = processor.collate(
            [processor.encode_context(context, target=source.target(row), quoting=True)]
        )
        del inputs["labels"]
        yield inputs


def _minimised(loss: Callable[[Tensor], Tensor], start: Sequence[float], pull: float) -> Tensor:
    origin = torch.tensor(start, dtype=torch.float64)
    weights = origin.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        total = loss(weights) + pull * (weights - origin).square().sum()
        total.backward()
        return total

    optimizer.step(closure)
    return weights.detach()
