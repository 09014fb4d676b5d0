"""Training rows made from questions about paragraphs, in the forms that people ask them of a document."""

import random
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...retrieval.index import DocumentIndex
from ...text.terms import content_stems, is_content, stem
from ...text.words import split_words
from ..samples.files import Sample
from .clauses import answering_clause

_NAME = re.compile(r"(?<= )(?:the )?[A-Z][\w-]*(?: [A-Z][\w-]*)*(?P<owner>'s)?")
# An unanswerable question's paragraph has at most this share of the question's words in any sentence.
_MOST_OVERLAP = 0.34
_COURTESIES = ("greeting", "greeting", "wellbeing", "thanks", "farewell", "identity", "assent")


def courtesies(
    phrases: Mapping[str, list[str]], chance: random.Random, kinds: Sequence[str] = _COURTESIES
) -> list[str]:
    """A turn of one of these kinds, and a reply to it."""
    kind = chance.choice(kinds)
    return [chance.choice(phrases[name]) for name in (kind, f"{kind}_reply")]


class Question(NamedTuple):
    text: str
    answer: str
    topic: str
    sentences: tuple[str, ...]
    place: int  # of the sentence that holds the answer

    @property
    def reply(self) -> str:
        return answering_clause(self.sentences[self.place], self.answer, self.text)


