"""A text's lines, and which line ends are only hard wrapping."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .boundaries import sentence_spans

# A form feed is a space, unless a heading, row, item or fence follows it.
_LINE = re.compile(
    r"(?P<margin>(?:[^\S\r\n]|\ufeff|>(?=[>\s]))*+)"
    r"(?P<text>(?:[^\r\n\f]++|\f(?!\#{1,6} |\||```| *- ))*+)(?:\r\n|[\r\n]|(?=\f)|\Z)"
)
_ROMAN = r"[ivx]{2,5}|[IVX]{2,5}"
_MARK = re.compile(
    r"(?:[-*+•◦▪‣●○■–·]"
    rf"|\(?(?:\d{{1,3}}|[A-Za-z]|{_ROMAN})\)|(?:\d{{1,3}}|[A-Za-z]|{_ROMAN})\."
    r"|(?:\d{1,2}|[A-Z])(?:(?:\.\d{1,3}){1,4}[.)]|(?:\.\d{1,2}){1,4}(?=\s+[A-Z][a-z ])))\s+"
)
QUESTION_LABEL = re.compile(r"\**(?:Q(?:uestion)? ?\d{0,3}[:.)])\**\s+", re.IGNORECASE)
ANSWER_LABEL = re.compile(r"\**(?:A(?:nswer)? ?\d{0,3}[:.)])\**(?:\s+|$)")
RULE = re.compile(r"([-=_*~+^#─═━])(?: {0,9}\1){2,}+|[-+=|: ]{3,}+")
# Such a label heads one paragraph, and not the rest of the section.
CALLOUT = re.compile(r"(?:note|tip|hint|warning|caution|important):?", re.IGNORECASE)
FIELD = re.compile(r"[^\W\d][\w-]*(?: [\w-]+){0,2}:\s+\S")
_FINISHED = re.compile(r"""[.!?:。！？]["'”’)\]*_]*$""")
_GOES_ON = re.compile(
    r"(?:[,;&(-]|\b(?:a|an|and|are|as|at|by|for|from|in|is|of|on|or|that|the|to|was|were|with))$"
)
# Text is seldom wrapped wider or narrower than this.
_MAX_WIDTH = 100
_MIN_WIDTH = 28
# Shorter lines with no stop among them are entries or commands.
_MIN_WIDTH_WITHOUT_STOPS = 40
# In proportional type, full lines differ in their number of letters.
_FULL_SHARE = 0.75


class Line(NamedTuple):
    """A line that is not blank. `text` has no margin or trailing space, and stands at `start`."""

    start: int
    text: str
    indent: int
    after_gap: bool
    mark: str  # what may be a list mark, with the space after it

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def split_lines(text: str) -> list[Line]:
    lines, after_gap, after_page = [], True, False
    for match in _LINE.finditer(text):
        margin, content = match["margin"], match["text"].rstrip()
        start = match.start("text")
        if content.endswith(" *") and content.startswith("* ") and not RULE.fullmatch(content):  # in a box
            start, content = start + len(content) - len(content[1:].lstrip()), content[1:-1].strip()
        if not content:
            after_page |= "\f" in margin
            after_gap |= "\f" not in margin
            continue
        # A sentence or a table runs over a page break.
        after_gap |= after_page and not (content[0].islower() or content[0] == "|")
        indent = len(margin.rpartition("\f")[2].rpartition(">")[2].lstrip("\ufeff").expandtabs())
        mark = _MARK.match(content)
        lines.append(Line(start, content, indent, after_gap, mark[0] if mark else ""))
        after_gap = after_page = False
    return lines


def is_finished(text: str) -> bool:
    """Whether the text ends in a stop or a colon."""
    return bool(_FINISHED.search(text[-8:]))


def is_question(text: str) -> bool:
    return text[-4:].rstrip("*_").endswith(("?", "？"))


def goes_on(text: str) -> bool:
    """Whether the text ends in a comma, or in a word such as "the" that ends no phrase."""
    return bool(_GOES_ON.search(text[-8:]))


