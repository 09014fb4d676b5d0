"""Retrieved windows as the reader's word pieces, with the way back to units, words and characters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..layers.reader_inputs import Mark
from ..text.pieces import Pieces, WordPieces
from ..text.units import HEADING
from ..text.words import word_offsets
from .hybrid import WindowContext
from .outline import Window

_MAX_QUERY_PIECES = 150
_MAX_WINDOW_PIECES = 350


class _Location(NamedTuple):
    """Where a unit was read."""

    window: int
    pieces: Pieces  # the window's
    first_piece: int  # the index of `pieces.ids[0]` among the sample's
    start: int  # of the unit in the window's text
    end: int


class WindowPieces:
    """Each window is [CLS] query [SEP] text [SEP]. With no window, the query is read alone."""

    def __init__(self, context: WindowContext, tokenizer: WordPieces) -> None:
        self.context, self.query = context, context.query
        windows = context.windows or [Window("", [], [])]
        (self._asked,) = tokenizer.split([self.query.text], _MAX_QUERY_PIECES)
        self.ids: list[int] = []
        self.marks: list[int] = []
        self.lengths: list[int] = []
        locations: dict[int, _Location] = {}
        opening = [tokenizer.start_id, *self._asked.ids, tokenizer.end_id]
        split = tokenizer.split([window.text for window in windows], _MAX_WINDOW_PIECES)
        for index, (window, pieces) in enumerate(zip(windows, split, strict=True)):
            for unit, offsets in zip(window.units, window.offsets, strict=True):
                locations.setdefault(unit, _Location(index, pieces, len(self.ids) + len(opening), *offsets))
            self.ids += [*opening, *pieces.ids, tokenizer.end_id]
            self.marks += [*self._query_marks(), *self._window_marks(window, pieces), Mark.TEXT]
            self.lengths.append(len(opening) + len(pieces.ids) + 1)
        self._locations = [locations[unit] for unit in context.units]

    def arrays(self) -> dict[str, np.ndarray]:
        """Those of `ReaderInputs` that do not depend on what the decoder's tokens are."""
        outline, units = self.context.outline, self.context.units
        leads = np.zeros((len(units), len(units)), dtype=np.int64)
        for fact, unit in enumerate(units):
            leads[fact, np.searchsorted(units, outline.leads(unit)).astype(int)] = 1
        is_text = np.array([outline.units[unit].kind != HEADING for unit in units], dtype=np.int64)
        return {
            "piece_ids": np.array(self.ids),
            "piece_marks": np.array(self.marks),
            "window_lengths": np.array(self.lengths),
            "unit_pieces": self.unit_ranges() * is_text[:, None],
            "unit_windows": np.array([location.window for location in self._locations], dtype=np.int64),
            "unit_leads": leads,
        }

    def unit_ranges(self) -> np.ndarray:
        return _table(
            [
                self.covering(fact, 0, location.end - location.start)
                for fact, location in enumerate(self._locations)
            ]
        )

    def word_ranges(self) -> np.ndarray:
        texts = self.context.fact_texts
        return _table(
            [self.covering(fact, *word) for fact, text in enumerate(texts) for word in word_offsets(text)]
        )

    def history_ranges(self, tokens: int) -> np.ndarray:
        """The latest turn's words have their own pieces. The end mark, and any word before, has [CLS]."""
        words = [self._asked.covering(*word) for word in word_offsets(self.query.latest)]
        ranges = [*[(0, 1)] * tokens, *((start + 1, end + 1) for start, end in words), (0, 1)]
        return _table(ranges[len(ranges) - tokens :])

    def covering(self, fact: int, start: int, end: int) -> tuple[int, int]:
        """The pieces of a fact's characters `start:end`."""
        location = self._locations[fact]
        first, last = location.pieces.covering(
            location.start + start, min(location.start + end, location.end)
        )
        return location.first_piece + first, location.first_piece + last

    def characters(self, fact: int, first: int, last: int) -> tuple[int, int]:
        """Start and end in a fact's text of the pieces from `first` to `last`, both included."""
        location = self._locations[fact]
        offsets = location.pieces.offsets
        return offsets[first - location.first_piece][0] - location.start, offsets[
            last - location.first_piece
        ][1] - location.start

    def _query_marks(self) -> list[int]:
        marks: list[int] = [Mark.LATEST_TURN] * (len(self._asked.ids) + 2)
        for age, turn in enumerate(self.query.turns[1:], start=1):
            start, end = self._asked.covering(*turn)
            marks[start + 1 : end + 1] = [Mark.EARLIER_REPLY if age % 2 else Mark.EARLIER_USER_TURN] * (
                end - start
            )
        return marks

    def _window_marks(self, window: Window, pieces: Pieces) -> list[int]:
        marks: list[int] = [Mark.HEADINGS] * len(pieces.ids)
        for unit, offsets in zip(window.units, window.offsets, strict=True):
            if self.context.outline.units[unit].kind != HEADING:
                start, end = pieces.covering(*offsets)
                marks[start:end] = [Mark.QUOTED_TEXT if unit in self.context.quoted else Mark.TEXT] * (
                    end - start
                )
        return marks


def _table(ranges: Sequence[tuple[int, int]]) -> np.ndarray:
    return np.array(ranges, dtype=np.int64).reshape(-1, 2)
