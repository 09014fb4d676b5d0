"""History and document to tensors, and the search's n-best back to a reply with its sources."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature, ProcessorMixin
from transformers.utils import PROCESSOR_NAME, cached_file

from .configuration_pgchat import FORMAT_VERSION, IGNORED_LABEL
from .files.writing import check_format
from .generation.dull_filter import Candidate, DullFilter
from .replies.faithfulness import Faithfulness, is_grounded, traced
from .replies.spans import anchored, render_spans
from .retrieval.context import Context
from .retrieval.cues import word_cues
from .retrieval.idf import IdfTable
from .retrieval.index import index_document
from .text.samples import Document, History, document_parts, history_turns, is_list
from .text.words import END_MARK, single_spaced, split_words
from .tokenization_pgchat import PGChatTokenizer

IDF_NAME = "idf.json"
DULL_MODEL_NAME = "dull_replies.arpa"
_SETTINGS = ("max_history_tokens", "max_fact_tokens", "retrieval", "with_cues", "candidates")
_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


@dataclass(frozen=True)
class Encoding:
    """One sample as ids. Id `generated_size + i` stands for `copy_words[i]`, in this sample only."""

    context: Context
    document_is_list: bool
    copy_words: list[str]
    history_ids: list[int]
    fact_ids: list[int]
    labels: list[int] | None
    cues: tuple[np.ndarray, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.history_ids) + len(self.fact_ids)


class PGChatInputs(BatchFeature):
    """The model's tensors. The text they came from is an attribute, as `generate` takes no other keys."""

    samples: Sequence[Encoding]


