"""A document's units, grouped into the passages that retrieval ranks and the reader reads."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from ..text.phrases import phrase_key
from ..text.units import HEADING, SENTENCE, split_units
from ..text.words import single_spaced
from .context import Collection

_PASSAGE_WORDS = 45
# A list is kept in one passage up to this length, so that it can be quoted whole.
_LIST_WORDS = 90
# A paragraph starts a new passage once the passage so far has this many words.
_MIN_PASSAGE_WORDS = 20
# Text with no sentence ends, such as a transcript, is cut into fragments that the reader can take.
_MAX_UNIT_CHARACTERS = 1200
_FRAGMENT = re.compile(r"\S.{0,350}(?<=\S)(?=\s|$)|\S{1,350}", re.DOTALL)
_OUTER_HEADINGS = 2
_OUTER_HEADING_WORDS = 10
_HEADING_WORDS = 40
# Marks a document's first passage, so that the reader knows it for the answer to "What is this about?".
_OPENING = "overview"


class Entry(NamedTuple):
    """A `text.units.Unit` of one of the document's parts. `lead` and `heading` index the whole outline."""

    part: int
    start: int
    end: int
    kind: str
    headings: tuple[str, ...]
    page: int | None
    block: int
    lead: int | None
    heading: int | None  # the nearest one above it
    length: int  # in words
    cut_before: bool = False
    cut_after: bool = False


class Window(NamedTuple):
    """Units as one text for a transformer: the file's title and outer headings, then `units` at `offsets`."""

    text: str
    units: list[int]
    offsets: list[tuple[int, int]]


