"""Text within a line: its spaces, and what is raised or lowered."""

import re

_RAISED = dict(zip("0123456789+-−–=()ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿⁱ", strict=True))
_LOWERED = dict(zip("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎", strict=True))
_UNSEEN = re.compile("[\u00ad\u200b\u2060\ufeff]")
_NOTE_MARK = re.compile(r"[\d,–\- ]+|[a-z]|[*†‡§]+")
_CLAUSE_END = re.compile(r"[.,;:!?”\"]\Z")
_PRICE = re.compile(r"[$£€¥₹] ?[\d.,]*\d\Z|\d ?[%€]\Z")
_WHOLE_PRICE = re.compile(r"[$£€] ?[\d,]*\d\Z")
_ENDING = re.compile(r"st|nd|rd|th|e|er|re|ème|[ao]|TM|SM|[^\w\s]+")


def one_line(text: str) -> str:
    return " ".join(_UNSEEN.sub("", text).split())


def raised(text: str, before: str) -> str:
    """`text` as it can follow `before` without joining it: 10⁶, 2^(k+1), 21st. A footnote's mark goes."""
    is_cents = len(text) == 2 and text.isdigit() and _WHOLE_PRICE.search(before)
    is_mark = _NOTE_MARK.fullmatch(text) and (_CLAUSE_END.search(before) or _PRICE.search(before))
    if (text.startswith("[") and text.endswith("]")) or (is_mark and not is_cents):
        return ""
    if _ENDING.fullmatch(text) and text not in _RAISED:
        return text
    return _shifted(text, before, _RAISED, "^")


def lowered(text: str, before: str) -> str:
    return _shifted(text, before, _LOWERED, "_")


def _shifted(text: str, before: str, forms: dict[str, str], sign: str) -> str:
    is_apart = not before or before[-1].isspace()
    if all(character in forms for character in text):
        return "".join(forms[character] for character in text)
    if is_apart:  # small print
        return text
    return f"{sign}{text}" if text.isalnum() else f"{sign}({text})"
