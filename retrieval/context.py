"""What the model reads for one reply: the end of the history and the facts retrieved for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from ..text.query import Query
from ..text.samples import Document, document_names, document_parts
from ..text.sentences import Passage
from ..text.turns import Turn
from ..text.words import END_MARK, split_words


class Collection(NamedTuple):
    """A sample's document: its texts, and for a mapping their names.

    `linked` numbers the parts that the conversation points to, such as a URL's anchor.
    """

    parts: tuple[str, ...]
    names: tuple[str | None, ...] = ()
    has_parts: bool = True  # False for a lone string, whose spans have no `index`
    linked: range = range(0)

    @classmethod
    def of(cls, document: Document) -> "Collection":
        names = tuple(document_names(document)) if isinstance(document, Mapping) else ()
        return cls(tuple(document_parts(document)), names, not isinstance(document, str))

    def name(self, part: int) -> str | None:
        return self.names[part] if self.names else None


@dataclass(frozen=True)
class Conversation:
    """`history` is the fewest whole turns that hold `history_words`, the last tokens of the conversation."""

    turns: Sequence[Turn]
    history: list[Passage]
    history_words: list[str]
    stock_replies: Sequence[str] = ()

    @classmethod
    def of(cls, turns: Sequence[Turn], max_tokens: int, stock_replies: Sequence[str] = ()) -> "Conversation":
        history, room = [], max_tokens
        for index in reversed(range(len(turns))):
            if room <= 0:
                break
            if words := split_words(turns[index].text):
                history.append(Passage(index, 0, len(turns[index].text), words))
                room -= len(words) + 1
        words = [word for turn in reversed(history) for word in (*turn.words, END_MARK)]
        return cls(turns, history[::-1], words[-max_tokens:], stock_replies)

    @property
    def texts(self) -> list[str]:
        return [turn.text for turn in self.turns]

    @property
    def own_replies(self) -> list[str]:
        """The bot's turns, latest first."""
        return [turn.text for turn in reversed(self.turns) if not turn.is_user]

    @property
    def query(self) -> Query:
        """Of the conversation up to the user's last turn. Earlier small talk would push out the topic."""
        texts = self.texts if not self.turns or self.turns[-1].is_user else self.texts[:-1]
        kept = texts[-1:]
        for reply in range(len(texts) - 2, -1, -2):
            if texts[reply].strip() not in self.stock_replies:
                kept += texts[max(0, reply - 1) : reply + 1][::-1]
        return Query.of(kept[::-1])


@dataclass(frozen=True)
class Context:
    conversation: Conversation
    document: Collection
    facts: list[Passage]

    @property
    def fact_words(self) -> list[str]:
        return list(chain.from_iterable(fact.words for fact in self.facts))

    @property
    def fact_texts(self) -> list[str]:
        return [self.document.parts[fact.part][fact.start : fact.end].strip() for fact in self.facts]