class Outline:
    """`passages` are runs of `units`. None holds a heading or reaches over one."""

    def __init__(self, document: Collection) -> None:
        self.document = document
        self.units: list[Entry] = []
        self.passages: list[range] = []
        self.part_passages: list[range] = []
        self._windows: dict[int, Window] = {}
        for part, text in enumerate(document.parts):
            first_unit, first_passage = len(self.units), len(self.passages)
            self.units += _entries(part, text, first_unit)
            self.passages += self._passages(first_unit)
            self.part_passages.append(range(first_passage, len(self.passages)))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_windows": {}}

    def text(self, unit: int) -> str:
        entry = self.units[unit]
        return self.document.parts[entry.part][entry.start : entry.end]

    def leads(self, unit: int) -> list[int]:
        """The units that must stand before `unit` in a quote, outermost first."""
        chain: list[int] = []
        while (lead := self.units[unit].lead) is not None:
            chain.append(unit := lead)
        return chain[::-1]

    def follows(self, unit: int) -> bool:
        """Whether `unit` goes on from the one before it, with no heading or end of file between them."""
        if not 0 < unit < len(self.units):
            return False
        previous, entry = self.units[unit - 1 : unit + 1]
        return previous.part == entry.part and HEADING not in (previous.kind, entry.kind)

    def passage_of(self, unit: int) -> int:
        return bisect_right(self.passages, unit, key=lambda passage: passage.start) - 1

    def overlapping(self, part: int, start: int, end: int) -> range:
        """The units that share a character with `parts[part][start:end]`."""
        first = bisect_right(self.units, (part, start), key=lambda entry: (entry.part, entry.end))
        return range(first, bisect_left(self.units, (part, end), key=lambda entry: (entry.part, entry.start)))

    def nearest(self, part: int, position: int) -> int | None:
        """The unit at a place in a part, or else the next one, or else the last. None if it has no unit."""
        following = bisect_right(self.units, (part, position), key=lambda entry: (entry.part, entry.end))
        nearby = (unit for unit in (following, following - 1) if 0 <= unit < len(self.units))
        return next((unit for unit in nearby if self.units[unit].part == part), None)

    def window(self, units: Sequence[int]) -> Window:
        """`units` of one section, in order, behind their heading and their lead-ins."""
        first = self.units[units[0]]
        above = [] if first.heading is None else [first.heading]
        shown = sorted({*above, *(lead for unit in units for lead in self.leads(unit)), *units})
        is_opening = units[0] == self.passages[self.part_passages[first.part].start].start
        path = [*self._outer_path(first), *[_OPENING] * is_opening]
        text = " > ".join(path) + (" > " if above else ": ") * bool(path)
        offsets = []
        for unit in shown:
            is_heading = self.units[unit].kind == HEADING
            words = _first_words(self.text(unit), _HEADING_WORDS) if is_heading else self.text(unit)
            offsets.append((len(text), len(text) + len(words)))
            text += words + (": " if is_heading else " ")
        return Window(text, shown, offsets)

    def passage_window(self, passage: int) -> Window:
        if passage not in self._windows:
            self._windows[passage] = self.window(self.passages[passage])
        return self._windows[passage]

    def windows(self, passages: Iterable[int], max_words: int) -> list[Window]:
        """The passages in document order. Neighbours in one section share a window, up to `max_words`."""
        runs: list[range] = []
        for units in (self.passages[passage] for passage in sorted(passages)):
            is_neighbour = runs and runs[-1].stop == units.start and self.follows(units.start)
            if is_neighbour and self.length(range(runs[-1].start, units.stop)) <= max_words:
                runs[-1] = range(runs[-1].start, units.stop)
            else:
                runs.append(units)
        return [self.window(run) for run in runs]

    def within(self, ranked: Iterable[int], max_words: int) -> list[int]:
        """The first of these passages, up to the one that reaches `max_words`. None is cut."""
        taken = []
        for passage in ranked:
            if max_words <= 0:
                break
            taken.append(passage)
            max_words -= max(_MIN_PASSAGE_WORDS, self.length(self.passages[passage]))
        return taken

    def length(self, units: Iterable[int]) -> int:
        return sum(self.units[unit].length for unit in units)

    @cached_property
    def _titles(self) -> list[str]:
        stems = (
            PurePosixPath(self.document.name(part) or "").stem for part in range(len(self.document.parts))
        )
        return [re.sub(r"[\W_]+", " ", stem).strip() for stem in stems]

    def _outer_path(self, entry: Entry) -> list[str]:
        """The title, the topmost heading and those just above the nearest one, each once."""
        outer, title = entry.headings[:-1], self._titles[entry.part]
        if phrase_key(title) in phrase_key(" ".join(entry.headings[:1])):
            title = ""
        path = dict.fromkeys([title, *outer[:1], *outer[-_OUTER_HEADINGS + 1 :]])
        return [_first_words(heading, _OUTER_HEADING_WORDS) for heading in path if heading]

    def _passages(self, first: int) -> Iterator[range]:
        start, words = first, 0
        for unit in range(first, len(self.units)):
            entry = self.units[unit]
            if entry.kind == HEADING or (unit > start and self._starts_passage(unit, words)):
                if unit > start:
                    yield range(start, unit)
                start, words = unit + (entry.kind == HEADING), 0
            words += entry.length * (entry.kind != HEADING)
        if len(self.units) > start:
            yield range(start, len(self.units))

    def _starts_passage(self, unit: int, words: int) -> bool:
        previous, entry = self.units[unit - 1 : unit + 1]
        if entry.lead == unit - 1:
            return False
        if entry.kind != SENTENCE:
            return words + entry.length > _LIST_WORDS
        is_lead_in = unit + 1 < len(self.units) and self.units[unit + 1].lead == unit
        if entry.block != previous.block or is_lead_in:
            return words >= _MIN_PASSAGE_WORDS
        return words >= _MIN_PASSAGE_WORDS and words + entry.length > _PASSAGE_WORDS + _MIN_PASSAGE_WORDS // 2


def _entries(part: int, text: str, first: int) -> list[Entry]:
    entries: list[Entry] = []
    indices: list[int] = []  # of each unit's last entry
    heading = None
    for unit in split_units(text):
        spans = [(unit.start, unit.end)]
        if unit.end - unit.start > _MAX_UNIT_CHARACTERS and unit.kind != HEADING:
            spans = [found.span() for found in _FRAGMENT.finditer(text, unit.start, unit.end)]
        lead = None if unit.lead is None else indices[unit.lead]
        for start, end in spans:
            layout = (unit.kind, unit.headings, unit.page, unit.block, lead, heading)
            length = len(text[start:end].split())
            entries.append(Entry(part, start, end, *layout, length, start > unit.start, end < unit.end))
        indices.append(first + len(entries) - 1)
        if unit.kind == HEADING:
            heading = indices[-1]
    return entries


def _first_words(text: str, count: int) -> str:
    return " ".join(single_spaced(text[: 20 * count]).split()[:count])
