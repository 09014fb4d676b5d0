"""History and document to tensors, and the search's n-best back to a reply with its sources."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from transformers import BatchFeature, ProcessorMixin
from transformers.utils import PROCESSOR_NAME, cached_file

from .configuration_pgchat import FORMAT_VERSION, format_version
from .files.writing import check_format
from .generation.dull_filter import DullFilter
from .layers.reader_inputs import Intent
from .replies.alignment import Target, find_quote, target_for
from .replies.confidence import UNCALIBRATED, Beliefs
from .replies.encoding import (
    Encoding,
    batch_tensors,
    encode_for_quoting,
    encode_for_wording,
    encode_words,
    with_target,
)
from .replies.n_best import Hypothesis, hypotheses
from .replies.quoted import quoted_reply
from .replies.results import DECLINING_REPLY, declined, result_of
from .replies.small_talk import nearest_stock_replies
from .replies.worded import worded_reply
from .retrieval.context import Collection, Context, Conversation
from .retrieval.cues import word_cues
from .retrieval.embedder import Embedder
from .retrieval.hybrid import HybridRetriever, WindowContext
from .retrieval.idf import IDF_NAME, IdfTable
from .retrieval.retriever import Retriever
from .retrieval.sentence_retrievers import SENTENCE_RETRIEVERS
from .text.samples import Document, History, is_list
from .text.turns import read_turns
from .text.words import split_words
from .tokenization_pgchat import PGChatTokenizer

__all__ = ["DECLINING_REPLY", "DULL_MODEL_NAME", "PGChatInputs", "PGChatProcessor"]

DULL_MODEL_NAME = "dull_replies.arpa"
_SETTINGS = ("max_history_tokens", "max_fact_tokens", "retrieval", "with_cues", "candidates")
_READER_SETTINGS = ("quoting", "min_confidence", "word_cost", "calibration", "stock_replies", "stock_turns")
_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
_SLOW_TO_EMBED = 10_000  # characters
_CHOICES = {"retrieval": (*SENTENCE_RETRIEVERS, HybridRetriever.name), "candidates": ("all", "faithful")}


class PGChatInputs(BatchFeature):
    """The model's tensors. The text they came from is an attribute, as `generate` takes no other keys."""

    samples: Sequence[Encoding]


