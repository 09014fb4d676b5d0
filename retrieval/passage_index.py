"""What hybrid retrieval computes once for a document: its passages' words and vectors."""

import hashlib
import json
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import numpy as np
import torch

from ..files.cache import DiskCache
from ..files.progress import progress_bar
from ..layers.kernels.cores import can_share, free_cores, on_each_core
from ..text.phrases import phrase_key
from ..text.query import Query
from .bm25 import BM25
from .embedder import Embedder
from .outline import Outline
from .ranking import best_first
from .splitting import count_words

# In passages: what a core embeds at once, what one entry of the cache holds, and a core's part in one step.
_GROUP, _BLOCK, _PASSAGES_PER_CORE = 10, 32, 80
_QUOTED_PASSAGES = 3
_MIN_QUOTED_WORDS = 3

# Calls a function and returns its result. A server's picks the thread, or raises to cancel the work.
Runner = Callable[[Callable[[], Any]], Any]


class PassageIndex:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.passage_vectors = torch.empty(0)  # [passages, size], once embedded
        self.unit_vectors = torch.empty(0)  # [units, size], and zero for headings
        self.skipped = np.zeros(len(outline.passages), dtype=bool)  # the passages left without vectors

    @cached_property
    def bm25(self) -> BM25:
        return count_words(self.outline)

    def embed(
        self,
        embedder: Embedder,
        cache: DiskCache | None = None,
        earlier: Iterable["PassageIndex"] = (),
        run: Runner = operator.call,
        only_copy: bool = False,
    ) -> "PassageIndex":
        """A part's vectors do not depend on what else the document holds.

        A part that one of the `earlier` indexes has is therefore copied from it. `run` embeds each batch.
        With `only_copy`, the other parts are skipped.
        """
        outline, size = self.outline, embedder.transformer.config.hidden_size
        self.passage_vectors = torch.zeros(len(outline.passages), size)
        self.unit_vectors = torch.zeros(len(outline.units), size, dtype=torch.float16)
        known = {named: (index, part) for index in earlier for named, part in index._parts()}
        blocks = []
        for named, part in self._parts():
            if named in known:
                self._copy(part, *known[named])
            elif only_copy:
                self.skipped[part.start : part.stop] = True
            else:
                blocks += [part[start : start + _BLOCK] for start in range(0, len(part), _BLOCK)]
        missing = []
        for block in blocks:
            if cache and (stored := cache.get(self._key(embedder, block))):
                self._fill(block, np.frombuffer(stored, np.float16).reshape(-1, size))
            else:
                missing.append(block)
        self._embed_blocks(missing, embedder, cache, run)
        return self

    def _embed_blocks(
        self, blocks: list[range], embedder: Embedder, cache: DiskCache | None, run: Runner
    ) -> None:
        with progress_bar(desc="Indexing", total=sum(map(len, blocks)), unit=" passages") as bar:
            for batch in _batches(blocks, _PASSAGES_PER_CORE * free_cores()):
                vectors = iter(run(partial(self.vectors_of, embedder, list(chain(*batch)))))
                for block in batch:
                    self._fill(block, own := np.concatenate(list(islice(vectors, len(block)))))
                    if cache:
                        cache[self._key(embedder, block)] = own.tobytes()
                    bar.update(len(block))

    def word_scores(self, query: Query) -> np.ndarray:
        """Each passage's score where there are no vectors. The latest turn counts most."""
        return self.bm25.scores(query.latest) + self.bm25.scores(query.text) / 2

    def best_in_section(self, scores: np.ndarray) -> np.ndarray:
        """For each passage, the highest of the passages' `scores` between the same two headings."""
        best = np.maximum.reduceat(scores, np.flatnonzero(self._opens_section))
        return best[self._opens_section.cumsum() - 1]

    @cached_property
    def _opens_section(self) -> np.ndarray:
        return np.array([not self.outline.follows(run.start) for run in self.outline.passages], dtype=bool)

    def quoted_in(self, reply: str) -> list[int]:
        """The units that an earlier reply quoted, likeliest passage first."""
        said = phrase_key(reply)
        if not said.strip():
            return []
        best = best_first(self.bm25.scores(reply), _QUOTED_PASSAGES)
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

    @torch.no_grad()
    def vectors_of(self, embedder: Embedder, passages: Sequence[int]) -> list[np.ndarray]:
        """For each passage, its vector and then its units'. A window also shows a heading and lead-ins."""

        def embed(some: Sequence[int]) -> list[np.ndarray]:
            windows = list(map(self.outline.passage_window, some))
            return [
                torch.cat([vector[None], shown[-len(self.outline.passages[passage]) :]]).half().cpu().numpy()
                for passage, vector, shown in zip(some, *embedder.passages(windows), strict=True)
            ]

        if not can_share(embedder.transformer.device):
            return embed(passages) if passages else []
        groups = [passages[start : start + _GROUP] for start in range(0, len(passages), _GROUP)]
        return list(chain(*on_each_core(embed, groups)))

    def _fill(self, block: range, vectors: np.ndarray) -> None:
        """`vectors` are those of `vectors_of`, end to end."""
        runs = self.outline.passages[block.start : block.stop]
        is_unit = np.array([row > 0 for run in runs for row in range(1 + len(run))])
        self.passage_vectors[block.start : block.stop] = torch.from_numpy(vectors[~is_unit])
        self.unit_vectors.numpy()[list(chain(*runs))] = vectors[is_unit]

    def _key(self, embedder: Embedder, block: range) -> bytes:
        windows = [(self.outline.passage_window(one), self.outline.passages[one]) for one in block]
        texts = [(window.text, window.offsets, len(units)) for window, units in windows]
        return hashlib.sha256(
            json.dumps([embedder.fingerprint, embedder.is_approximate, texts]).encode()
        ).digest()


def _batches(blocks: Iterable[range], size: int) -> Iterator[list[range]]:
    """Small files share a batch of up to `size` passages."""
    batch: list[range] = []
    for block in blocks:
        if batch and sum(map(len, [*batch, block])) > size:
            yield batch
            batch = []
        batch.append(block)
    if batch:
        yield batch


def _holds(text: str, phrase: str) -> bool:
    return phrase.count(" ") > _MIN_QUOTED_WORDS and phrase in text
