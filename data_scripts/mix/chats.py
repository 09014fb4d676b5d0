"""Training rows made from human conversations, keeping only replies that invent no name or number."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ...text.terms import content_stems
from ...text.words import capitalised, split_words
from ..samples.files import Sample
from .questions import courtesies

_SENTENCES_PER_PAGE = 8
_FEWEST_FACT_WORDS = 3
_LEAST_FACT_SHARE = 0.4
_VERDICT = re.compile(r"^(?:yes|yeah|yep|yup|no|nope)\b[ ,.!]*", re.IGNORECASE)


class Chats:
    """Each public method makes one kind of row from a turn, or None if the turn does not suit."""

    def __init__(
        self, rows: Sequence[Sample], phrases: Mapping[str, list[str]], chance: random.Random
    ) -> None:
        self.phrases, self.chance = phrases, chance
        self.items = [row for row in rows if row["history"] and not _invents(row)]
        self._uses = Counter(row["document"] for row in rows)
        self._sentences: dict[str, dict[str, None]] = defaultdict(dict)
        self._dialogues: dict[str, list[str]] = defaultdict(list)
        for row in rows:
            if row["document"]:
                self._sentences[dialogue_of(row)][row["document"]] = None
                self._dialogues[row["document"]].append(dialogue_of(row))

    def discussion(self, row: Sample) -> Sample | None:
        """A reply that draws on its one sentence, which is hidden among others on the same topic."""
        said, fact = content_stems(row["response"]), content_stems(row["document"])
        if len(said & fact) < max(_FEWEST_FACT_WORDS, _LEAST_FACT_SHARE * len(said)):
            return None
        own = self._sentences[dialogue_of(row)]
        related = [
            text for known in own for other in self._dialogues[known] for text in self._sentences[other]
        ]
        self.chance.shuffle(related)
        page = list(dict.fromkeys([row["document"], *own, *related]))[:_SENTENCES_PER_PAGE]
        self.chance.shuffle(page)
        # The sentence that writers choose most is nearly always the article's first.
        page.insert(0, page.pop(page.index(max(page, key=self._uses.__getitem__))))
        # The model cannot tell whether a fact means yes or no, so it must not learn to say.
        reply = _VERDICT.sub("", row["response"]) if "?" in row["history"][-1] else row["response"]
        return {"history": row["history"], "document": page, "response": reply}

    def small_talk(self, row: Sample) -> Sample | None:
        """A reply that needs no document."""
        if content_stems(row["response"]) & content_stems(row["document"]):
            return None
        return {"history": row["history"][-3:], "document": "", "response": row["response"]}

    def greeted_talk(self, row: Sample) -> Sample | None:
        """Small talk after a greeting, which elsewhere leads only to questions about a document."""
        if not (talk := self.small_talk(row)):
            return None
        opening = courtesies(self.phrases, self.chance, ("greeting", "wellbeing"))
        return talk | {"history": [*opening, _as_typed(row["history"][-1])]}

    def parting(self, row: Sample) -> Sample:
        """Thanks, a farewell or "Who are you?" after small talk."""
        turn, reply = courtesies(self.phrases, self.chance, ("thanks", "farewell", "identity"))
        history = [*map(_as_typed, [*row["history"][-3:], row["response"]]), turn]
        return {"history": history, "document": "", "response": reply}


def _as_typed(text: str) -> str:
    """Capitals for a lower-cased corpus, or the model would take their absence as the sign of small talk."""
    return re.sub(r"(?:^|(?<=[.!?] ))\w|\bi\b", lambda letter: letter[0].upper(), text)


def dialogue_of(row: Sample) -> str:
    return row["id"].rpartition("-")[0]


def _invents(row: Sample) -> bool:
    known = {word for text in (*row["history"], row["document"]) for word in split_words(text)} | {"i"}
    words = split_words(row["response"])
    return any(
        word not in known and (word[0].isdigit() or (capital and previous not in ".!?"))
        for previous, word, capital in zip([".", *words], words, capitalised(row["response"]), strict=False)
    )
