"""A reply's words to readable text, in spans that say where each piece came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spacy.lang.en.stop_words import STOP_WORDS

from ..retrieval.context import Context
from ..text.detokenizing import needs_space, recased
from ..text.sentences import Passage
from ..text.words import single_spaced

Span = dict[str, Any]

# In the order of the model's modes.
SOURCES = GENERATED, HISTORY, DOCUMENT = ("generated", "history", "document")


class Location(NamedTuple):
    """Where a source token stands: word `number` of `passage`, at `start:end` of the passage's text."""

    passage: Passage
    number: int
    start: int
    end: int


@dataclass
class Piece:
    """One generated word, or a run of words copied from one passage."""

    text: str
    words: list[str]
    source: str = GENERATED
    place: dict[str, int] = field(default_factory=dict)


def anchored(modes: Sequence[int], positions: Sequence[int], context: Context) -> list[int]:
    """`positions`, with a word moved to where it leads into the next one, if a fact has the two together.

    Many sentences open with "The", and attention need not choose among them until the word after.
    """
    words = [(number, word) for number, fact in enumerate(context.facts) for word in fact.words]
    moved = list(positions)
    for step in reversed(range(len(moved) - 1)):
        if SOURCES[modes[step]] == SOURCES[modes[step + 1]] == DOCUMENT and (following := moved[step + 1]):
            sentence, word = words[following][0], words[moved[step]][1]
            if words[following - 1] == (sentence, word):
                moved[step] = following - 1
    return moved


def render_spans(
    words: Sequence[str], modes: Sequence[int], positions: Sequence[int], context: Context
) -> list[Span]:
    """Spans whose texts add up to the reply."""
    conversation = context.conversation
    texts = {HISTORY: conversation.texts, DOCUMENT: context.document.parts}
    locations = {
        HISTORY: _locate(conversation.history, texts[HISTORY], closed=True)[
            -len(conversation.history_words) :
        ],
        DOCUMENT: _locate(context.facts, texts[DOCUMENT], closed=False),
    }
    spellings = _spellings(locations, texts)
    pieces: list[Piece] = []
    previous, first = None, 0
    for word, mode, position in zip(words, modes, positions, strict=True):
        source = SOURCES[mode]
        here = None if source == GENERATED else locations[source][position]
        if here is None:
            pieces.append(Piece(spellings.get(word, word), [word]))
        else:
            owner, start = _owner(source, here, context)
            follows = previous and previous.passage is here.passage and previous.number + 1 == here.number
            if not (follows and owner.items() <= pieces[-1].place.items()):
                pieces.append(Piece("", [], source, {**owner, "start": start}))
                first = here.start
            piece = pieces[-1]
            piece.words.append(word)
            piece.place["end"] = start + here.end - here.start
            piece.text = single_spaced(texts[source][here.passage.part][first : here.end])
        previous = here
    return _join(pieces)


def _owner(source: str, location: Location, context: Context) -> tuple[dict[str, int], int]:
    """Which of the sample's messages or documents holds a token, and where the token starts in it."""
    part = location.passage.part
    if source == HISTORY:
        message, start = context.conversation.turns[part].locate(location.start)
        return {"turn": message}, start
    return {"index": part} if context.document.has_parts else {}, location.start


def _locate(passages: list[Passage], texts: Sequence[str], closed: bool) -> list[Location | None]:
    """One entry per source token; None for the end mark after each `closed` passage."""
    locations: list[Location | None] = []
    for passage in passages:
        offsets = passage.offsets(texts)[: len(passage.words)]
        locations += [Location(passage, number, *offset) for number, offset in enumerate(offsets)]
        locations += [None] * closed
    return locations


def _spellings(
    locations: dict[str, list[Location | None]], texts: dict[str, Sequence[str]]
) -> dict[str, str]:
    """How the sources spell the words that they always capitalise, which is how a generated name reads."""
    spellings, ever_lower = {}, set()
    for source, tokens in locations.items():
        for passage, number, start, end in filter(None, tokens):
            word, spelling = passage.words[number], texts[source][passage.part][start:end]
            if spelling.islower():
                ever_lower.add(word)
            elif number > 0 and spelling.isalpha() and word not in STOP_WORDS:
                spellings[word] = spelling
    return {word: spelling for word, spelling in spellings.items() if word not in ever_lower}


def _join(pieces: list[Piece]) -> list[Span]:
    spans: list[Span] = []
    written: list[str] = []
    for piece in pieces:
        if written and needs_space(written, piece.words[0]):
            _append(spans, " ", GENERATED, {})
        _append(spans, recased(piece.text, piece.words[0], written), piece.source, piece.place)
        written += piece.words
    return spans


def _append(spans: list[Span], text: str, source: str, place: dict[str, int]) -> None:
    if source == GENERATED and spans and spans[-1]["source"] == GENERATED:
        spans[-1]["text"] += text
    else:
        spans.append({"text": text, "source": source, **place})
