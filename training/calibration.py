"""The few weights that are fitted on held-out rows: the ranker, and the calibration of confidence.

On its training rows the reader is too sure and the embedder too good, so those rows cannot say how far to
trust either.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..data_scripts.preparation.reader_rows import ReaderRows
from ..data_scripts.samples.files import Sample
from ..layers.reader_loss import answer_loss
from ..layers.sources import IMPOSSIBLE
from ..modeling_pgchat import PGChatModel
from ..processing_pgchat import PGChatInputs, PGChatProcessor
from ..replies.confidence import Beliefs
from ..replies.encoding import padded
from ..replies.n_best import hypotheses
from ..replies.quoted import ranked_quotes

# The pull towards the weights so far, against a loss that is summed over rows. Few rows change little.
_RANKER_PULL = 0.05
_CALIBRATION_PULL = 2.0


def fit_ranker(
    model: PGChatModel, processor: PGChatProcessor, rows: Sequence[Sample], source: ReaderRows
) -> None:
    """Maximise the likelihood of the answer's units, or of there being none among those read."""
    tables, golds = [], []
    for inputs in _questions(processor, rows, source, "Fitting the ranker"):
        with torch.no_grad():
            assessment = model.encode(**inputs.to(model.device)).assessment
        assert assessment is not None
        logits, features = assessment.reader_logits[0].cpu(), inputs["unit_features"][0].cpu()
        was_read = logits > IMPOSSIBLE / 2
        tables.append(torch.cat([logits[:, None], features, torch.ones(len(logits), 1)], 1)[was_read])
        golds.append(inputs["answer_units"][0].cpu()[was_read])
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
    evidence, is_right = [], []
    for inputs in _questions(processor, rows, source, "Calibrating confidence"):
        (sample,), outputs = inputs.samples, model.generate(**inputs.to(model.device))
        assert sample.pieces is not None
        beliefs = Beliefs(outputs.assessment, 0, sample.pieces)
        (ranked,) = hypotheses(outputs, [sample], processor.tokenizer)
        for quote, _ in ranked_quotes(ranked, sample, beliefs, processor.word_cost)[:1]:
            evidence.append(beliefs.evidence(quote))
            is_right.append(sample.encoder_inputs["answer_units"][np.isin(beliefs.units, quote)].any())
    if evidence:
        table, labels = torch.tensor(np.array(evidence)), torch.tensor(np.array(is_right)).double()

        def loss(weights: Tensor) -> Tensor:
            return nn.functional.binary_cross_entropy_with_logits(table @ weights, labels, reduction="sum")

        processor.calibration = (
            _minimised(loss, processor.calibration, _CALIBRATION_PULL).round(decimals=4).tolist()
        )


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
