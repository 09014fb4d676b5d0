"""What `model.generate(custom_generate="owner/name")` runs: cluster beam search."""

from typing import Any

from ..generation.any_model import cluster_beam_search


def generate(model: Any, **arguments: Any) -> Any:
    """A repo's function gets the raw arguments, and a callable gets them prepared, so this calls back."""
    return model.generate(**arguments, custom_generate=cluster_beam_search)
