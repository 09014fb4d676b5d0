"""The "grounded-chat" pipeline: the one path from text to reply."""

import copy
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from inspect import signature
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import GenerationConfig, Pipeline
from transformers.utils import CONFIG_NAME

from .flattening_pgchat import flatten, tie, write_sources
from .generation.settings import combine, is_setting, stored_config
from .layers.kernels.cores import can_share, on_each_core
from .layers.kernels.packed_bert import PRECISIONS
from .modeling_pgchat import PGChatModel
from .processing_pgchat import PGChatInputs
from .replies.encoding import Encoding
from .text.samples import Document, document_of

TASK = "grounded-chat"

# Where transformers finds a repo's classes. The tokenizer and the processor name their own.
_AUTO_MAP = {
    "AutoConfig": "configuration_pgchat.PGChatConfig",
    "AutoModel": "modeling_pgchat.PGChatModel",
    "AutoModelForSeq2SeqLM": "modeling_pgchat.PGChatModel",
}

_BATCHES_AHEAD = 32
_ROWS_AT_ONCE = 16
# The default batch's scores, [samples * beams, vocabulary], take about this many numbers.
_SCORES_PER_BATCH = {"cpu": 4_000_000, "other": 250_000_000}
_MAX_BATCH = {"cpu": 32, "other": 512}
# In a sample, these are an earlier run's and would pass for this one's.
_OPTIONAL_RESULTS = ("response_log_prob", "response_length", "candidates")


class _Job(NamedTuple):
    """A person's response is scored word by word, so it is encoded apart from a reply that quotes."""

    to_reply: Encoding
    to_score: Encoding | None


