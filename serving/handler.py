"""JSON requests to replies, for Inference Endpoints and for `pgchat serve`.

    {"inputs": {"history": ["Who built it?"], "document": "..."}, "parameters": {"num_beams": 20}}

Endpoints import this file on its own, so it has no relative imports.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from transformers import pipeline

MOST_SAMPLES = 64
MOST_BEAMS = 100
_MOST_TOKENS = 200
# What a request may set: each parameter's type, and for a number its largest size. Those limits keep one
# request from taking the machine; the pipeline checks the rest.
_PARAMETERS: dict[str, tuple[type, float]] = {
    "num_beams": (int, MOST_BEAMS),
    "num_clusters": (int, MOST_BEAMS),
    "num_return_sequences": (int, MOST_BEAMS),
    "min_new_tokens": (int, _MOST_TOKENS),
    "max_new_tokens": (int, _MOST_TOKENS),
    "no_repeat_ngram_size": (int, _MOST_TOKENS),
    "length_penalty": (float, 10),
    "top_k": (int, 1_000_000),
    "top_p": (float, 1),
    "temperature": (float, 100),
    "do_sample": (bool, math.inf),
    "early_stopping": (bool, math.inf),
    "with_candidates": (bool, math.inf),
    "candidate_pool": (str, math.inf),
    "dull_filter": (str, math.inf),
}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


class Handler:
    """Answers requests from any number of threads, and remembers none of them."""

    def __init__(self, chat: Any) -> None:
        self.chat = chat
        # spaCy's tokenizer serves one caller at a time. A lock would do for that, but each thread that runs
        # the model holds on to working memory of its own.
        self._worker = ThreadPoolExecutor(1)

    def __call__(self, data: Any) -> Any:
        """A result for one sample, or a list of results for a list. A bad request is a ValueError."""
        if not isinstance(data, dict) or "inputs" not in data:
            raise ValueError("a request is an object with `inputs` and, if wanted, `parameters`")
        is_list = isinstance(data["inputs"], list)
        samples = data["inputs"] if is_list else [data["inputs"]]
        if len(samples) > MOST_SAMPLES:
            raise ValueError(f"a request takes at most {MOST_SAMPLES} samples, not {len(samples)}")
        parameters = _checked(data.get("parameters") or {})
        results = self._worker.submit(self.chat, samples, **parameters).result()
        for result in results:
            # The caller has these, and a document may be megabytes long.
            del result["history"]
            result.pop("document", None)
        return results if is_list else results[0]


class EndpointHandler(Handler):
    """`path` is the folder that holds this file, whose code is therefore trusted already."""

    def __init__(self, path: str = "") -> None:
        super().__init__(pipeline("grounded-chat", model=str(path or "."), trust_remote_code=True))


def _checked(parameters: Any) -> dict[str, Any]:
    if not isinstance(parameters, dict):
        raise ValueError("`parameters` must be an object")
    for name, value in parameters.items():
        if name not in _PARAMETERS:
            raise ValueError(f"there is no parameter {name!r:.80}; there are {', '.join(_PARAMETERS)}")
        kind, most = _PARAMETERS[name]
        if type(value) is not kind and not (kind is float and type(value) is int):
            raise ValueError(f"{name} must be {_KINDS[kind]}, not {value!r:.80}")
        if isinstance(value, int | float) and abs(value) > most:
            raise ValueError(f"the size of {name} may be at most {most} here, not {value!r:.80}")
    return parameters
