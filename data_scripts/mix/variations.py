"""A question as people also ask it: with a typo, after a greeting, twice, on a new topic."""

import random
import re
import string
from collections import defaultdict
from collections.abc import Sequence

from ...processing_pgchat import DECLINING_REPLY
from ..samples.files import Sample
from .settings import MixSettings

_TYPO_SHARE = 0.1
_OPENER_SHARE = 0.04
_REPEAT_SHARE = 0.05
# Written conversations stay on one page. Fitted on those alone, the ranker would never leave the last one.
_HELD_OUT_NEW_TOPIC_SHARE = 0.4
_LONG_WORD = re.compile(r"[a-z]{4,}")


class Variations:
    def __init__(self, rows: Sequence[Sample], mix: MixSettings, rng: random.Random) -> None:
        self.openers, self.new_topic_share, self.rng = mix.phrases.openers, mix.new_topic_share, rng
        self.first_turns: dict[str, list[Sample]] = defaultdict(list)
        for row in rows:
            if len(row["history"]) == 1:
                self.first_turns[row["topic"]].append(row)

    def __call__(self, row: Sample) -> Sample:
        *earlier, question = row["history"]
        others, draw = self.first_turns[row["topic"]], self.rng.random()
        if draw < _REPEAT_SHARE and row["response"]:
            alike = [other["history"][0] for other in others if other["response"] == row["response"]]
            earlier += [self.rng.choice(alike or [question]), row["response"]]
        elif draw < _REPEAT_SHARE + self.new_topic_share and not earlier:
            earlier = self._other_exchange(row)
        if self.rng.random() < _TYPO_SHARE:
            question = with_typo(question, self.rng)
        if self.rng.random() < _OPENER_SHARE:
            question = f"{self.rng.choice(self.openers)} {question}"
        return row | {"history": [*earlier, question]}

    def held_out(self, row: Sample) -> Sample:
        """The question keeps its wording, but a first turn may come after an exchange on something else."""
        if len(row["history"]) > 1 or self.rng.random() >= _HELD_OUT_NEW_TOPIC_SHARE:
            return row
        return row | {"history": [*self._other_exchange(row), *row["history"]]}

    def _other_exchange(self, row: Sample) -> list[str]:
        if not (others := self.first_turns[row["topic"]]):
            return []
        other = self.rng.choice(others)
        return [other["history"][0], other["response"] or DECLINING_REPLY]


def with_typo(text: str, rng: random.Random) -> str:
    """One letter inside a word is dropped, doubled, swapped with the next or mistyped."""
    if not (words := list(_LONG_WORD.finditer(text))):
        return text
    word = rng.choice(words)
    at = rng.randrange(word.start() + 1, word.end() - 1)
    first, second = text[at], text[at + 1]
    typed = rng.choice(
        [second, first * 2 + second, second + first, rng.choice(string.ascii_lowercase) + second]
    )
    return text[:at] + typed + text[at + 2 :]
