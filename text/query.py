"""A conversation as the short text that the embedder and the reader take for a query."""

from collections.abc import Sequence
from typing import NamedTuple

from .phrases import phrase_key
from .words import single_spaced

LATEST_WORDS = 60
# Words kept from the start of each turn before the latest, newest first: the bot's, the user's, and so on.
_EARLIER_WORDS = (16, 20, 0, 12)
_SHORT_TURN_WORDS = 12
_SEPARATOR = " | "


class Query(NamedTuple):
    """`text` is the latest turn, then the openings of earlier ones. Each of `turns` is (start, end) in it."""

    text: str
    turns: list[tuple[int, int]]
    last_reply: str

    @classmethod
    def of(cls, turns: Sequence[str]) -> "Query":
        """`turns` alternate and end with the user's."""
        latest, *earlier = turns[::-1] or [""]
        text = " ".join(single_spaced(latest[-20 * LATEST_WORDS :]).split()[-LATEST_WORDS:])
        ranges = [(0, len(text))]
        for turn, count in zip(earlier, _EARLIER_WORDS, strict=False):
            opening = " ".join(single_spaced(turn[: 20 * count]).split()[:count])
            start, text = len(text), text + (_SEPARATOR + opening if opening else "")
            ranges.append((start, len(text)))
        return cls(text, ranges, earlier[0] if earlier else "")

    def with_latest(self, latest: str) -> "Query":
        shift = len(latest) - len(self.latest)
        turns = [(0, len(latest)), *((start + shift, end + shift) for start, end in self.turns[1:])]
        return Query(latest + self.text[len(self.latest) :], turns, self.last_reply)

    @property
    def latest(self) -> str:
        return self.text[: self.turns[0][1]]

    @property
    def short_turn(self) -> str | None:
        """The latest turn's bare words, if they are few enough to be small talk."""
        key = phrase_key(self.latest)
        return key if len(key.split()) <= _SHORT_TURN_WORDS else None
