"""What the model reads for one reply: the end of the history and the facts retrieved for it."""

from dataclasses import dataclass
from itertools import chain

from ..text.sentences import Passage
from ..text.words import END_MARK, split_words
from .idf import IdfTable
from .index import DocumentIndex


@dataclass(frozen=True)
class Context:
    turns: list[str]
    history: list[Passage]
    history_words: list[str]
    document: DocumentIndex
    facts: list[Passage]

    @classmethod
    def retrieve(
        cls,
        turns: list[str],
        document: DocumentIndex,
        idf: IdfTable,
        history_tokens: int,
        fact_tokens: int,
        retrieval: str = "paper",
    ) -> "Context":
        history = _last_turns(turns, history_tokens)
        words = [word for turn in history for word in (*turn.words, END_MARK)][-history_tokens:]
        latest = history[-1].words[-history_tokens:] if history and retrieval == "latest_turn" else None
        return cls(turns, history, words, document, document.retrieve(words, idf, fact_tokens, latest))

    @property
    def own_replies(self) -> list[str]:
        """The bot's turns, latest first."""
        return self.turns[-2::-2]

    @property
    def fact_words(self) -> list[str]:
        return list(chain.from_iterable(fact.words for fact in self.facts))

    @property
    def fact_texts(self) -> list[str]:
        return [self.document.text(fact) for fact in self.facts]


def _last_turns(turns: list[str], tokens: int) -> list[Passage]:
    """The fewest whole turns that hold the last `tokens` tokens."""
    passages = []
    for number in reversed(range(len(turns))):
        if tokens <= 0:
            break
        if words := split_words(turns[number]):
            passages.append(Passage(number, 0, len(turns[number]), words))
            tokens -= len(words) + 1
    return passages[::-1]
