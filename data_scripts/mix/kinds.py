"""The kinds of training row that a mix makes. Each gives None for a row that does not suit it."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from ...retrieval.bm25 import BM25
from ...retrieval.context import Collection
from ...retrieval.outline import Outline
from ...text.phrases import find_phrase
from ...text.units import SENTENCE
from ..samples.files import Sample
from .settings import MixSettings
from .variations import Variations, with_typo

_FAQ_WORDING_SHARE = 0.2
_MID_CONVERSATION_SHARE = 0.5
_UNRELATED_REMARK_SHARE = 0.1
_MIN_OPENING_WORDS = 6
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
_NOUN_PHRASE = re.compile(r"[A-Za-z]{4,}(?: [A-Za-z]+){0,2}")


class Kinds:
    def __init__(self, rows: Sequence[Sample], mix: MixSettings, rng: random.Random, held_out: bool) -> None:
        self.rows, self.phrases, self.rng = rows, mix.phrases, rng
        variations = Variations(rows, mix, rng)
        self.vary = variations.held_out if held_out else variations

    def question(self, row: Sample) -> Sample | None:
        if "faq_question" in row and self.rng.random() < _FAQ_WORDING_SHARE:
            row = row | {"history": [row["faq_question"]]}
        return self.vary(row)

    def off_topic(self, row: Sample) -> Sample | None:
        """The question, asked of the document on another topic that shares most words with it."""
        ranked = (
            self.rows[index] for index in (-self._bm25.scores(row["history"][-1])).argsort(kind="stable")[:20]
        )
        for other in ranked:
            if not any(find_phrase(text, other["document"]) for text in (row["topic"], *row["answers"])):
                return _row(row, row["history"], other["document"], "")
        return None

    def other_name(self, row: Sample) -> Sample | None:
        """The question with a name from another topic for its own, so that the old answer is wrong."""
        question, other = row["history"][-1], self.rng.choice(self.rows)
        own, foreign = _NAME.search(question), _NAME.search(other["history"][-1])
        if not (own and foreign) or any(find_phrase(word, row["document"]) for word in foreign[0].split()):
            return None
        # Keeping the old name's last word makes it a near miss: another tower, another university.
        name = " ".join([foreign[0].split()[0], *own[0].split()[1:][-1:]]) if " " in own[0] else foreign[0]
        return _row(row, [question[: own.start()] + name + question[own.end() :]], row["document"], "")

    def mention(self, row: Sample) -> Sample | None:
        """A short remark on a question's answer gets the sentence that holds it."""
        for answer in filter(_NOUN_PHRASE.fullmatch, row["answers"]):
            remark = self.rng.choice(self.phrases.mentions).format(answer)
            return _row(row, [remark], row["document"], row["response"]) | {"intent": "remark"}
        return None

    def more(self, row: Sample) -> Sample | None:
        """After an answer, "Tell me more" gets the next sentence."""
        outline = Outline(Collection.of(row["document"]))
        texts = list(map(outline.text, range(len(outline.units))))
        if row["response"] not in texts[:-1]:
            return None
        history = [*row["history"], row["response"], self._typed(self.phrases.more)]
        return _row(row, history, row["document"], texts[texts.index(row["response"]) + 1])

    def overview(self, row: Sample) -> Sample | None:
        """ "What is this about?" gets a page's opening sentence."""
        outline = Outline(Collection.of(page := _page(row)))
        for unit in outline.passages[0] if outline.passages else ():
            if outline.units[unit].kind == SENTENCE and outline.units[unit].length >= _MIN_OPENING_WORDS:
                return _row(row, self._after(row, self.phrases.overview), page, outline.text(unit))
        return None

    def small_talk(self, row: Sample) -> Sample | None:
        exchange = self.rng.choice(self.phrases.small_talk)
        return _row(row, self._after(row, exchange.turns), _page(row), exchange.reply) | {
            "intent": "small_talk"
        }

    def remark(self, row: Sample) -> Sample | None:
        """A turn of a discussion, whose document is the one sentence that the reply drew on.

        The new document joins its own dialogue's sentences to another's. Some have only the other's.
        """
        own, other = self._drawn_on[row["topic"]], self._drawn_on[self.rng.choice(self.rows)["topic"]]
        if own is other:
            return None
        paragraphs = [" ".join(self.rng.sample(sorted(texts), len(texts))) for texts in (own, other)]
        if self.rng.random() < _UNRELATED_REMARK_SHARE:
            return _row(row, row["history"], paragraphs[1], "") | {"intent": "remark"}
        document = "\n\n".join(self.rng.sample(paragraphs, 2))
        return _row(row, row["history"], document, row["document"]) | {"intent": "remark"}

    def _after(self, row: Sample, turns: Sequence[str]) -> list[str]:
        """One of `turns`, by itself or after the row's question and answer."""
        goes_on = row["response"] and self.rng.random() < _MID_CONVERSATION_SHARE
        return [*([*row["history"], row["response"]] if goes_on else []), self._typed(turns)]

    def _typed(self, turns: Sequence[str]) -> str:
        turn = self.rng.choice(turns)
        return self.rng.choices([turn, turn.rstrip(".!?"), with_typo(turn, self.rng)], [5, 4, 1])[0]

    @cached_property
    def _bm25(self) -> BM25:
        return BM25([row["document"] for row in self.rows])

    @cached_property
    def _drawn_on(self) -> dict[str, set[str]]:
        sentences = defaultdict(set)
        for row in self.rows:
            sentences[row["topic"]].add(row["document"])
        return sentences


def _page(row: Sample) -> str | dict[str, str]:
    return {row["file"]: row["document"][row["file"]]} if "file" in row else row["document"]


def _row(row: Sample, history: list[str], document: str | dict[str, str], response: str) -> Sample:
    return {"id": row["id"], "history": history, "document": document, "response": response}
