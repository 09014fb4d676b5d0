"""What hybrid retrieval computes once for a document: its passages' words and vectors."""

import hashlib
import json
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
import torch

from ..text.phrases import phrase_key
from ..text.query import Query
from .bm25 import BM25
from .embedder import Embedder
from .outline import Outline, Window

# Passages are embedded this many at a time, which bounds memory and how long a server's other work waits.
_BLOCK = 32
_QUOTED_PASSAGES = 3
_MIN_QUOTED_WORDS = 3

# Calls a function and returns its result. A server's picks the thread, or raises to cancel the work.
Runner = Callable[[Callable[[], Any]], Any]


class VectorStore(Protocol):
    """Keeps vectors between indexes. A key is a digest of the embedder and of the text that it was given."""

    def get(self, key: str) -> np.ndarray | None: ...

    def __setitem__(self, key: str, vectors: np.ndarray) -> None: ...


class PassageIndex:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.passage_vectors = torch.empty(0)  # [passages, size], once embedded
        self.unit_vectors = torch.empty(0)  # [units, size], and zero for headings
        self.skipped = np.zeros(len(outline.passages), dtype=bool)  # the passages left without vectors

    @cached_property
    def windows(self) -> list[Window]:
        """One for each passage."""
        return [self.outline.window(units) for units in self.outline.passages]

    @cached_property
    def bm25(self) -> BM25:
        return BM25([window.text for window in self.windows])

    def embed(
        self,
        embedder: Embedder,
        store: VectorStore | None = None,
        progress: Callable[[int, int], object] = lambda done, total: None,
        earlier: Iterable["PassageIndex"] = (),
        run: Runner = operator.call,
        only_copy: bool = False,
    ) -> "PassageIndex":
        """Each part is embedded by itself, so its vectors do not depend on what else the document holds.

        A part that one of the `earlier` indexes has is therefore copied from it. `run` embeds each block.
        With `only_copy`, the other parts are skipped.
        """
        outline, size = self.outline, embedder.transformer.config.hidden_size
        self.passage_vectors = torch.zeros(len(outline.passages), size)
        self.unit_vectors = torch.zeros(len(outline.units), size, dtype=torch.float16)
        known = {named: (index, part) for index in earlier for named, part in index._parts()}
        for named, part in self._parts():
            if named in known:
                self._copy(part, *known[named])
                progress(part.stop, len(outline.passages))
                continue
            if only_copy:
                self.skipped[part.start : part.stop] = True
                continue
            for start in part[::_BLOCK]:
                block = range(start, min(start + _BLOCK, part.stop))
                units = [unit for passage in block for unit in outline.passages[passage]]
                key = "" if store is None else self._key(embedder, block)
                vectors = None if store is None else store.get(key)
                if vectors is None or vectors.shape != (len(block) + len(units), size):
                    vectors = run(partial(self.vectors_of, embedder, block))
                    if store is not None:
                        store[key] = vectors
                self.passage_vectors[block.start : block.stop] = torch.tensor(vectors[: len(block)])
                self.unit_vectors[units] = torch.tensor(vectors[len(block) :])
                progress(block.stop, len(outline.passages))
        return self

    def word_scores(self, query: Query) -> np.ndarray:
        """Each passage's score where there are no vectors. The latest turn counts most."""
        return self.bm25.scores(query.latest) + self.bm25.scores(query.text) / 2

    def quoted_in(self, reply: str) -> list[int]:
        """The units that an earlier reply quoted, likeliest passage first."""
        said = phrase_key(reply)
        if not said.strip():
            return []
        best = np.argsort(-self.bm25.scores(reply), kind="stable")[:_QUOTED_PASSAGES]
        units = (unit for passage in best for unit in self.outline.passages[passage])
        keys = ((unit, phrase_key(self.outline.text(unit))) for unit in units)
        return [unit for unit, key in keys if _holds(said, key) or _holds(key, said)]

    def _parts(self) -> list[tuple[tuple[str | None, str], range]]:
        """The name and text of each part that has passages and was not skipped, and those passages."""
        document, parts = self.outline.document, enumerate(self.outline.part_passages)
        return [
            ((document.name(part), document.parts[part]), run)
            for part, run in parts
            if run and not self.skipped[run.start]
        ]

    def _copy(self, part: range, other: "PassageIndex", its_part: range) -> None:
        self.passage_vectors[part.start : part.stop] = other.passage_vectors[its_part.start : its_part.stop]
        self.unit_vectors[self._units(part)] = other.unit_vectors[other._units(its_part)]

    def _units(self, part: range) -> slice:
        return slice(self.outline.passages[part[0]].start, self.outline.passages[part[-1]].stop)

    @torch.inference_mode()
    def vectors_of(self, embedder: Embedder, block: Sequence[int]) -> np.ndarray:
        """The passages' vectors, then their own units'. A window also shows its heading and lead-ins."""
        passages, shown = embedder.passages([self.windows[passage] for passage in block])
        own = [
            rows[-len(self.outline.passages[passage]) :] for passage, rows in zip(block, shown, strict=True)
        ]
        return torch.cat([passages, *own]).half().cpu().numpy()

    def _key(self, embedder: Embedder, block: Sequence[int]) -> str:
        texts = [(self.windows[passage].text, self.windows[passage].offsets) for passage in block]
        return hashlib.sha256(json.dumps([embedder.fingerprint, texts]).encode()).hexdigest()


def _holds(text: str, phrase: str) -> bool:
    return phrase.count(" ") > _MIN_QUOTED_WORDS and phrase in text
