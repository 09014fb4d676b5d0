"""Finding in a document the quote that a person's reply gave or paraphrased, to train on."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..layers.reader_inputs import Intent
from ..retrieval.bm25 import terms
from ..retrieval.outline import Outline
from ..retrieval.passage_index import PassageIndex
from ..text.phrases import find_phrase, phrase_key
from ..text.terms import is_content
from ..text.units import HEADER, HEADING
from .quotes import MAX_UNITS, Quote

_SEARCHED_PASSAGES = 4
_STOP_WORD_WEIGHT = 0.2
# Under this weighted F1, a reply is not taken to come from the document.
_MIN_OVERLAP = 0.3
# A shorter answer, such as "two days", may stand elsewhere by chance.
_MIN_DISTINCTIVE_WORDS = 3


class Target(NamedTuple):
    """What a model with a reader should make of one turn. With no `quote`, a question has no answer."""

    intent: Intent = Intent.QUESTION
    quote: Sequence[int] = ()  # units
    answer_units: Sequence[int] = ()  # those that hold the answer, in the quote or elsewhere
    answer: tuple[int, int, int] | None = None  # a unit, and the start and end of the answer in its text


def find_quote(index: PassageIndex, response: str, part: int | None = None) -> list[int]:
    """The run of units that overlaps `response` most, in `part` if that is given; none if too little does."""
    outline, wanted = index.outline, _weights(response)
    passages = range(len(outline.passages)) if part is None else outline.part_passages[part]
    scores = index.bm25.scores(response)[passages.start : passages.stop]
    likeliest = (passages[rank] for rank in (-scores).argsort(kind="stable")[:_SEARCHED_PASSAGES])
    best, least = range(0), _MIN_OVERLAP
    for first in dict.fromkeys(unit for passage in likeliest for unit in outline.passages[passage]):
        words = Counter[str]()
        for last in range(first, first + MAX_UNITS):
            if (last > first and not outline.follows(last)) or words.total() > 3 * wanted.total():
                break
            words.update(_weights(outline.text(last)))
            if (overlap := 2 * (words & wanted).total() / (words.total() + wanted.total() + 1e-9)) > least:
                best, least = range(first, last + 1), overlap
    return list(best)


def target_for(outline: Outline, quote: Sequence[int], answers: Sequence[str], intent: Intent) -> Target:
    """Where `answers` stand: in the quote, and for distinctive ones anywhere in its part of the document."""
    quote = [unit for unit in quote if outline.units[unit].kind != HEADING]
    if not quote:
        return Target(intent)
    found = [
        (unit, *span) for text in answers for unit in quote if (span := find_phrase(text, outline.text(unit)))
    ]
    body = [unit for unit in quote if outline.units[unit].kind != HEADER]
    holding = {unit for unit, _, _ in found} or set(body or quote)
    if keys := [phrase_key(text) for text in answers if len(text.split()) >= _MIN_DISTINCTIVE_WORDS]:
        passages = outline.part_passages[outline.units[quote[0]].part]
        units = (unit for passage in passages for unit in outline.passages[passage])
        holding.update(unit for unit in units if any(key in _key(outline.text(unit)) for key in keys))
    return Target(intent, quote, sorted(holding), found[0] if found else None)


def closest_quote(outline: Outline, quotes: Iterable[Quote], wanted: Collection[int]) -> Quote | None:
    """Of the allowed `quotes`, the one with the highest F1 on words; None if none shares a unit."""

    def overlap(quote: Quote) -> float:
        shared = outline.length(unit for unit in quote if unit in wanted)
        return shared / (outline.length(quote) + outline.length(wanted))

    return max((quote for quote in quotes if overlap(quote)), key=overlap, default=None)


_key = lru_cache(maxsize=2**14)(phrase_key)


@lru_cache(maxsize=2**14)
def _weights(text: str) -> Counter[str]:
    weights = Counter[str]()
    for word, term in zip(phrase_key(text).split(), terms(phrase_key(text)), strict=False):
        weights[term] += 1 if is_content(word) else _STOP_WORD_WEIGHT  # type: ignore[assignment]
    return weights