class GroundedChatPipeline(Pipeline):
    """Maps a sample, with `history` and `document`, to the same sample with `reply` and its sources.

    Any decoding setting may be given here or with a call. So may the arguments of `decode_replies`,
    `quoting`, and `score_response`, which adds `response_log_prob` and `response_length` for a `response`.
    `precision="float32"` turns off all 8-bit arithmetic, in the model and the processor that it is given.
    Like the device, it is not saved.
    """

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_feature_extractor = False

    def __init__(
        self, model: PGChatModel, device: Any = None, precision: str | None = None, **kwargs: Any
    ) -> None:
        if precision not in (None, *PRECISIONS):
            raise ValueError(f"precision must be {' or '.join(map(repr, PRECISIONS))}, not {precision!r}")
        if precision == "float32":
            kwargs.setdefault("projection", precision)
        super().__init__(model, device=_usable(device), **kwargs)
        if self.processor.hybrid:
            self.processor.hybrid.embedder.to(self.device)
        if self.processor.hybrid and precision:
            self.processor.hybrid.set_precision(precision)
            model.reader.precision = precision
        if hasattr(model.config, "custom_pipelines"):
            # `pipeline()` leaves classes in this entry, and with those the config cannot be saved.
            model.config.custom_pipelines = _custom_pipelines()
        # The pipeline's decoding settings are checked now, and yield to a call's as the stored ones do.
        given = self._forward_params
        own = GenerationConfig()
        vars(own).update({name: given.pop(name) for name in list(given) if is_setting(name)})
        if unknown := given.keys() - signature(model.generate).parameters.keys():
            raise ValueError(f"{min(unknown)!r} is not a setting of the pipeline or of generate")
        given.setdefault("generation_config", own)
        combine(model.generation_config, **given)

    def __call__(
        self,
        inputs: Mapping[str, Any] | Iterable[Mapping[str, Any]],
        batch_size: int | None = None,
        **kwargs: Any,
    ) -> Any:
        """One sample gives a result, an iterator gives an iterator, and a list or a Dataset gives a list.

        An iterator may be live, so it is read no further ahead than one sample, or one `batch_size` if given.
        """
        if isinstance(inputs, Mapping | str):
            return self([inputs], batch_size, **kwargs)[0]
        if isinstance(inputs, Iterator):
            return self.stream(inputs, batch_size or self._batch_size or 1, batches_ahead=1, **kwargs)
        return list(self.stream(inputs, batch_size, **kwargs))

    def stream(
        self,
        samples: Iterable[Mapping[str, Any]],
        batch_size: int | None = None,
        batches_ahead: int = _BATCHES_AHEAD,
        **kwargs: Any,
    ) -> Iterator[dict[str, Any]]:
        """Yield the results in the samples' order. Those read ahead are batched by length."""
        stored = (self._preprocess_params, self._forward_params, self._postprocess_params)
        asked = self._sanitize_parameters(**kwargs)
        encoding, decoding, choosing = (old | new for old, new in zip(stored, asked, strict=True))
        batch_size = batch_size or self._batch_size or self.default_batch_size(**decoding)

        def reply(jobs: list[_Job]) -> list[dict[str, Any]]:
            return self.postprocess(self._forward(jobs, **decoding), **choosing)

        samples = iter(samples)
        while window := list(islice(samples, batch_size * batches_ahead)):
            encoded = self._preprocess_all(window, encoding)
            order = sorted(range(len(window)), key=lambda index: len(encoded[index].to_reply))
            results: dict[int, dict[str, Any]] = {}
            for start in range(0, len(order), batch_size):
                indices = order[start : start + batch_size]
                (replies,) = self._map(reply, [[encoded[index] for index in indices]])
                results.update(zip(indices, replies, strict=True))
            for index, sample in enumerate(window):
                yield {name: sample[name] for name in sample if name not in _OPTIONAL_RESULTS} | results[
                    index
                ]

    def _preprocess_all(self, samples: list[Mapping[str, Any]], settings: dict[str, Any]) -> list[_Job]:
        jobs = []
        for start in range(0, len(samples), _ROWS_AT_ONCE):
            rows = samples[start : start + _ROWS_AT_ONCE]
            # On this thread, where progress shows and Ctrl-C works. They stay findable while they are held.
            indexes = [self.processor.index_if_long(_document(row)) for row in rows]
            jobs += self._map(partial(self.preprocess, **settings), rows)
            del indexes
        return jobs

    def _map(self, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        """A reader's operations are too small to split over cores, so there each item gets one core."""
        if self.processor.hybrid and can_share(self.device):
            return on_each_core(function, items)
        return list(map(function, items))

    def default_batch_size(self, **settings: Any) -> int:
        beams = combine(self.model.generation_config, **settings)["num_beams"]
        kind = "cpu" if self.device.type == "cpu" else "other"
        return max(
            1, min(_MAX_BATCH[kind], _SCORES_PER_BATCH[kind] // (beams * self.model.config.vocab_size))
        )

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> None:
        """Write a Hub repo that replies as this pipeline does, with or without pgchat installed."""
        folder, generation_config = Path(save_directory), self._own_generation_config()
        sources = flatten("pipeline_pgchat")
        # So that a model and a processor that are saved one by one still make a whole repo.
        tie(sources, "processing_pgchat", to="pipeline_pgchat")
        write_sources(sources, folder)
        self.model.config.update({"auto_map": dict(_AUTO_MAP), "custom_pipelines": _custom_pipelines()})
        self.model.save_pretrained(folder, **kwargs)
        for weights in folder.glob("model*.safetensors"):  # safetensors lets only the owner read them
            shutil.copymode(folder / CONFIG_NAME, weights)
        generation_config.save_pretrained(folder)
        self._own_processor().save_pretrained(folder)

    def push_to_hub(self, repo_id: str, *, private: bool = True, **kwargs: Any) -> Any:
        """As in transformers, except that a new repo is private unless asked."""
        return super().push_to_hub(repo_id, private=private, **kwargs)

    def settings(self) -> dict[str, Any]:
        """The decoding settings in force: those that the pipeline was made with, over the model's."""
        return combine(self.model.generation_config, **self._forward_params)

    def _own_generation_config(self) -> GenerationConfig:
        stored, settings = self.model.generation_config, self.settings()
        if functions := [name for name, value in settings.items() if callable(value)]:
            raise ValueError(f"{functions[0]} is a function, which a checkpoint cannot store")
        return stored if settings == combine(stored) else stored_config(settings)

    def _own_processor(self) -> Any:
        """The processor, with the settings that the pipeline was made with."""
        processor, given = copy.copy(self.processor), self._preprocess_params | self._postprocess_params
        vars(processor).update({name: given[name] for name in ("quoting", "min_confidence") if name in given})
        if (rule := given.get("dull_filter")) == "off":
            processor.dull_filter = None
        elif rule:
            processor.dull_filter = copy.copy(processor.dull_filter)
            processor.dull_filter.rule = rule
        return processor

    def _sanitize_parameters(self, **settings: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if "precision" in settings:
            raise ValueError("`precision` holds for the indexed documents too, so give it to `load_pipeline`")
        self.processor.check_settings(*map(settings.get, ("dull_filter", "quoting", "min_confidence")))
        encoding, choosing = (
            {name: value for name in names if (value := settings.pop(name, None)) is not None}
            for names in (["score_response", "quoting"], ["dull_filter", "with_candidates", "min_confidence"])
        )
        return encoding, settings, choosing

    def preprocess(
        self, sample: Mapping[str, Any], score_response: bool = False, quoting: bool | None = None
    ) -> _Job:
        document = _document(sample)
        encoding = self.processor.encode(sample["history"], document, quoting=quoting)
        if not score_response or sample.get("response") is None:
            return _Job(encoding, None)
        return _Job(
            encoding, self.processor.encode_context(encoding.context, sample["response"], quoting=False)
        )

    @torch.no_grad()
    def _forward(
        self, jobs: Sequence[_Job], **settings: Any
    ) -> tuple[PGChatInputs, Any, list[dict[str, Any]]]:
        inputs = self.processor.collate([job.to_reply for job in jobs]).to(self.device)
        n_best = self.model.generate(**inputs, **settings | {"return_dict_in_generate": True})
        scores: list[dict[str, Any]] = [{} for _ in jobs]
        if scored := {index: job.to_score for index, job in enumerate(jobs) if job.to_score}:
            forced = self.model(**self.processor.collate(list(scored.values())).to(self.device))
            for (index, sample), log_prob in zip(
                scored.items(), forced.token_log_probs.sum(1).tolist(), strict=True
            ):
                scores[index] = {"response_log_prob": log_prob, "response_length": len(sample.labels or ())}
        return inputs, n_best, scores

    def postprocess(
        self, outputs: tuple[PGChatInputs, Any, list[dict[str, Any]]], **choosing: Any
    ) -> list[dict[str, Any]]:
        inputs, n_best, scores = outputs
        results = self.processor.decode_replies(n_best, inputs, **choosing)
        return [result | score for result, score in zip(results, scores, strict=True)]


def _document(sample: Mapping[str, Any]) -> Document:
    if not isinstance(sample, Mapping) or "history" not in sample:
        raise ValueError(f"a sample is a mapping with `history` and `document`, not {sample!r:.80}")
    return document_of(sample)


def _custom_pipelines() -> dict[str, Any]:
    return {TASK: {"impl": "pipeline_pgchat.GroundedChatPipeline", "pt": ["AutoModel"], "type": "text"}}


def _usable(device: Any) -> Any:
    """By default CUDA or else the CPU, where transformers would pick any accelerator."""
    if device is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    if not isinstance(device, int):
        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"device {device} is not available: {str(error).splitlines()[0]}") from error
    return device
