"""The choice among replies that the decoder wrote word by word."""

from collections.abc import Sequence
from typing import Any

from ..generation.dull_filter import DullFilter
from ..retrieval.context import Context
from .faithfulness import Faithfulness, is_grounded, traced
from .n_best import Hypothesis
from .spans import anchored, render_spans


def worded_reply(
    ranked: Sequence[Hypothesis],
    context: Context,
    most_faithful: bool,
    dull_filter: DullFilter | None,
    rule: str | None,
) -> dict[str, Any]:
    """`spans`, `grounded` and `candidates`."""
    origins = [
        (one.candidate.words, one.modes, anchored(one.modes, one.positions, context)) for one in ranked
    ]
    kept = list(range(len(ranked)))
    if most_faithful:
        kept = Faithfulness(context).best([traced(*origin) for origin in origins])
    chosen = kept[dull_filter.choose([ranked[index].candidate for index in kept], rule) if dull_filter else 0]
    return {
        "spans": render_spans(*origins[chosen], context),
        "grounded": is_grounded(traced(*origins[chosen])),
        "candidates": [vars(one.candidate) | {"chosen": index == chosen} for index, one in enumerate(ranked)],
    }
