"""What the origins of a reply's words say about it, and the choice of candidates that they allow."""

from collections.abc import Sequence
from itertools import pairwise

from ..retrieval.context import Context
from ..text.sentences import SENTENCE_ENDS
from ..text.terms import content_stems, is_content, is_informative, stem
from ..text.words import capitalised, split_words
from .spans import DOCUMENT, SOURCES

_CLAUSE_ENDS = SENTENCE_ENDS | {";", ":"}

# A reply's words, each with the place in the facts that it was copied from, or None.
Traced = Sequence[tuple[str, int | None]]


def traced(words: Sequence[str], modes: Sequence[int], positions: Sequence[int]) -> Traced:
    return [
        (word, position if SOURCES[mode] == DOCUMENT else None)
        for word, mode, position in zip(words, modes, positions, strict=False)
    ]


def is_grounded(reply: Traced) -> bool:
    return any(place is not None and is_informative(word) for word, place in reply)


class Faithfulness:
    """Judges one sample's candidates."""

    def __init__(self, context: Context) -> None:
        self.words = context.fact_words
        self.sentences = [number for number, fact in enumerate(context.facts) for _ in fact.words]
        self.capitals = [
            capital
            for fact, text in zip(context.facts, context.fact_texts, strict=True)
            for capital in capitalised(text)[: len(fact.words)]
        ]
        self.said = [split_words(reply) for reply in context.conversation.own_replies]
        self.asked = content_stems("".join(context.conversation.texts[-1:]))

    def best(self, replies: Sequence[Traced]) -> list[int]:
        """The numbers of those with the fewest faults. `replies` come best first.

        Whether to answer from the document at all stays the model's decision, as its first choice shows it.
        A repeat gives way only to a reply that bears as much on the last turn: any other would mislead.
        """
        grounded = is_grounded(replies[0])
        least_overlap = self._overlap(replies[0]) if self.repeats(replies[0]) else 0
        faults = [
            (
                is_grounded(reply) != grounded,
                self.splices(reply) or self.cuts_a_name(reply),
                self._overlap(reply) < least_overlap,
                self.repeats(reply),
            )
            for reply in replies
        ]
        return [number for number, fault in enumerate(faults) if fault == min(faults)]

    def splices(self, reply: Traced) -> bool:
        """Whether one clause joins copied pieces of different sentences."""
        sentence = None
        for word, place in reply:
            if word in _CLAUSE_ENDS:
                sentence = None
            elif place is not None and word[0].isalnum():
                if sentence not in (None, self.sentences[place]):
                    return True
                sentence = self.sentences[place]
        return False

    def cuts_a_name(self, reply: Traced) -> bool:
        """Whether a copied piece stops between two capitalised words."""
        return any(
            place is not None and self._name_goes_on(place) and following != self.words[place + 1]
            for (_, place), (following, _) in pairwise([*reply, ("", None)])
        )

    def repeats(self, reply: Traced) -> bool:
        return [word for word, _ in reply] in self.said

    def _overlap(self, reply: Traced) -> int:
        return len(self.asked & {stem(word) for word, _ in reply})

    def _name_goes_on(self, place: int) -> bool:
        return (
            self.capitals[place : place + 2] == [True, True]
            and self.sentences[place] == self.sentences[place + 1]
            and is_content(self.words[place])
        )