def unwrap(lines: Sequence[Line]) -> list[list[Line]]:
    """Group consecutive lines into paragraphs and list items."""
    groups = [[lines[0]]]
    if len(lines) > 1:
        wrapping = _Wrapping(lines)
        for index in range(len(lines) - 1):
            if wrapping.breaks_after(index, groups[-1][0]):
                groups.append([])
            groups[-1].append(lines[index + 1])
    return groups


class _Wrapping:
    """Tells hard wrapping from the author's own line breaks, in lines with no blank one between them."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self.full = [*_full_lines(lines), False]
        self.is_list = sum(bool(line.mark) for line in lines) > 1
        # One entry to a line, as in an address or a list of ingredients.
        self.is_ragged = len(lines) > 2 and 2 * sum(self.full) < len(lines) - 1
        self.has_sentences = any(is_finished(line.text) for line in lines[1:])

    def breaks_after(self, index: int, first: Line) -> bool:
        """Whether a block that began with the line `first` ends with the line at `index`."""
        line, following, is_full = self.lines[index], self.lines[index + 1], self.full[index]
        if _is_label_break(first, line, following):
            return True
        if following.mark:
            return self._opens_item(index, first)
        if goes_on(line.text):
            return False
        if is_finished(line.text):
            return self._closes_paragraph(index, first)
        if first.mark and following.indent > first.indent:
            return False
        if " " not in line.text and " " not in following.text and not is_finished(following.text):
            return True  # links or file names
        if following.text[0].islower():
            is_field = bool(FIELD.match(line.text)) and not is_full
            is_entry = not self.has_sentences or is_field or first.text[0].islower()
            return self.is_ragged and is_entry
        opens_sentence = line is first or is_finished(self.lines[index - 1].text) or bool(first.mark)
        return self.is_ragged or (opens_sentence and not is_full and following.text[0].isalnum())

    def _opens_item(self, index: int, first: Line) -> bool:
        """A mark may also be a dash, a number or an initial that wrapping brought to the front."""
        line, mark = self.lines[index], self.lines[index + 1].mark
        if first.mark or line.text.endswith(":") or not (self.full[index] or goes_on(line.text)):
            return True
        is_initial = mark[0].isalpha() and mark[1] == "."
        return self.is_list and (not is_initial or is_finished(line.text))

    def _closes_paragraph(self, index: int, first: Line) -> bool:
        line, following = self.lines[index], self.lines[index + 1]
        if not _stops(line, following):
            return False
        if following.text[0].islower():
            return self.is_ragged and not self.full[index] and not line.text.endswith(":")
        if is_question(line.text) and (line is first or following.indent > first.indent):
            return True
        is_followed = index + 2 < len(self.lines) and not self.full[index + 1]
        return not self.full[index] or (is_followed and is_question(following.text))


def _full_lines(lines: Sequence[Line]) -> list[bool]:
    """For each line but the last, whether the next line's first word would hardly have fitted on it."""
    lengths = [len(line.text) for line in lines if " " in line.text]
    longest = max(lengths, default=0)
    is_wide = sum(_FULL_SHARE * longest <= length <= 2 * _MAX_WIDTH for length in lengths) > 1
    has_stops = any(is_finished(line.text) for line in lines)
    min_width = _MIN_WIDTH if has_stops else _MIN_WIDTH_WITHOUT_STOPS
    width = max(min_width, longest if is_wide else min(longest, _MAX_WIDTH))
    return [
        len(line.text) + 1 + len(following.text.split(maxsplit=1)[0]) >= _FULL_SHARE * width
        and (len(line.text) <= 2 * _MAX_WIDTH)
        for line, following in pairwise(lines)
    ]


def _is_label_break(first: Line, line: Line, following: Line) -> bool:
    """Whether the next line opens a FAQ's question or answer, or the next of several `name: value` lines."""
    if QUESTION_LABEL.match(following.text):
        return True
    if QUESTION_LABEL.match(first.text) and ANSWER_LABEL.match(following.text):
        return True
    return bool(FIELD.match(first.text) and FIELD.match(following.text)) and not goes_on(line.text)


def _stops(line: Line, following: Line) -> bool:
    """Whether a sentence ends with the line, and not just an abbreviation."""
    tail = line.text[-40:]
    both = f"{tail} {following.text[:24]}"
    return tail.endswith(":") or any(end == len(tail) for _, end in sentence_spans(both, 0, len(both)))
