"""A chatbot that talks about a document and shows which words it took from where.

Names load on first use, so that the model imports without spaCy and `pgchat --help` without torch.
"""

import gc
from importlib import import_module
from typing import Any

_MODULES = {
    "GroundedChatPipeline": "pipeline_pgchat",
    "PGChatConfig": "configuration_pgchat",
    "PGChatModel": "modeling_pgchat",
    "PGChatProcessor": "processing_pgchat",
    "PGChatTokenizer": "tokenization_pgchat",
    "cluster_beam_search": "generation.any_model",
    "load_pipeline": "inference.loading",
    "read_documents": "retrieval.documents",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # The libraries make a million lasting objects, and searching those for cycles would add a fifth.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)
    finally:
        if was_collecting:
            gc.enable()
