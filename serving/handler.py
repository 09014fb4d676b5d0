"""The handler for Inference Endpoints. It takes the requests of `pgchat serve`'s /reply:

    {"inputs": {"history": ["Who built it?"], "document": "..."}, "parameters": {"num_beams": 20}}

Endpoints import this file on its own, so it has no relative imports.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from transformers import pipeline
from transformers.dynamic_module_utils import get_class_from_dynamic_module


class EndpointHandler:
    """`path` is the folder that holds this file, whose code is therefore trusted already."""

    def __init__(self, path: str = "") -> None:
        folder = str(path or ".")
        self.chat = pipeline("grounded-chat", model=folder, trust_remote_code=True)
        self._answer = get_class_from_dynamic_module("serving_reply_requests.answer_request", folder)
        # One thread runs the model, as each thread that does so holds on to working memory of its own.
        self._worker = ThreadPoolExecutor(1)

    def __call__(self, data: Any) -> Any:
        """A result for one sample, or a list of results for a list. A bad request is a ValueError."""
        return self._worker.submit(self._answer, self.chat, data).result()
