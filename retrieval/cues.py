"""What the match features need to know about each source token, beyond its id."""

import numpy as np

from ..text.sentences import Passage
from ..text.terms import stem
from ..text.words import END_MARK, capitalised, split_words
from .context import Context
from .idf import IdfTable

# The bot's own turns are remembered for longer than the model can read.
_REPLIES_REMEMBERED = 8


def word_cues(context: Context, idf: IdfTable) -> tuple[np.ndarray, np.ndarray]:
    """For the history and for the facts, [tokens, 5] in the order of `layers.matching.Cues`."""
    conversation = context.conversation
    stems: dict[str, int] = {}
    said = {
        stem(word) for reply in conversation.own_replies[:_REPLIES_REMEMBERED] for word in split_words(reply)
    }

    def rows(passage: Passage, text: str, number: int, closing: list[str]) -> list[tuple[int, ...]]:
        capitals = [*capitalised(text[passage.start : passage.end]), False]
        return [
            (
                stems.setdefault(stem(word), len(stems)),
                number,
                round(10 * idf.term_weight(word)),
                capital,
                stem(word) in said,
            )
            for word, capital in zip(passage.words + closing, capitals, strict=False)
        ]

    history = [
        row
        for number, turn in enumerate(conversation.history, start=1)
        for row in rows(
            turn, conversation.turns[turn.part].text, len(conversation.history) - number, [END_MARK]
        )
    ]
    facts = [
        row
        for number, fact in enumerate(context.facts)
        for row in rows(fact, context.document.parts[fact.part], number, [])
    ]
    return _table(history[-len(conversation.history_words) :]), _table(facts)


def _table(rows: list[tuple[int, ...]]) -> np.ndarray:
    return np.array(rows, dtype=np.int64).reshape(-1, 5)
