"""The model and the owner's documents, shared by every route. It keeps no conversation."""

import operator
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import torch
from transformers import StoppingCriteria, StoppingCriteriaList

from ..inference.holding import hold_documents
from ..retrieval.context import Collection
from ..retrieval.passage_index import Runner
from ..text.samples import document_of
from .batching import Batcher
from .library import Library
from .reports import log_failure
from .unanswered import UnansweredLog
from .workers import AbandonedError, Job, Workers

# A text of this many characters takes about as long to split as a reply takes.
_LONG_TEXT = 100_000
# And one of this many about as long as a process takes to start.
_VERY_LONG_TEXT = 500_000
_MIN_SECONDS_BETWEEN_LOOKS = 1.0
# A large folder is looked at less often, so that watching takes at most this share of a core.
_WATCHING_SHARE = 0.05
_SEARCH_SIZES = {"num_beams", "num_return_sequences", "min_new_tokens", "max_new_tokens"}


class HelpDesk:
    def __init__(self, chat: Any, library: Library, unanswered: UnansweredLog | None = None) -> None:
        if unanswered and library.holds(unanswered.path):
            raise ValueError(f"{unanswered.path} would be served as a document; keep the questions elsewhere")
        self.chat, self.library, self.unanswered = chat, library, unanswered
        self.has_reader = chat.processor.hybrid is not None
        self.workers = Workers(self.has_reader and chat.device.type == "cpu")
        self._batcher = Batcher(chat)
        # On this thread, where Ctrl-C can stop it.
        hold_documents(chat, library.documents)

    def reply(
        self, job: Job, sample: Mapping[str, Any], is_recorded: bool = True, **settings: Any
    ) -> dict[str, Any]:
        """The pipeline's result. A sample with no document gets the owner's."""
        own = document_of(sample)
        collection = Collection.of(own)  # refuses what is no document, even if it is empty
        if not own:
            collection = Collection.of(documents := self.library.documents)
            sample = {**sample, "document": documents}
        if _SEARCH_SIZES & settings.keys():
            settings["stopping_criteria"] = StoppingCriteriaList([_UnlessAbandoned(job)])
        index = self._index(job, collection, is_new=bool(own))
        if own:  # A turn about a visitor's document may be slow, and would hold up a batch.
            result = job.run_model(partial(self.chat, sample, **settings))
        else:
            result = self._batcher.reply(job, sample, settings)
        del index  # kept until now, so that other requests could not evict it
        # A question about a visitor's own document is their business alone.
        if self.unanswered and is_recorded and not own:
            self.unanswered.note(result, self.has_reader)
        return result

    def refresh(self) -> None:
        job = Job(self.workers)

        def index(documents: Mapping[str, str]) -> None:
            hold_documents(self.chat, documents, _splitter(job, documents.values()), job.run_model)

        self.library.refresh(index)

    def watch(self) -> None:
        """Refresh the documents until the workers stop."""
        pause = _MIN_SECONDS_BETWEEN_LOOKS
        while not self.workers.stopping.wait(pause):
            started, before = time.thread_time(), self.library.documents
            try:
                self.refresh()
            except AbandonedError:
                return
            except Exception as error:  # one bad file must not end the watch
                log_failure(error)
            if self.library.documents is before:
                pause = max(_MIN_SECONDS_BETWEEN_LOOKS, (time.thread_time() - started) / _WATCHING_SHARE)

    def _index(self, job: Job, document: Collection, is_new: bool) -> object:
        """Index a document in steps, between which other requests get their replies."""
        processor = self.chat.processor
        if processor.hybrid:
            return processor.hybrid.index(document, _splitter(job, document.parts), job.run_model)
        if sum(map(len, document.parts)) <= _LONG_TEXT:
            return None
        run = job.run_text if is_new else job.run_model
        run(partial(processor.retriever.retrieve, processor.conversation([]), document, 1))
        return run(partial(processor.retriever.outline, document))


def _splitter(job: Job, texts: Iterable[str]) -> Runner:
    if (size := sum(map(len, texts))) > _VERY_LONG_TEXT:
        return job.run_apart
    return job.run_text if size > _LONG_TEXT else operator.call


class _UnlessAbandoned(StoppingCriteria):
    """Ends a search that nobody waits for. A request that sizes the search may make it long."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def __call__(self, input_ids: torch.Tensor, scores: Any, **kwargs: Any) -> torch.Tensor:
        self.job.check()
        return torch.zeros(len(input_ids), dtype=torch.bool, device=input_ids.device)
