"""Retrieval by meaning and by words together, for a model with a reader."""

import operator
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from ..files.cache import DiskCache
from ..text.query import Query
from ..text.sentences import Passage
from .context import Collection, Context, Conversation
from .embedder import Embedder
from .outline import Outline, Window
from .overview import asks_for_overview
from .own_files import were_read
from .passage_index import PassageIndex, Runner
from .ranking import best_first
from .spelling import corrected
from .splitting import split_document

# What retrieval knows of each unit, and each one's weight in the unit's score. The model gets them all.
FEATURE_WEIGHTS = {
    "passage_similarity": 0.05,  # to the whole query
    "passage_similarity_to_latest": 0.0,  # to the latest turn alone
    "unit_similarity": 0.4,
    "unit_similarity_to_latest": 0.3,
    "bm25": 0.2,
    "section_similarity": 0.25,  # that of the best passage under the same heading
    "in_last_part": 0.03,  # the file that the last reply quoted
    "in_last_section": 0.02,
    "in_last_reply": 0.0,
    "after_last_reply": 0.03,
}
_WEIGHTS = np.array(list(FEATURE_WEIGHTS.values()), dtype=np.float32)
_IS_UNIT_SIMILARITY = np.array([name.startswith("unit_") for name in FEATURE_WEIGHTS])
# Only this many of the best passages have their units scored.
_SHORTLIST = 40
_WINDOW_WORDS = 170
# Embedding more text than this takes minutes. Unless it is from files, a turn embeds only a shortlist.
_MAX_EMBEDDED_CHARACTERS = 2_000_000
_EMBEDDED_FOR_A_TURN = 64
# The indexes of the latest documents are kept, up to both of these limits.
_MAX_RECENT = 32
_MAX_RECENT_CHARACTERS = 40_000_000


@dataclass(frozen=True)
class WindowContext(Context):
    """Facts that the reader takes as `windows`. Fact i is the outline's unit `units[i]`."""

    query: Query
    outline: Outline
    windows: list[Window]
    units: list[int]
    quoted: list[int]  # the units that the last reply quoted
    features: np.ndarray | None  # [units, features]
    short_turn_vector: Tensor | None = None  # of `query.short_turn`, if it was embedded

    @classmethod
    def of(
        cls,
        conversation: Conversation,
        index: PassageIndex,
        passages: Sequence[int],
        quoted: list[int],
        features: Callable[[list[int]], np.ndarray] | None = None,
        query: Query | None = None,
    ) -> "WindowContext":
        outline = index.outline
        windows = outline.windows(passages, _WINDOW_WORDS)
        units = sorted({unit for window in windows for unit in window.units})
        facts = [
            Passage(entry.part, entry.start, entry.end, []) for entry in map(outline.units.__getitem__, units)
        ]
        table = features(units) if features else None
        query = query or conversation.query
        return cls(conversation, outline.document, facts, query, outline, windows, units, quoted, table)


class HybridRetriever:
    """Several threads may index documents at once."""

    name = "hybrid"

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._lock = threading.Lock()
        # An index can be found for as long as it is held, recent, or in a caller's hands.
        self._indexes: WeakValueDictionary[Collection, PassageIndex] = WeakValueDictionary()
        self._held: PassageIndex | None = None
        self._recent: list[PassageIndex] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts with no indexes, and a lock of its own."""
        return type(self), (self.embedder,)

    def set_precision(self, precision: str) -> None:
        """If it changes, the indexes made so far are dropped."""
        if precision != self.embedder.precision:
            with self._lock:
                self._indexes.clear()
                self._held, self._recent = None, []
        self.embedder.precision = precision

    def hold(
        self, document: Collection, run_text: Runner = operator.call, run_model: Runner = operator.call
    ) -> PassageIndex:
        """Index the owner's files. They replace the last ones held, and no other document can evict them."""
        index = self.index(document, run_text, run_model, is_from_files=True)
        with self._lock:
            self._held, self._recent = index, [other for other in self._recent if other is not index]
        return index

    def index(
        self,
        document: Collection,
        run_text: Runner = operator.call,
        run_model: Runner = operator.call,
        is_from_files: bool = False,
    ) -> PassageIndex:
        """Only the parts that no index in memory has are embedded. The runners split and embed them."""
        with self._lock:
            index = self._indexes.get(document)
        if index is None or index.skipped.any():
            is_from_files = is_from_files or were_read(document)
            if index is None or is_from_files:
                index = self._embedded(_split(document, run_text), run_model, is_from_files)
        with self._lock:
            self._indexes[index.outline.document] = index
            if index is not self._held:
                self._keep_recent(index)
        return index

    def _embedded(self, index: PassageIndex, run: Runner, is_from_files: bool) -> PassageIndex:
        with self._lock:
            earlier, held = list(self._indexes.values()), [self._held] if self._held else []
        if is_from_files:
            index.embed(self.embedder, cache := DiskCache(), held, run)
            cache.prune()
            return index
        known = {text for each in held for text in each.outline.document.parts}
        size = sum(len(text) for text in index.outline.document.parts if text not in known)
        is_long = size > _MAX_EMBEDDED_CHARACTERS
        return index.embed(self.embedder, earlier=held if is_long else earlier, run=run, only_copy=is_long)

    def _keep_recent(self, index: PassageIndex) -> None:
        recent = [*(other for other in self._recent if other is not index), index][-_MAX_RECENT:]
        while sum(len(text) for each in recent for text in each.outline.document.parts) > (
            _MAX_RECENT_CHARACTERS
        ):
            del recent[0]
        self._recent = recent

    def retrieve(self, conversation: Conversation, document: Collection, max_tokens: int) -> WindowContext:
        index = self.index(document)
        query = conversation.query
        query = query.with_latest(corrected(query.latest, index.bm25, self.embedder.pieces))
        scorer = Scorer(self.embedder, index, query)
        passages = index.outline.within(scorer.ranked_passages(), max_tokens)
        _, latest = scorer.vectors
        if passages and 0 not in passages and asks_for_overview(latest, self.embedder):
            passages.append(0)
        context = WindowContext.of(conversation, index, passages, scorer.quoted, scorer.features, query)
        return replace(context, short_turn_vector=scorer.short_turn_vector)

    def outline(self, document: Collection) -> Outline:
        return self.index(document).outline

    def save(self, folder: Path) -> None:
        self.embedder.save(folder)


