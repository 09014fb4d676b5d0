"""transformers' `from_pretrained`, with its report returned instead of printed."""

from typing import Any, NamedTuple

from transformers.utils import logging


class Loaded(NamedTuple):
    model: Any
    absent: list[str]  # weights that the checkpoint lacks or has in another shape, and that are now random
    unused: list[str]  # the checkpoint's weights that the model has no place for


def load_quietly(model_class: Any, source: str, **kwargs: Any) -> Loaded:
    """A download still shows its progress. The caller must refuse a model with absent weights."""
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        model, report = model_class.from_pretrained(
            source, output_loading_info=True, ignore_mismatched_sizes=True, **kwargs
        )
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
    mismatched = [name for name, *_ in report["mismatched_keys"]]
    return Loaded(model, [*report["missing_keys"], *mismatched], list(report["unexpected_keys"]))
