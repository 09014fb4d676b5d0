"""Finding the sentence behind an answer of a few words, such as "30 days", which overlaps none enough."""

import numpy as np

from ...retrieval.passage_index import PassageIndex
from ...text.answer_terms import answer_terms

MAX_WORDS = 8
_SEARCHED_PASSAGES = 4
_MIN_SHARE = 0.75


def find_short_answer(index: PassageIndex, question: str, answer: str, part: int | None) -> list[int]:
    """The unit with the answer's words, in a passage that also has some of the question's; or none."""
    outline, wanted, asked = index.outline, answer_terms(answer), answer_terms(question)
    passages = range(len(outline.passages)) if part is None else outline.part_passages[part]
    if not (wanted and passages):
        return []
    by_question = index.bm25.scores(question)
    scores = (by_question + index.bm25.scores(answer))[passages.start : passages.stop]
    likeliest = [passages[rank] for rank in np.argsort(-scores, kind="stable")[:_SEARCHED_PASSAGES]]
    found = []
    for passage in (
        passage for passage in likeliest if asked & answer_terms(index.outline.passage_window(passage).text)
    ):
        for unit in outline.passages[passage]:
            own = answer_terms(outline.text(unit))
            if (share := len(wanted & own) / len(wanted)) >= _MIN_SHARE:
                found.append((share, len(asked & own), by_question[passage], unit))
    return [max(found)[-1]] if found else []
