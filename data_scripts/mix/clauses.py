"""Cutting a sentence down to the clause that answers a question."""

import re
from itertools import product

from ...text.terms import content_stems

_SHORT_ENOUGH = 16
_FEWEST_WORDS = 6
_SHARE_OF_QUESTION_KEPT = 0.6

_SUBJECT = r"(?=(?:the|an?|its?|they|their|he|she|his|her|there|this|these|some|many|most|[A-Z]\w+) )"
_OPENER = (
    r"However|Also|Additionally|Furthermore|Moreover|Thus|Therefore|Meanwhile|Nevertheless|For example|"
    r"In|On|At|By|After|During|Following|Since|As|Although|While|Though|Despite|With|Due to|Because"
)
_STARTS = re.compile(
    rf"; (?:however, |and )?|, (?:and|but|while|so) {_SUBJECT}|^(?:{_OPENER})\b[^,]*, {_SUBJECT}"
)
# Not before "but", "unless" or "if": what stands there can reverse the clause.
_ENDS = re.compile(
    r"[;:] |—| [-–] |, (?:which|who|whose|where|while|and|with|including|such as|as|\w{3,}ing) "
    r"| and (?:is|was|are|were|has|have|had|\w{3,}ed) "
)
_VERB = re.compile(
    r"\b(?:is|are|was|were|has|have|had|can|could|may|will|would|must|did|does|[a-z]{3,}ed|became|began|"
    r"made|took|won|led|wrote|came|gave|saw|said|went|found|includes?|uses|contains)\b"
)


def answering_clause(sentence: str, answer: str, question: str) -> str:
    """The shortest run of clauses with a verb, the answer, and most of the question's words that it has."""
    if len(sentence.split()) <= _SHORT_ENOUGH:
        return sentence
    asked = content_stems(question) & content_stems(sentence)
    starts = [0, *(cut.end() for cut in _STARTS.finditer(sentence))]
    ends = [len(sentence), *(cut.start() for cut in _ENDS.finditer(sentence))]
    clauses = [
        clause
        for clause in (sentence[start:end] for start, end in product(starts, ends))
        if answer in clause
        and _stands_alone(clause)
        and len(asked & content_stems(clause)) >= _SHARE_OF_QUESTION_KEPT * len(asked)
    ]
    clause = min(clauses, key=len, default=sentence)
    return clause if sentence.endswith(clause) else clause.rstrip(", ") + "."


def _stands_alone(clause: str) -> bool:
    main = re.sub(r"^(?:If|When|Although|While|Though|Because|Since|After|As)\b[^,]*", "", clause)
    is_balanced = clause.count("(") == clause.count(")") and clause.count('"') % 2 == 0
    return len(clause.split()) >= _FEWEST_WORDS and is_balanced and bool(_VERB.search(main))
