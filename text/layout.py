"""Which line ends in plain text close a heading, list item or table row, and which are only wrapping."""

import re
from collections.abc import Iterator
from itertools import pairwise

_PARAGRAPH = re.compile(r"^[^\S\n]*\S.*(?:\n[^\S\n]*\S.*)*", re.MULTILINE)
# A marked heading, a table row or an underline.
_STANDS_ALONE = re.compile(r"\s*(?:\#+(?:\s|[^\W\d])|\||[-=_*~+]{3}[-=_*~+|\s]*$)|\s*\S[^\t]*\t+\S")
_ITEM = re.compile(r"\s*(?:[-*+•◦▪‣●–]|\d{1,2}[.)])\s")
_FINISHED = re.compile(r"""[.!?:]["'”’)\]]*$""")
# After a full stop, the word before it decides.
_GOES_ON = re.compile(
    r"(?:[.,;&(-]|\b(?:a|an|and|are|as|at|by|for|from|in|is|of|on|or|that|the|to|was|were|with))$"
)
# Text is seldom wrapped wider than this, so a paragraph with a longer line is not wrapped at all.
_WIDEST_WRAP = 100
# In proportional type, full lines differ in their number of letters.
_FULL_SHARE = 0.75


def block_ends(text: str) -> Iterator[int]:
    """Offsets of the line ends that no sentence runs over, in order."""
    for paragraph in _PARAGRAPH.finditer(text):
        lines = paragraph[0].split("\n")
        end = paragraph.start()
        for line, closes in zip(lines, _closing([line.rstrip() for line in lines]), strict=True):
            end += len(line) + 1
            if closes and end <= len(text):
                yield end


def _closing(lines: list[str]) -> Iterator[bool]:
    """A line was wrapped if it is full: the next line's first word would hardly have fitted on it."""
    width = min(_WIDEST_WRAP, max((len(line) for line in lines if " " in line.lstrip()), default=0))
    is_list = sum(bool(_ITEM.match(line)) for line in lines) > 1
    opens_sentence, in_item = True, False
    for line, following in pairwise(lines):
        next_word = following.split(maxsplit=1)[0]
        is_short = len(line) + 1 + len(next_word) < _FULL_SHARE * width
        in_item = in_item or (opens_sentence and bool(_ITEM.match(line)))
        if _STANDS_ALONE.match(line) or _STANDS_ALONE.match(following):
            closes = True
        elif _ITEM.match(following):  # or else a dash or a number that wrapping brought to the front
            closes = is_list or is_short or line.endswith(":")
        else:
            may_stand_alone = (opens_sentence or in_item) and not _GOES_ON.search(line[-8:])
            closes = is_short and may_stand_alone and (next_word[0].isupper() or next_word[0].isdigit())
        yield closes
        opens_sentence, in_item = closes or bool(_FINISHED.search(line[-8:])), in_item and not closes
    yield True