class PGChatProcessor(ProcessorMixin):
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
    ) -> None:
        super().__init__(tokenizer)
        self.idf = idf or IdfTable(0, {})
        self.max_history_tokens = max_history_tokens
        self.max_fact_tokens = max_fact_tokens
        self.dull_filter = dull_filter
        self.retrieval, self.with_cues, self.candidates = retrieval, with_cues, candidates

    def __call__(
        self,
        history: History | Sequence[History] = None,
        document: Document | Sequence[Document] = None,
        response: str | Sequence[str] | None = None,
        return_tensors: str = "pt",
    ) -> PGChatInputs:
        """Encode one sample, or a batch if `history` is a list of lists. `response` adds `labels`."""
        if return_tensors != "pt":
            raise ValueError(f'return_tensors must be "pt", not {return_tensors!r}')
        columns: list[Any] = [
            list(column) if is_list(column) else column for column in (history, document, response)
        ]
        history = columns[0]
        if not (isinstance(history, list) and history and all(map(is_list, history))):
            return self.collate([self.encode(*columns)])
        columns = [column if isinstance(column, list) else [column] * len(history) for column in columns]
        if any(len(column) != len(history) for column in columns):
            raise ValueError(f"a batch of {len(history)} histories needs as many documents and responses")
        return self.collate([self.encode(*row) for row in zip(*columns, strict=True)])

    def encode(self, history: History, document: Document, response: str | None = None) -> Encoding:
        index = index_document(tuple(document_parts(document)))
        context = Context.retrieve(
            history_turns(history),
            index,
            self.idf,
            self.max_history_tokens,
            self.max_fact_tokens,
            self.retrieval,
        )
        size, fact_words = self.tokenizer.generated_size, context.fact_words
        row_of = self.tokenizer.ids.get
        ids = {word: row_of(word, size) for word in dict.fromkeys(context.history_words + fact_words)}
        copy_words = [word for word, row in ids.items() if row >= size]
        ids.update(zip(copy_words, range(size, size + len(copy_words)), strict=True))
        labels = None
        if response is not None:
            unknown = self.tokenizer.unk_token_id
            labels = [
                ids.get(word, row if (row := row_of(word, size)) < size else unknown)
                for word in (*split_words(response), END_MARK)
            ]
        history_ids = [ids[word] for word in context.history_words]
        fact_ids = [ids[word] for word in fact_words]
        cues = word_cues(context, self.idf) if self.with_cues else None
        return Encoding(
            context, not isinstance(document, str), copy_words, history_ids, fact_ids, labels, cues
        )

    def collate(self, samples: Sequence[Encoding]) -> PGChatInputs:
        padding = self.tokenizer.pad_token_id
        history = _padded([sample.history_ids for sample in samples], padding)
        facts = _padded([sample.fact_ids for sample in samples], padding)
        copy_words = _padded([self.tokenizer.embedding_ids(sample.copy_words) for sample in samples], padding)
        inputs = PGChatInputs(
            {
                "input_ids": history,
                "attention_mask": (history != padding).long(),
                "fact_ids": facts,
                "fact_mask": (facts != padding).long(),
                "copy_word_ids": copy_words,
            }
        )
        if cues := [sample.cues for sample in samples if sample.cues]:
            inputs["history_cues"], inputs["fact_cues"] = (
                _padded(part, 0) for part in zip(*cues, strict=True)
            )
        if any(sample.labels for sample in samples):
            inputs["labels"] = _padded([sample.labels or [] for sample in samples], IGNORED_LABEL)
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
    ) -> list[dict[str, Any]]:
        """Choose each sample's reply from `generate`'s output: `reply`, `grounded`, `facts` and `spans`.

        `dull_filter` is "threshold", "rerank" or "off"; by default, the checkpoint's rule.
        `with_candidates` adds `candidates`: all that it chose from, with `words`, `log_prob` and `chosen`.
        """
        self.check_dull_filter(dull_filter)
        n_best = self._candidates(outputs, inputs)
        modes, positions = outputs.modes.tolist(), outputs.positions.tolist()
        results = []
        for sample, ranked in zip(inputs.samples, n_best, strict=True):
            rows = list(ranked)
            for row in rows:
                positions[row] = anchored(
                    modes[row], positions[row][: len(ranked[row].words)], sample.context
                )
            if self.candidates == "faithful":
                replies = [traced(ranked[row].words, modes[row], positions[row]) for row in rows]
                rows = [rows[number] for number in Faithfulness(sample.context).best(replies)]
            row = rows[0]
            if self.dull_filter and dull_filter != "off":
                row = rows[self.dull_filter.choose([ranked[row] for row in rows], dull_filter)]
            words = ranked[row].words
            origins = (words, modes[row][: len(words)], positions[row])
            spans = render_spans(*origins, sample.context, sample.document_is_list)
            results.append(
                {
                    "reply": "".join(span["text"] for span in spans),
                    "grounded": is_grounded(traced(*origins)),
                    "facts": [single_spaced(fact) for fact in sample.context.fact_texts],
                    "spans": spans,
                }
            )
            if with_candidates:
                results[-1]["candidates"] = [
                    vars(candidate) | {"chosen": number == row} for number, candidate in ranked.items()
                ]
        return results

    def _candidates(self, outputs: Any, inputs: PGChatInputs) -> list[dict[int, Candidate]]:
        """Algorithm 1's R for each sample, best first, by row of `outputs`.

        Replies that the length limit cut short stand in only when none reached its end mark.
        """
        if getattr(outputs, "modes", None) is None:
            raise ValueError(
                "decode_replies needs the whole output of generate(return_dict_in_generate=True)"
            )
        size, known_words = self.tokenizer.generated_size, self.tokenizer.words
        end, padding = self.tokenizer.eos_token_id, self.tokenizer.pad_token_id
        sequences, owners = outputs.sequences[:, 1:].tolist(), outputs.sample_indices.tolist()
        log_probs = outputs.token_log_probs.sum(1).tolist()
        complete: list[dict[int, Candidate]] = [{} for _ in inputs.samples]
        cut_short: list[dict[int, Candidate]] = [{} for _ in inputs.samples]
        for row in outputs.sequences_scores.argsort(descending=True, stable=True).tolist():
            copy_words = inputs.samples[owners[row]].copy_words
            words = [
                known_words[token] if token < size else copy_words[token - size]
                for token in sequences[row]
                if token not in (end, padding)
            ]
            (complete if end in sequences[row] else cut_short)[owners[row]][row] = Candidate(
                words, log_probs[row]
            )
        return [ended or rest for ended, rest in zip(complete, cut_short, strict=True)]

    def check_dull_filter(self, rule: str | None) -> None:
        if rule not in (None, "off") and self.dull_filter is None:
            raise ValueError(
                f"dull_filter={rule!r}, but this model has no filter; `pgchat fit-filter` adds one"
            )

    def to_dict(self) -> dict[str, Any]:
        return {
            "processor_class": type(self).__name__,
            "auto_map": {"AutoProcessor": "processing_pgchat.PGChatProcessor"},
            "format_version": FORMAT_VERSION,
            **{name: getattr(self, name) for name in _SETTINGS},
            "dull_filter": self.dull_filter and self.dull_filter.settings(),
        }

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> list[str]:
        folder = Path(save_directory)
        folder.mkdir(parents=True, exist_ok=True)
        self.idf.save(folder / IDF_NAME)
        if self.dull_filter:
            (folder / DULL_MODEL_NAME).write_bytes(self.dull_filter.arpa)
        return super().save_pretrained(str(folder), **kwargs)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, **kwargs: Any) -> "PGChatProcessor":
        repo = str(pretrained_model_name_or_path)
        hub_options = {name: kwargs[name] for name in _HUB_OPTIONS if kwargs.get(name) is not None}

        def fetch(name: str) -> Path:
            if (path := cached_file(repo, name, **hub_options)) is None:
                raise FileNotFoundError(f"{repo} has no {name}")
            return Path(path)

        stored: Mapping[str, Any] = json.loads(fetch(PROCESSOR_NAME).read_bytes())
        check_format(stored["format_version"], FORMAT_VERSION, repo)
        return cls(
            PGChatTokenizer.from_pretrained(repo, **hub_options),
            IdfTable.load(fetch(IDF_NAME)),
            dull_filter=stored["dull_filter"] and DullFilter(fetch(DULL_MODEL_NAME), **stored["dull_filter"]),
            **{name: value for name, value in {**stored, **kwargs}.items() if name in _SETTINGS},
        )


def _padded(rows: Sequence[Any], padding: int) -> torch.Tensor:
    table = np.full((len(rows), max(1, *map(len, rows)), *np.shape(rows[0])[1:]), padding, dtype=np.int64)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(table)