class PGChatProcessor(ProcessorMixin):
    """A model with a reader has `retrieval="hybrid"`, an `embedder`, and the settings after that one."""

    def __init__(
        self,
        tokenizer: PGChatTokenizer,
        idf: IdfTable | None = None,
        max_history_tokens: int = 200,
        max_fact_tokens: int = 500,
        dull_filter: DullFilter | None = None,
        retrieval: str = "paper",
        with_cues: bool = False,
        candidates: str = "all",
        embedder: Embedder | None = None,
        quoting: bool = False,
        min_confidence: float = 0.0,
        word_cost: float = 0.0,
        calibration: Sequence[float] = UNCALIBRATED,
        stock_replies: Sequence[str] = (),
        stock_turns: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        super().__init__(tokenizer)
        self.idf = idf or IdfTable(0, {})
        self.max_history_tokens = max_history_tokens
        self.max_fact_tokens = max_fact_tokens
        self.dull_filter = dull_filter
        self.retrieval, self.with_cues, self.candidates = retrieval, with_cues, candidates
        self.hybrid = None if embedder is None else HybridRetriever(embedder)
        self.quoting, self.min_confidence, self.word_cost = quoting, min_confidence, word_cost
        self.calibration, self.stock_replies = list(calibration), list(stock_replies)
        self.stock_turns = dict(stock_turns or {})
        self.check_settings()
        for word in (word for reply in self.stock_replies for word in split_words(reply)):
            if tokenizer.ids.get(word, tokenizer.generated_size) >= tokenizer.generated_size:
                raise ValueError(f"a stock reply has the word {word!r}, which this model cannot generate")

    @property
    def retriever(self) -> Retriever:
        if self.hybrid:
            return self.hybrid
        self.check_settings()
        return SENTENCE_RETRIEVERS[self.retrieval](self.idf)

    def check_settings(
        self, dull_filter: str | None = None, quoting: bool | None = None, min_confidence: float | None = None
    ) -> None:
        """Check the processor's own settings, with those that a call changes."""
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        if (self.retrieval == HybridRetriever.name) != bool(self.hybrid):
            raise ValueError(
                f"retrieval is {self.retrieval!r}, but it is 'hybrid' exactly if the model has a reader"
            )
        if dull_filter not in (None, "off") and self.dull_filter is None:
            raise ValueError(
                f"dull_filter={dull_filter!r}, but this model has no filter; `pgchat fit-filter` adds one"
            )
        quoting = self.quoting if quoting is None else quoting
        least = self.min_confidence if min_confidence is None else min_confidence
        if not isinstance(quoting, bool):
            raise ValueError(f"quoting must be true or false, not {quoting!r}")
        if isinstance(least, bool) or not (isinstance(least, Real) and 0 <= float(least) <= 1):
            raise ValueError(f"min_confidence must be a number from 0 to 1, not {least!r}")
        if (quoting or least) and not self.hybrid:
            raise ValueError(f"{'quoting' if quoting else 'min_confidence'} needs a model with a reader")

    def __call__(
        self,
        history: History | Sequence[History] = None,
        document: Document | Sequence[Document] = None,
        response: str | Sequence[str] | None = None,
        return_tensors: str = "pt",
        quoting: bool | None = None,
    ) -> PGChatInputs:
        """Encode one sample, or a batch if `history` is a list of lists. `response` adds `labels`."""
        if return_tensors != "pt":
            raise ValueError(f'return_tensors must be "pt", not {return_tensors!r}')
        self.check_settings(quoting=quoting)
        columns: list[Any] = [
            list(column) if is_list(column) else column for column in (history, document, response)
        ]
        history = columns[0]
        if not (isinstance(history, list) and history and all(map(is_list, history))):
            return self.collate([self.encode(*columns, quoting=quoting)])
        columns = [column if isinstance(column, list) else [column] * len(history) for column in columns]
        if any(len(column) != len(history) for column in columns):
            raise ValueError(f"a batch of {len(history)} histories needs as many documents and responses")
        return self.collate([self.encode(*row, quoting=quoting) for row in zip(*columns, strict=True)])

    def encode(
        self,
        history: History,
        document: Document,
        response: str | None = None,
        *,
        quoting: bool | None = None,
    ) -> Encoding:
        conversation, collection = self.conversation(history), Collection.of(document)
        context = self.retriever.retrieve(conversation, collection, self.max_fact_tokens)
        target = None
        if self.hybrid and response is not None:
            index = self.hybrid.index(collection)
            target = Target(Intent.SMALL_TALK)
            if response not in self.stock_replies:
                target = target_for(index.outline, find_quote(index, response), [], Intent.QUESTION)
        return self.encode_context(context, response, target, quoting)

    def index_if_long(self, document: Document) -> object:
        """Index a document that is slow to embed. `encode` finds the index for as long as it is kept."""
        if not self.hybrid or isinstance(document, Iterator):  # which can be read only once
            return None
        if sum(map(len, (collection := Collection.of(document)).parts)) <= _SLOW_TO_EMBED:
            return None
        return self.hybrid.index(collection)

    def conversation(self, history: History) -> Conversation:
        return Conversation.of(read_turns(history), self.max_history_tokens, self.stock_replies)

    def encode_context(
        self,
        context: Context,
        response: str | None = None,
        target: Target | None = None,
        quoting: bool | None = None,
    ) -> Encoding:
        """Encode facts that were already retrieved. `target` adds a reader's labels."""
        if not (self.hybrid and isinstance(context, WindowContext)):
            encoding = encode_words(context, self.tokenizer, response)
            cues = zip(
                ("history_cues", "fact_cues"),
                word_cues(context, self.idf) if self.with_cues else (),
                strict=False,
            )
            return replace(encoding, encoder_inputs=dict(cues))
        if self.quoting if quoting is None else quoting:
            stock_replies = self.stock_replies
            if self.stock_turns and target is None:
                vector = context.short_turn_vector
                stock_replies = nearest_stock_replies(vector, self.stock_turns, self.hybrid.embedder)
            encoding = encode_for_quoting(context, self.tokenizer, self.hybrid.embedder.pieces, stock_replies)
        else:
            encoding = encode_for_wording(context, self.tokenizer, self.hybrid.embedder.pieces, response)
        return encoding if target is None else with_target(encoding, target, response or "")

    def collate(self, samples: Sequence[Encoding]) -> PGChatInputs:
        inputs = PGChatInputs(batch_tensors(samples, self.tokenizer))
        inputs.samples = samples
        return inputs

    def tokenizer_for(self, inputs: PGChatInputs, sample: int = 0) -> PGChatTokenizer:
        """A tokenizer that also knows the ids of this sample's copy-only words, for streamers and bans."""
        return self.tokenizer.with_copy_words(inputs.samples[sample].copy_words)

    def decode_replies(
        self,
        outputs: Any,
        inputs: PGChatInputs,
        dull_filter: str | None = None,
        with_candidates: bool = False,
        min_confidence: float | None = None,
    ) -> list[dict[str, Any]]:
        """Choose each sample's reply from `generate`'s output, and give it with its sources and confidence.

        `dull_filter` is "threshold", "rerank" or "off"; by default, the checkpoint's rule.
        `with_candidates` adds `candidates`: all that it chose from, with `words`, `log_prob` and `chosen`.
        """
        self.check_settings(dull_filter, min_confidence=min_confidence)
        least = self.min_confidence if min_confidence is None else min_confidence
        results = []
        n_best = hypotheses(outputs, inputs.samples, self.tokenizer)
        assessment = outputs.assessment.finite() if self.hybrid else None
        for row, (sample, ranked) in enumerate(zip(inputs.samples, n_best, strict=True)):
            beliefs = Beliefs(assessment, row, sample.pieces) if assessment and sample.pieces else None
            chosen = self._choose(ranked, sample, beliefs, dull_filter)
            if beliefs and (not chosen["spans"] or chosen.get("confidence", 1) < least):
                chosen = declined(chosen)
            candidates = {"candidates": chosen["candidates"]} if with_candidates else {}
            results.append(result_of(chosen, sample.context, self.retriever.outline) | candidates)
        return results

    def _choose(
        self, ranked: Sequence[Hypothesis], sample: Encoding, beliefs: Beliefs | None, rule: str | None
    ) -> dict[str, Any]:
        if beliefs and "allowed_replies" in sample.encoder_inputs:
            return quoted_reply(ranked, sample, beliefs, self.word_cost, self.calibration)
        dull_filter = None if rule == "off" else self.dull_filter
        chosen = worded_reply(ranked, sample.context, self.candidates == "faithful", dull_filter, rule)
        return chosen | beliefs.of_worded(chosen["spans"], self.calibration) if beliefs else chosen

    def to_dict(self) -> dict[str, Any]:
        return {
            "processor_class": type(self).__name__,
            "auto_map": {"AutoProcessor": "processing_pgchat.PGChatProcessor"},
            "format_version": format_version(has_reader=bool(self.hybrid)),
            **{name: getattr(self, name) for name in _SETTINGS + _READER_SETTINGS * bool(self.hybrid)},
            "dull_filter": self.dull_filter and self.dull_filter.settings(),
        }

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> list[str]:
        folder = Path(save_directory)
        folder.mkdir(parents=True, exist_ok=True)
        self.retriever.save(folder)
        if self.dull_filter:
            (folder / DULL_MODEL_NAME).write_bytes(self.dull_filter.arpa)
        return super().save_pretrained(str(folder), **kwargs)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, **kwargs: Any) -> "PGChatProcessor":
        repo = str(pretrained_model_name_or_path)
        hub_options = {name: kwargs[name] for name in _HUB_OPTIONS if kwargs.get(name) is not None}
        fetch = _fetcher(repo, hub_options)
        stored: Mapping[str, Any] = json.loads(fetch(PROCESSOR_NAME).read_bytes())
        check_format(stored["format_version"], FORMAT_VERSION, repo)
        is_hybrid = stored.get("retrieval") == HybridRetriever.name
        return cls(
            PGChatTokenizer.from_pretrained(repo, **hub_options),
            None if is_hybrid else IdfTable.load(fetch(IDF_NAME)),
            dull_filter=stored["dull_filter"] and DullFilter(fetch(DULL_MODEL_NAME), **stored["dull_filter"]),
            embedder=Embedder.load(fetch) if is_hybrid else None,
            **{
                name: value
                for name, value in {**stored, **kwargs}.items()
                if name in _SETTINGS + _READER_SETTINGS
            },
        )


def _fetcher(repo: str, hub_options: Mapping[str, Any]) -> Callable[[str], Path]:
    def fetch(name: str) -> Path:
        path = cached_file(repo, name, _raise_exceptions_for_missing_entries=False, **hub_options)
        if path is None:
            raise FileNotFoundError(f"{repo} is not a whole checkpoint: it has no {name}")
        return Path(path)

    return fetch
