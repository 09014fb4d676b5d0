"""A sample's chosen reply as the result that callers get."""

from collections.abc import Callable, Mapping
from typing import Any

from ..retrieval.context import Collection, Context
from ..retrieval.hybrid import WindowContext
from ..retrieval.outline import Outline
from ..text.words import single_spaced
from .sources import sources_of
from .spans import GENERATED

DECLINING_REPLY = "I can't find that in the document."


def declined(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """It keeps the confidence and the candidates, so that a caller can see how near it came."""
    return {
        **chosen,
        "spans": [{"text": DECLINING_REPLY, "source": GENERATED}],
        "grounded": False,
        "answer": None,
        "candidates": [candidate | {"chosen": False} for candidate in chosen["candidates"]],
    }


def result_of(
    chosen: Mapping[str, Any], context: Context, outline_of: Callable[[Collection], Outline]
) -> dict[str, Any]:
    """`outline_of` is slow on a long document, so it is called only where there are sources to name."""
    spans, sources = chosen["spans"], []
    if chosen["grounded"]:
        outline = context.outline if isinstance(context, WindowContext) else outline_of(context.document)
        sources = sources_of(spans, outline)
    return {
        "reply": "".join(span["text"] for span in spans),
        "grounded": chosen["grounded"],
        "confidence": chosen.get("confidence"),
        "answer": chosen.get("answer"),
        "sources": sources,
        "facts": [single_spaced(fact) for fact in context.fact_texts],
        "spans": spans,
    }
