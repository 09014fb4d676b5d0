"""A PDF page's words to spans, the spans to lines, and the lines to columns in reading order."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise, takewhile
from math import inf
from statistics import mean

from .addresses import is_broken_address
from .pdf_pages import Box, Font, Page, Word

# Fonts of symbols give their bullets private or control codes.
BULLETS = "\x00\x80-\x9f•◦▪▫■□●○‣⁃∙·►▶▸➢➤→❖◆◇♦⋄∗*–—−\ue000-\uf8ff-"
LIST_MARK = re.compile(
    rf"(?P<bullet>[{BULLETS}])|\(?(?:\d{{1,3}}|[a-zA-Z]|[ivx]{{2,5}}|[IVX]{{2,5}})\)"
    r"|(?:\d{1,3}|[a-zA-Z]|[ivx]{2,5}|[IVX]{2,5})\."
)
SECTION_NUMBER = re.compile(r"(?:\d{1,3}|[A-Z](?=\.))(?:\.\d{1,3})*\.?")
# Whether a hyphen at a line's end stays is decided last, from the whole text. This marks the place.
LINE_END = "\x02"
_BLANK = re.compile(r"_{2,}|\.{4,}")
_GRAVE = "\u0300"
_CHECK_BOXES = ("☒", "☐")
# A wider gap, in ems, is more than a space between words.
_SPAN_GAP = 0.95
# LaTeX's listings spread code over a grid, which leaves gaps of up to this many ems inside a word.
_CODE_GAP = 0.18
# Baselines that differ by less, in ems, are one line.
_SAME_LINE = 0.3
_MIN_COLUMN_LINES = 3
_MAX_COLUMNS = 6


@dataclass
class Span:
    """Words that follow each other without a wide gap. `order` is its place in the drawing order.

    A ruled table stands among the spans as one that has `rows`, and one word as wide as the table.
    """

    words: list[Word]
    order: float
    rows: list[list[str]] | None = None
    is_field: bool = False
    starts_note: bool = False

    @property
    def left(self) -> float:
        return self.words[0].left

    @property
    def right(self) -> float:
        return self.words[-1].right

    @cached_property
    def baseline(self) -> float:
        return _main_word(self.words).baseline

    @cached_property
    def size(self) -> float:
        return _main_word(self.words).font.size


@dataclass
class Line:
    """Spans that share a baseline, from left to right."""

    spans: list[Span]
    words: list[Word] = field(init=False)

    def __post_init__(self) -> None:
        self.spans.sort(key=lambda span: span.left)
        self.words = []
        for span in self.spans:
            first = span.words[0]
            touches = self.words and first.left - self.words[-1].right < 0.1 * first.font.size
            self.words += [first._replace(spaced=not touches), *span.words[1:]]
        main = _main_word(self.words)
        self.baseline, self.size = main.baseline, main.font.size
        self.left, self.right = self.spans[0].left, max(span.right for span in self.spans)
        self.text = joined(self.words)
        self.rows = self.spans[0].rows

    @cached_property
    def bold(self) -> bool:
        """Code is often not bold even in a heading."""
        fonts = [word.font for word in self.words if any(map(str.isalnum, word.text))]
        return any(font.bold for font in fonts) and all(font.bold or font.monospaced for font in fonts)

    @cached_property
    def monospaced(self) -> bool:
        """Comments in code are often in the font of the text."""
        if not self.words[0].font.monospaced:
            return False
        code = takewhile(lambda word: word.text not in ("#", "##", "//", "/*"), self.words)
        return all(word.font.monospaced for word in code if any(map(str.isalnum, word.text)))


def joined(words: Iterable[Word]) -> str:
    return " ".join("".join([" " * word.spaced + word.text for word in words]).split())


def unwrapped(lines: Iterable[str]) -> str:
    """The lines as one, with `LINE_END` after each hyphen that ended a line."""
    return "".join(_before(line, following) for line, following in pairwise([*lines, ""])).rstrip(" ")


def _before(line: str, following: str) -> str:
    if re.fullmatch(r"\w[-‐\xad]", line[-2:]):
        return line + LINE_END
    if following and re.fullmatch(r"\w/-", line[-3:]):
        return line[:-1]  # the hyphen only marks the break in a path
    return line if is_broken_address(line, following) or re.fullmatch(r"\S—", line[-2:]) else line + " "


def _main_word(words: list[Word]) -> Word:
    """A word in the size that most letters have, unless those are raised or lowered beside larger ones."""
    lengths = {word.font.size: 0 for word in words}
    if len(lengths) == 1:
        return words[0]
    for word in words:
        lengths[word.font.size] += len(word.text)
    size = max(lengths, key=lambda size: lengths[size] * size**4)
    return next(word for word in words if word.font.size == size)


def page_spans(page: Page) -> list[Span]:
    spans: list[Span] = []
    base = None
    for word in _with_underscores(_with_opening_quotes(page.words), page.rules):
        if base and _follows(spans[-1].words, base, word):
            last = spans[-1].words[-1]
            if word.baseline != last.baseline and word.left - last.right < 0.12 * base.font.size:
                # PDFium takes any step up or down for a space.
                word = word._replace(spaced=False)
            spans[-1].words.append(word._replace(spaced=False) if _is_kerned(last, word) else word)
            base = word if word.font.size >= base.font.size else base
        else:
            spans.append(Span([base := word], len(spans)))
    for span in spans:
        span.words = _without_struck(span.words)
    spans = [span for span in spans if span.words]
    if page.bullets or page.fields:
        spans.sort(key=lambda span: span.baseline)
        _add_bullets(spans, page)
        spans += _field_spans(spans, page)
    return spans


def _is_kerned(last: Word, word: Word) -> bool:
    """Whether the space between two words is only a shift of their letters."""
    overlap = (last.right - word.left) / word.font.size
    if overlap < 0:
        return -overlap < _CODE_GAP and last.font.monospaced and word.font.monospaced
    # Ghostscript may kern two letters by drawing a space of negative width: "Dev elopment".
    # But an italic f reaches over a real space.
    are_letters = last.text[-1:].isalpha() and last.text[-1] != "f" and word.text[:1].islower()
    return 0.005 < overlap < 0.06 and are_letters and last.font == word.font


def _with_opening_quotes(words: list[Word]) -> list[Word]:
    """XeTeX draws the quote in `this' as a combining accent, which PDFium may put after any word nearby."""
    accents = sorted((word.baseline, word.right, word.left) for word in words if word.text == _GRAVE)
    if not accents:
        return words
    quotes, result, end = set(), words[:0], -inf
    for word in words:
        slack = 0.1 * word.font.size
        start = bisect_left(accents, (word.baseline - 5 * slack,))
        for baseline, right, left in accents[start : bisect_left(accents, (word.baseline,), start)]:
            # An accent that belongs to a letter does not start before it.
            if left + slack < word.left < right + slack:
                quotes.add((_GRAVE, left, baseline))
                word = word._replace(text="‘" + word.text, left=left, spaced=True)
        if word.spaced and (word.text[:1] == "‘" or (result and result[-1].text == _GRAVE)):
            word = word._replace(spaced=abs(word.left - end) > slack)
        result.append(word)
        end = end if word.text == _GRAVE else word.right
    return [word for word in result if (word.text, word.left, word.baseline) not in quotes]


def _with_underscores(drawn: list[Word], rules: list[Box]) -> list[Word]:
    """TeX draws an underscore as a short rule in the gap between two words."""
    dashes = sorted((rule.top, rule.left, rule.right) for rule in rules if 2 < rule.right - rule.left < 9)
    if not dashes:
        return drawn
    words = drawn[:1]
    for word in drawn[1:]:
        start = bisect_left(dashes, (word.baseline - 1.5,))
        for _, left, right in dashes[start : bisect_left(dashes, (word.baseline + 1,), start)]:
            last, space = words[-1], 0.2 * word.font.size
            if (
                abs(last.baseline - word.baseline) < 0.1
                and last.right - 1 < (left + right) / 2 < word.left + 1
            ):
                words.append(
                    word._replace(text="_", left=left, right=right, spaced=left - last.right > space)
                )
                word = word._replace(spaced=word.left - right > space)
        words.append(word)
    return words


def _follows(words: list[Word], base: Word, word: Word) -> bool:
    last = words[-1]
    size = max(base.font.size, word.font.size)
    gap = (word.left - last.right) / size
    if abs(word.baseline - base.baseline) > 0.65 * size or word.left < last.left - size:
        return False
    if len(words) == 1 and (LIST_MARK.fullmatch(last.text) or (last.text == "o" and last.font.monospaced)):
        return gap < 3.5
    is_cell = len(words) < 6 and not last.text.endswith((".", ":", ","))
    if word.tabbed and is_cell and not (word.font.monospaced and last.font.monospaced):
        return False
    # Justified text stretches the space after a sentence most.
    return gap < _SPAN_GAP + 0.4 * (
        (last.font.monospaced and word.font.monospaced) or last.text.endswith(".")
    )


def _without_struck(words: list[Word]) -> list[Word]:
    """A struck word, which has no text, gives its room and its space to its neighbour."""
    kept: list[Word] = []
    struck = None
    for word in words:
        if not word.text:
            struck = struck or word
            continue
        if struck:
            spaced = (struck.spaced or word.spaced) and word.text[0] not in ".,;:!?)"
            word, struck = word._replace(left=struck.left, spaced=spaced), None
        kept.append(word)
    if struck and kept:
        kept[-1] = kept[-1]._replace(right=words[-1].right)
    return kept


def _between(spans: list[Span], top: float, bottom: float) -> list[Span]:
    start = bisect_left(spans, top, key=lambda span: span.baseline)
    return spans[start : bisect_right(spans, bottom, start, key=lambda span: span.baseline)]


def _add_bullets(spans: list[Span], page: Page) -> None:
    """Browsers draw a list's bullets as shapes."""
    for box in page.bullets:
        for span in _between(spans, box.bottom - 1, box.bottom + 6):
            if 0 < span.left - box.right < 1.5 * span.size and span.words[0].text != "•":
                bullet = Word("•", box.left, box.right, span.baseline, Font(span.size))
                span.words[:1] = bullet, span.words[0]._replace(spaced=True)


def _field_spans(spans: list[Span], page: Page) -> list[Span]:
    """Each form value, in the place of the blank that it fills or on the baseline of its label."""
    fields = []
    for box, value in page.fields:
        beside = _between(spans, box.top + 2, box.bottom + 3)
        if blank := next((s for s in beside if s.left < (box.left + box.right) / 2 < s.right), None):
            words = [word._replace(text=_BLANK.sub("", word.text)) for word in blank.words]
            place = sum(word.left <= box.left + 5 for word in words)
            words.insert(place, Word(value, box.left, box.right, blank.baseline, Font(blank.size)))
            blank.words = words
            continue
        label, is_above = _label(box, value, beside, _between(spans, box.top - 16, box.top + 2))
        left, right = (label.right + 3, label.right + 4) if label and is_above else (box.left, box.right)
        baseline = label.baseline if label else min(box.bottom - 3, box.top + 12)
        word = Word(value, left, right, baseline, Font(label.size if label else 10))
        fields.append(Span([word], label.order + 0.5 if label else len(spans), is_field=True))
    return fields


def _label(box: Box, value: str, beside: list[Span], above: list[Span]) -> tuple[Span | None, bool]:
    """The field's label, and whether that stands above it. Only a check box has its label after it."""
    labels = [span for span in beside if span.right < box.right or value in _CHECK_BOXES]
    if not labels and (labels := [span for span in above if abs(span.left - box.left) < 20]):
        return labels[-1], True
    nearest = min(
        labels or beside, key=lambda s: min(abs(s.right - box.left), abs(s.left - box.right)), default=None
    )
    return nearest, False


def with_fields_apart(lines: list[Line]) -> list[Line]:
    """Gives each label and its value a line of their own."""
    result = []
    for line in lines:
        start = 0
        for end, span in enumerate(line.spans[:-2], start=1):
            is_value = span.is_field and span.words[0].text not in _CHECK_BOXES and end - start > 1
            if is_value and not line.spans[end].is_field and line.spans[end + 1].is_field:
                result.append(Line(line.spans[start:end]))
                start = end
        result.append(Line(line.spans[start:]) if start else line)
    return result


def lines_of(spans: Iterable[Span]) -> list[Line]:
    """From the top down."""
    groups: list[list[Span]] = []
    for span in sorted(spans, key=lambda span: span.baseline):
        first = groups[-1][0] if groups else None
        if (
            first
            and not (first.rows or span.rows)
            and span.baseline - first.baseline < _SAME_LINE * span.size
        ):
            groups[-1].append(span)
        else:
            groups.append([span])
    return [Line(group) for group in groups]


def columns_of(lines: list[Line], depth: int = 0) -> list[list[Line]]:
    """The lines in reading order, in groups that each have one left and one right margin."""
    for gutter in _gutters(lines) if depth < _MAX_COLUMNS else ():
        parts: list[list[Line]] = [[]]
        for crosses, group in groupby(
            lines,
            key=lambda line: any(span.left < gutter < span.right for span in line.spans),
        ):
            run = list(group)
            if not crosses and (sides := _sides(run, gutter)):
                above, left, right, below = sides
                parts[-1] += above
                parts += [left, right, below]
            else:
                parts[-1] += run
        if len(parts) > 1:
            return [column for part in parts if part for column in columns_of(part, depth + 1)]
    return [lines] if lines else []


def _gutters(lines: list[Line]) -> Iterator[float]:
    """Places just left of where many spans start, away from the margins."""
    if not lines:
        return
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    margin = 0.2 * (right - left)
    starts = Counter(
        round(span.left)
        for line in lines
        for span in line.spans
        if left + margin < span.left < right - margin
    )
    yield from sorted(start - 2 for start, count in starts.most_common(_MAX_COLUMNS) if count > 1)


def _sides(lines: list[Line], gutter: float) -> tuple[list[Line], list[Line], list[Line], list[Line]] | None:
    """The lines above, left of, right of and below the gutter, if it parts running text and not a table."""
    spans = [span for line in lines for span in line.spans]
    left, right = (
        [span for span in spans if span.left < gutter],
        [span for span in spans if span.left >= gutter],
    )
    if len(left) < _MIN_COLUMN_LINES or len(right) < 2:
        return None
    start, end = min(span.order for span in left), max(span.order for span in right)
    top, bottom = min(span.baseline for span in left), max(span.baseline for span in right)
    above = [span for span in right if span.order < start and span.baseline < top - 1]
    below = [span for span in left if span.order > end and span.baseline > bottom + 1]
    taken = set(map(id, above + below))
    left, right = ([span for span in side if id(span) not in taken] for side in (left, right))
    if len(left) < _MIN_COLUMN_LINES or len(right) < 2:
        return None
    sides = lines_of(left), lines_of(right)
    if any(mean(len(line.text) for line in side) < 14 for side in sides):
        return None
    drawn_apart = max(span.order for span in left) < min(span.order for span in right)
    if (
        (drawn_apart and any(map(_wraps, sides)))
        or (drawn_apart and len(sides[1]) > 12)
        or all(map(_wraps, sides))
    ):
        return lines_of(above), *sides, lines_of(below)
    return None


def _wraps(lines: list[Line]) -> bool:
    """Whether many lines fill the column and run on into the next, as a table's cells do not."""
    left, right = min(line.left for line in lines), max(line.spans[0].right for line in lines)
    run_on = sum(
        above.spans[0].right - left > 0.75 * (right - left)
        and len(above.spans[0].words) > 3
        and not above.monospaced
        and below.baseline - above.baseline < 2.2 * above.size
        and below.text[:1].islower()
        for above, below in pairwise(lines)
    )
    return run_on >= 0.35 * (len(lines) - 1) > 0 and any(
        re.search(r"[.?!](?: |$)", line.text) for line in lines
    )