def _split(document: Collection, run: Runner = operator.call) -> PassageIndex:
    """With its words counted already, so that the first question does not wait for that."""
    outline, bm25 = run(partial(split_document, document))
    outline.document = document  # not the copy that another process sends back
    index = PassageIndex(outline)
    index.bm25 = bm25
    return index


class Scorer:
    """One query against one document."""

    @torch.inference_mode()
    def __init__(self, embedder: Embedder, index: PassageIndex, query: Query) -> None:
        self.index, self.outline = index, index.outline
        self.quoted = index.quoted_in(query.last_reply)
        # In one pass, as a pass over a few words costs nearly as much as one over all three.
        texts = list(dict.fromkeys([query.text, query.latest, query.short_turn or query.latest]))
        vectors = dict(zip(texts, embedder.queries(texts).cpu(), strict=True))
        self.vectors = torch.stack([vectors[query.text], vectors[query.latest]])
        self.short_turn_vector = vectors[query.short_turn] if query.short_turn else None
        self.similarities = (index.passage_vectors @ self.vectors.T).numpy()  # [passages, 2]
        self.bm25 = index.bm25.scores(query.latest)
        self._late_vectors: dict[int, Tensor] = {}  # by unit
        if index.skipped.any():
            self._embed_shortlist(embedder, query)
        self.section_similarities = index.best_in_section(self.similarities[:, 0])

    def _embed_shortlist(self, embedder: Embedder, query: Query) -> None:
        """For this turn alone, so that no reply depends on what was asked before."""
        scores = self.index.word_scores(query)
        ranked = best_first(np.where(self.index.skipped, scores, -1), _EMBEDDED_FOR_A_TURN)
        wanted = dict.fromkeys([0, *ranked, *self._near_last_quote()])
        passages = [passage for passage in wanted if self.index.skipped[passage]]
        for passage, own in zip(passages, self.index.vectors_of(embedder, passages), strict=True):
            vectors = torch.from_numpy(own)
            self.similarities[passage] = (self.vectors @ vectors[0].float()).numpy()
            self._late_vectors.update(zip(self.outline.passages[passage], vectors[1:], strict=True))

    def _near_last_quote(self) -> range:
        if not self.quoted:
            return range(0)
        last = self.outline.passage_of(max(self.quoted))
        return range(len(self.outline.passages))[last : last + 2]

    def ranked_passages(self) -> list[int]:
        """The shortlist, by each passage's best unit."""
        weights = _WEIGHTS[:2] + _WEIGHTS[_IS_UNIT_SIMILARITY]
        rough = self.similarities @ weights + FEATURE_WEIGHTS["bm25"] * self.bm25
        rough += FEATURE_WEIGHTS["section_similarity"] * self.section_similarities
        shortlist = list(dict.fromkeys([*best_first(rough, _SHORTLIST), *self._near_last_quote()]))
        runs = [self.outline.passages[passage] for passage in shortlist]
        scores = self.features([unit for run in runs for unit in run]) @ _WEIGHTS
        best = [part.max() for part in np.split(scores, np.cumsum([len(run) for run in runs]))[:-1]]
        return [shortlist[rank] for rank in np.argsort(np.negative(best), kind="stable")]

    @torch.inference_mode()
    def features(self, units: list[int]) -> np.ndarray:
        """[units, features], in the order of `FEATURE_WEIGHTS`."""
        passages = [max(0, self.outline.passage_of(unit)) for unit in units]
        vectors = self.index.unit_vectors[units]
        for row, unit in enumerate(units):
            if unit in self._late_vectors:
                vectors[row] = self._late_vectors[unit]
        own = (vectors.float() @ self.vectors.T).numpy()
        flags = np.array([self._nearness(unit) for unit in units]).reshape(-1, 4)
        sections = self.section_similarities[passages, None]
        table = [self.similarities[passages], own, self.bm25[passages, None], sections, flags]
        return np.concatenate(table, 1, dtype=np.float32)

    def _nearness(self, unit: int) -> tuple[bool, ...]:
        if not self.quoted:
            return (False,) * 4
        entry, last = self.outline.units[unit], self.outline.units[self.quoted[0]]
        in_part, is_quoted = entry.part == last.part, unit in self.quoted
        follows = unit - 1 in self.quoted and not is_quoted
        return in_part, in_part and entry.heading == last.heading, is_quoted, follows
