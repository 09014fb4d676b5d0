"""What `model.generate(custom_generate="owner/name")` runs: cluster beam search."""

from typing import Any

from transformers import StopStringCriteria

from ..generation.any_model import cluster_beam_search


def generate(model: Any, **arguments: Any) -> Any:
    """transformers prepares inputs for a callable but not for a repo, so call it again with the callable."""
    # A callable gets no tokenizer, so the stop strings become a stopping criterion here.
    if arguments.get("stop_strings") is not None and arguments.get("tokenizer") is not None:
        criterion = StopStringCriteria(arguments["tokenizer"], arguments.pop("stop_strings"))
        arguments["stopping_criteria"] = [*(arguments.get("stopping_criteria") or []), criterion]
    return model.generate(**arguments, custom_generate=cluster_beam_search)
