"""Indexing the owner's documents, through the user's cache."""

import operator
from collections.abc import Mapping
from typing import Any

from ..retrieval.context import Collection
from ..retrieval.passage_index import PassageIndex, Runner


def hold_documents(
    chat: Any,
    documents: Mapping[str, str],
    run_text: Runner = operator.call,
    run_model: Runner = operator.call,
) -> PassageIndex | None:
    """A model without a reader has no vectors, and so no index to hold."""
    if not (documents and chat.processor.hybrid):
        return None
    return chat.processor.hybrid.hold(Collection.of(documents), run_text, run_model)