class Questions:
    """Each public method makes one kind of row from a question, or None if the question does not suit."""

    def __init__(
        self, rows: Sequence[Sample], phrases: Mapping[str, list[str]], chance: random.Random
    ) -> None:
        self.phrases, self.chance = phrases, chance
        self.items: list[Question] = []
        self._by_paragraph: dict[tuple[str, ...], list[Question]] = defaultdict(list)
        self._by_topic: dict[str, list[Question]] = defaultdict(list)
        paragraphs: dict[str, tuple[str, ...]] = {}
        for row in rows:
            if (text := row["document"]) not in paragraphs:
                index = DocumentIndex((text,))
                paragraphs[text] = tuple(map(index.text, index.sentences))
            # Where `response` is the answer's sentence, it tells which of several is meant.
            answer = row.get("answer") or row["response"].rstrip(" .")
            places = [
                place
                for place, sentence in enumerate(paragraphs[text])
                if answer in sentence and ("answer" not in row or sentence in row["response"])
            ]
            if len(places) == 1:
                item = Question(row["history"][-1], answer, row.get("title", ""), paragraphs[text], places[0])
                self.items.append(item)
                self._by_paragraph[item.sentences].append(item)
                self._by_topic[item.topic].append(item)

    def question(self, item: Question) -> Sample:
        return self._row(item, [*self._greeting(), item.text], item.reply)

    def follow_up(self, item: Question) -> Sample | None:
        """After other questions, and half the time with a pronoun for a name that they brought up."""
        if not (history := self._earlier_turns(item)):
            return None
        text, name = item.text, _NAME.search(item.text)
        if name and name[0].removesuffix("'s") in " ".join(history[-2:]) and self.chance.random() < 0.5:
            pronouns = ("its", "his", "her", "their") if name["owner"] else ("it", "he", "she", "they")
            text = text.replace(name[0], self.chance.choice(pronouns), 1)
        return self._row(item, [*history, text], item.reply)

    def keywords(self, item: Question) -> Sample | None:
        """A few of the question's words in a frame such as "Can I ...?", where they single out a sentence."""
        words = self._some_words(item)
        stems = set(map(stem, words))
        overlaps = [len(stems & content_stems(sentence)) for sentence in item.sentences]
        if max(overlaps) != overlaps[item.place] or overlaps.count(max(overlaps)) > 1 or not max(overlaps):
            return None
        text = self._framed(words)
        reply = answering_clause(item.sentences[item.place], item.answer, text)
        return self._row(item, [*self._some_opening(item), text], reply)

    def unanswerable(self, item: Question) -> Sample | None:
        """Asked of a paragraph that has little to do with it."""
        other = self.chance.choice(self.chance.choice([self.items, self._by_topic[item.topic]]))
        text = self._framed(words := self._some_words(item)) if self.chance.random() < 0.5 else item.text
        asked, most = (
            (content_stems(text), _MOST_OVERLAP) if text is item.text else (set(map(stem, words)), 0)
        )
        if not asked or any(
            item.answer in sentence or len(asked & content_stems(sentence)) > most * len(asked)
            for sentence in other.sentences
        ):
            return None
        reply = self.chance.choice(self.phrases["no_answer"])
        return self._row(other, [*self._some_opening(other), text], reply) | {"answer": None}

    def overview(self, item: Question) -> Sample:
        history = [*self._greeting(), self.chance.choice(self.phrases["overview"])]
        return {"history": history, "document": list(item.sentences), "response": item.sentences[0]}

    def more(self, item: Question) -> Sample | None:
        """Asked to go on, the bot reads the next sentence."""
        history = [item.text, item.reply]
        last = item.place + self.chance.choice([1, 1, 2, 3])
        if last >= len(item.sentences):
            return None
        for sentence in item.sentences[item.place + 1 : last + 1]:
            history += [self.chance.choice(self.phrases["more"]), sentence]
        return {"history": history[:-1], "document": list(item.sentences), "response": history[-1]}

    def courtesy(self, item: Question) -> Sample:
        """A greeting, thanks or a farewell, with or without a document and earlier questions."""
        turn, reply = courtesies(self.phrases, self.chance)
        if self.chance.random() < 0.25:
            return {"history": [*self._greeting(), turn], "document": "", "response": reply}
        return self._row(item, [*self._some_opening(item), turn], reply) | {"answer": None}

    def _row(self, item: Question, history: list[str], reply: str) -> Sample:
        if self.chance.random() < 0.15:  # as people type
            history[-1] = history[-1].lower().rstrip("?.! ") or history[-1]
        return {"history": history, "document": self._page(item), "response": reply, "answer": item.answer}

    def _page(self, item: Question) -> list[str]:
        """The paragraph, at times laid out as a FAQ, under headings, as a list, or among others."""
        parts, layout = list(item.sentences), self.chance.random()
        if layout < 0.12:
            titles = {
                other.place: other.text if layout < 0.05 else " ".join(self._some_words(other)).capitalize()
                for other in self._by_paragraph[item.sentences]
            }
            parts = [part for place, text in enumerate(parts) for part in (titles.get(place), text) if part]
        elif layout < 0.18:
            bullet = self.chance.choice(["", "- ", "* ", "{}. "])
            parts = [bullet.format(number) + part.rstrip(" .") for number, part in enumerate(parts, start=1)]
        if self.chance.random() < 0.25:
            other = self.chance.choice(self._by_topic[item.topic]).sentences
            if other != item.sentences:
                parts = self.chance.choice([[*parts, *other], [*other, *parts]])
        return parts

    def _earlier_turns(self, item: Question) -> list[str]:
        """Exchanges about the same paragraph; a fifth of the time the last question had no answer."""
        others = [other for other in self._by_paragraph[item.sentences] if other.reply != item.reply]
        chosen = self.chance.sample(others, min(len(others), self.chance.choice([1, 1, 2])))
        turns = [turn for other in chosen for turn in (other.text, other.reply)]
        if self.chance.random() < 0.2:
            turns += [self.chance.choice(self.items).text, self.chance.choice(self.phrases["no_answer"])]
        return turns

    def _some_opening(self, item: Question) -> list[str]:
        return self._earlier_turns(item) if self.chance.random() < 0.4 else self._greeting()

    def _greeting(self) -> list[str]:
        names = ("greeting", "greeting_reply") if self.chance.random() < 0.08 else ()
        return [self.chance.choice(self.phrases[name]) for name in names]

    def _some_words(self, item: Question) -> list[str]:
        words = list(filter(is_content, split_words(item.text)))
        kept = self.chance.sample(range(len(words)), min(len(words), self.chance.choice([1, 2, 2, 3])))
        return [words[place] for place in sorted(kept)]

    def _framed(self, words: list[str]) -> str:
        filler = self.chance.choice([" ", " ", " the ", " a ", " my "])
        text = (
            filler.join([" ".join(words[:1]), " ".join(words[1:])]) if words[1:] else filler + "".join(words)
        )
        return self.chance.choice(self.phrases["frames"]).format(text.strip())
