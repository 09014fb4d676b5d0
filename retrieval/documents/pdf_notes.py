"""Raised and lowered text in a PDF: exponents, indices, footnote marks, and the footnotes themselves."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from .inline import lowered, raised
from .pdf_lines import Line, Span, joined
from .pdf_pages import Box, Word

_MARK = re.compile(r"\[?(?:\d{1,3}(?:[,–] ?\d{1,3})*|[*∗†‡§¶]{1,3}|[a-z]|[ivx]{2,4})[\])]?")
# What can be raised to a power: a number that is no price or year, a unit, a variable or a bracket.
_BASE = re.compile(
    r"(?:(?<![$€£¥\d.,])(?!(?:1[5-9]|20)\d\d$)\d[\d.,]*(?<=\d)|(?<![^\W\d])(?:[^\W\d]|[cdkmnµμ]m|ft|in|yd|mi|mc|sin|cos)"
    r"|[-+−=/][^(]{0,12}\))$"
)


def settle_scripts(spans: list[Span], body_size: float) -> None:
    """Rewrites raised and lowered words in place, drops footnote marks, and notes where footnotes start."""
    mixed = [
        (span, list(_shifted(span))) for span in spans if len({word.baseline for word in span.words}) > 1
    ]
    marks = {joined(words) for _, runs in mixed for shift, words in runs[1:] if shift > 0}
    notes = set()
    for span in spans:
        first = span.words[0].text
        mark = re.match(r"\d+(?=[A-Z]|\.?$)|[*∗†‡]+", first)
        if mark and mark[0] in marks and span.size < 0.95 * body_size and _ends_page(span, spans, body_size):
            span.starts_note = True
            notes.add(mark[0])
    for span, ((shift, words), *rest) in mixed:
        is_isotope = rest and not rest[0][1][0].spaced and re.fullmatch(r"[A-Z][a-z]?", rest[0][1][0].text)
        if (
            shift > 0
            and _MARK.fullmatch(mark_text := joined(words))
            and (mark_text in marks or not is_isotope)
        ):
            span.starts_note = True
            notes.add(mark_text)
    # A footnote's own mark is not the one that could be an exponent, if there is another.
    notes -= {
        joined(words)
        for _, runs in mixed
        for (_, before), (shift, words) in pairwise(runs)
        if shift > 0 and not _BASE.search(joined(before[-3:]))
    }
    for span, runs in mixed:
        span.words = _settled(span, runs, notes)
    for span in spans:
        if span.starts_note and span.words[0].font.size == span.size:
            word = span.words[0]
            span.words[0] = word._replace(text=re.sub(r"^(?:\d+\.?|[*∗†‡]+)", "", word.text))


def _ends_page(span: Span, spans: list[Span], body_size: float) -> bool:
    """Whether at most a footer in the body's size stands under the span."""
    return sum(other.baseline > span.baseline and other.size >= 0.95 * body_size for other in spans) < 3


def _shifted(span: Span) -> Iterator[tuple[int, list[Word]]]:
    """The span's words in runs that are raised (1), lowered (-1) or neither (0)."""

    def shift(word: Word) -> int:
        rise = (span.baseline - word.baseline) / span.size
        if word.font.size > 0.92 * span.size:
            return (rise > 0.27) - (rise < -0.27) if word.text.isalnum() else 0
        return (rise > 0.15) - (rise < -0.07)

    return ((key, list(words)) for key, words in groupby(span.words, key=shift))


def _settled(span: Span, runs: list[tuple[int, list[Word]]], notes: set[str]) -> list[Word]:
    settled: list[Word] = []
    for shift, words in runs:
        if not shift:
            settled += words
            continue
        text, before = joined(words), "" if words[0].spaced else joined(settled[-3:])
        if not settled:
            text = "" if span.starts_note else _script(text, shift, before)
        elif shift > 0 and _MARK.fullmatch(text) and _is_mark(text, before, notes):
            text = ""
        else:
            text = _script(text, shift, before)
        settled.append(
            words[0]._replace(text=text, right=words[-1].right, spaced=words[0].spaced and bool(text))
        )
    return settled


def _is_mark(text: str, before: str, notes: set[str]) -> bool:
    if text in notes:
        return True
    # Letters are raised in abbreviations, too.
    return not _BASE.search(before) and not (text.isalpha() and before[-1:].isalpha())


def _script(text: str, shift: int, before: str) -> str:
    # Capitals are shifted in logos and trade marks, which are words all the same.
    if text.isalpha() and text.isupper() and before[-1:].isalpha():
        return text
    return (raised if shift > 0 else lowered)(text.replace(" ", "") if before else text, before)


def split_notes(lines: list[Line], rules: list[Box], body_size: float) -> tuple[list[Line], list[Line]]:
    """A column's text and its footnotes: small type at its foot, from a mark or a short rule on."""
    start = len(lines)
    while start and not lines[start - 1].rows and lines[start - 1].size < 0.95 * body_size:
        start -= 1
    for index in range(max(start, 1), len(lines)):
        above, line = lines[index - 1 : index + 1]
        if line.spans[0].starts_note or (
            not line.monospaced
            and line.baseline - above.baseline > 1.5 * line.size
            and any(
                above.baseline + 3 < rule.top < line.baseline < rule.top + 2 * line.size
                and abs(rule.left - line.left) < 25
                and 50 < rule.right - rule.left < 0.55 * (line.right - line.left)
                for rule in rules
            )
        ):
            return lines[:index], lines[index:]
    return lines, []
