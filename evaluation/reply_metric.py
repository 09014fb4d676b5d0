"""The scores as a metric for `evaluate.load`."""

from typing import Any

import datasets
import evaluate

# Absolute, because `evaluate.load` runs a copy of this file from its own cache.
from pgchat.evaluation.scoring import score_replies

_INPUTS = """
Args:
    predictions: one reply for each item.
    references: for each item, one human reply or a list of them.
    samples: optional. For each item, a dict with `history` and `document` or `facts` for the grounding
        shares, or with `response_log_prob` and `response_length` for perplexity.
    resamples: bootstrap resamples for 95% intervals; 0, the default, gives none.
    seed: the seed of the resampling.
    meteor_jar: the path of meteor-1.5.jar. Without it METEOR is left out.
Returns:
    nist1..nist4, bleu1..bleu4 (0 to 1), entropy1..entropy4, div1, div2, avg_len, f1 and items; when
    asked for, meteor, perplexity, uses_fact, unsupported and intervals.
"""


class ReplyMetric(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description="The DSTC7 grounded-response scores, with unigram F1 and grounding measures.",
            citation="",
            inputs_description=_INPUTS,
            features=[
                datasets.Features({"predictions": text, "references": datasets.Sequence(text)}),
                datasets.Features({"predictions": text, "references": text}),
            ],
        )

    def _compute(
        self,
        predictions: list[str],
        references: list[str | list[str]],
        samples: list[dict[str, Any]] | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        samples = [{}] * len(predictions) if samples is None else samples
        if len(samples) != len(predictions):
            raise ValueError(f"there are {len(predictions)} predictions but {len(samples)} samples")
        rows = [
            {**sample, "reply": reply, "references": [human] if isinstance(human, str) else human}
            for sample, reply, human in zip(samples, predictions, references, strict=True)
        ]
        return score_replies(rows, **options)
