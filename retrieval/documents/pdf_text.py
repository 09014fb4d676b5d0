"""A PDF to light Markdown, with a form feed between its pages.

A PDF says only where each glyph is drawn. The steps from there are words (`pdf_pages`), lines and columns
(`pdf_lines`), then blocks (`pdf_blocks`), which this module writes out.
"""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby

from ...files.progress import progress_bar
from .pdf_blocks import (
    CODE,
    HEADING,
    ITEM,
    TABLE,
    Block,
    Column,
    blocks_of,
    list_mark,
    nest_lists,
    with_notes,
)
from .pdf_headings import with_headings
from .pdf_lines import LINE_END, Line, Span, columns_of, lines_of, page_spans, unwrapped, with_fields_apart
from .pdf_margins import without_contents, without_running_heads
from .pdf_notes import settle_scripts, split_notes
from .pdf_pages import Font, Page, Word, read_pages
from .pdf_tables import with_aligned_tables, with_ruled_tables

_BAR = "Reading the PDF: {percentage:3.0f}%|{bar}| {elapsed}"
_BROKEN_WORD = re.compile(rf"(?<!\w)(\w+)([-‐\xad]){LINE_END}(\f*)(?=(\w*))")
_PREFIXES = ("non", "self", "well")
# Manual pages set the hyphens of options as minus signs.
_OPTION = re.compile(r"(?<!\S)−−?[A-Za-z][\w−]*")
# TeX draws an accent, and then its letter.
_ACCENTS = {"´": "\u0301", "¨": "\u0308", "ˆ": "\u0302", "ˇ": "\u030c", "¸": "\u0327"}
_ACCENTED = re.compile(r"(?<=[^\W\d])([´¨ˆ])([aeiouı])|([ˇ¸])([cs])")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\ufffe\uffff]")


def pdf_text(content: bytes) -> str:
    """Warns of pages that show something but have no text, as scanned ones do."""
    with progress_bar(total=1, bar_format=_BAR, leave=False) as bar:
        return _text(content, bar.update)


def _text(content: bytes, advance: Callable[[float], object]) -> str:
    """`advance` is given each step's rough share of the time."""
    pages, bookmarks = read_pages(content, lambda share: advance(0.6 * share))
    has_text = [bool(page.words or page.fields or page.sideways) for page in pages]
    if not any(has_text):
        raise ValueError("the PDF has no text; if it is a scan, run it through OCR first")
    if unread := [index + 1 for index, page in enumerate(pages) if not (has_text[index] or page.is_blank)]:
        subject = f"pages {_ranges(unread)} have" if len(unread) > 1 else f"page {unread[0]} has"
        warnings.warn(
            f"{subject} no text; if the PDF is partly a scan, run it through OCR first", stacklevel=3
        )

    body_size, is_typewritten = _body_type(pages)
    columns = list(_columns(pages, body_size, advance))
    blocks = with_headings(blocks_of(columns, is_typewritten), bookmarks, body_size)
    nest_lists(blocks)
    text = "".join(_markdown(with_notes(blocks, columns)))
    return _cleaned(text + "\f" * (len(pages) - 1 - text.count("\f")))


def _ranges(numbers: list[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _body_type(pages: list[Page]) -> tuple[float, bool]:
    """The size of the body's type, and whether nearly all the text is monospaced."""
    words = Counter(word.font for page in pages for word in page.words if len(word.text) > 1)
    is_typewritten = sum(count for font, count in words.items() if font.monospaced) > 0.9 * words.total()
    sizes: Counter[float] = Counter()
    for font, count in words.items():
        sizes[font.size] += count * (is_typewritten or not font.monospaced)
    # Tables and footnotes in small type can have more words than the text that they belong to.
    usual = [size for size, count in sizes.items() if count >= 0.6 * max(sizes.values())]
    regular = {font.size for font in words if not font.bold}
    commonest = max(sizes, key=lambda size: (size in regular, sizes[size]), default=10.0)
    return max(
        (size for size in usual if size in regular and size < 1.3 * commonest), default=commonest
    ), is_typewritten


def _columns(pages: list[Page], body_size: float, advance: Callable[[float], object]) -> Iterator[Column]:
    page_lines = []
    for page in pages:
        spans = page_spans(page)
        settle_scripts(spans, body_size)
        page_lines.append([line for line in lines_of(with_ruled_tables(spans, page.rules)) if line.text])
        advance(0.2 / len(pages))
    page_lines = without_running_heads(page_lines, [page.height for page in pages], body_size)
    margins = _margins(pages, page_lines)
    for number, (page, lines) in enumerate(zip(pages, page_lines, strict=True)):
        columns = without_contents(columns_of(lines), len(pages))
        for column in filter(None, columns):
            left, right = margins[page.width, number % 2]
            if len(columns) > 1:
                left, right = min(line.left for line in column), max(line.right for line in column)
            body, notes = split_notes(column, page.rules, body_size)
            if page.sideways and column is columns[-1]:
                notes.append(Line([Span([Word(page.sideways, 0, 0, 0, Font(1))], 0, starts_note=True)]))
            yield Column(number, with_fields_apart(with_aligned_tables(body, page.rules)), notes, left, right)
        advance(0.1 / len(pages))


def _margins(pages: list[Page], page_lines: list[list[Line]]) -> dict[tuple[float, int], tuple[float, float]]:
    """The text's left and right margins, by the page's width and its side of the sheet."""
    groups: dict[tuple[float, int], list[Line]] = {}
    for number, (page, lines) in enumerate(zip(pages, page_lines, strict=True)):
        groups.setdefault((page.width, number % 2), []).extend(lines)
    margins = {}
    for (width, side), lines in groups.items():
        lines = lines if len(lines) > 100 else lines + groups.get((width, 1 - side), [])
        lefts, rights = sorted(line.left for line in lines), sorted(line.right for line in lines)
        if lines:
            # A few lines stick out into the margin, and a page of short lines never reaches it.
            outliers = len(lines) // 25
            margins[width, side] = lefts[outliers], max(rights[-1 - outliers], 0.5 * width)
    return margins


def _markdown(blocks: list[Block]) -> Iterator[str]:
    page = 0
    previous: Block | None = None
    header: list[str] = []
    for block in blocks:
        if block.kind == TABLE:
            rows = block.first.rows or []
            # A table that goes on over a page keeps its header, whether or not that is printed again.
            goes_on = previous and previous.kind == TABLE and previous.page < block.page
            if goes_on and len(rows[0]) == len(header) and rows[0] != header and not block.first.bold:
                rows = [header, *rows]
            header = [] if _is_definition(rows[0]) else rows[0]
            parts = [(block.page, _table(rows))]
        else:
            parts = list(_code(block) if block.kind == CODE else _prose(block))
        for start, text in parts:
            if previous:
                in_list = previous.kind == ITEM or (previous.level and previous.kind != HEADING)
                yield (
                    "\n" if block.kind == ITEM and in_list and previous.kind not in (CODE, TABLE) else "\n\n"
                )
            yield "\f" * (start - page) + text
            page, previous = max(page, start) + text.count("\f"), block


def _prose(block: Block) -> Iterator[tuple[int, str]]:
    text, page = "", block.page
    for number, group in groupby(block.lines, key=lambda placed: placed.column.page):
        text += "\f" * (number - page) + unwrapped(placed.line.text for placed in group)
        page = number
    if block.kind == HEADING:
        text = f"{'#' * block.level} {text}"
    elif block.kind == ITEM:
        text = text.removeprefix(block.first.words[0].text).lstrip(" ")
        text = f"{'  ' * block.level}{list_mark(block.first)} {text}"
    else:
        text = "  " * block.level + re.sub(r"^(?=#+ |```|~~~|\|)", r"\\", text)
    yield block.page, text


def _code(block: Block) -> Iterator[tuple[int, str]]:
    """One fenced block for each page, with the spaces and empty lines that the gaps stand for."""
    for page, group in groupby(block.lines, key=lambda placed: placed.column.page):
        lines = [placed.line for placed in group]
        word = max(lines[0].words, key=lambda word: word.font.monospaced * len(word.text))
        pitch = max((word.right - word.left) / max(len(word.text), 1), 0.4 * word.font.size, 2)
        left = min(line.left for line in lines)
        rows = []
        for above, line in zip([lines[0], *lines], lines, strict=False):
            row, end = "\n" * (line.baseline - above.baseline > 1.7 * line.size), left
            for index, word in enumerate(line.words):
                spaces = min(round((word.left - end) / pitch), 200)
                row, end = row + " " * max(spaces, word.spaced and index > 0) + word.text, word.right
            rows.append(row)
        # Sphinx and LaTeX's listings wrap a long line, and mark the place with an arrow.
        code = re.sub(r"␣?\n *[,˓]→", lambda match: " " * ("␣" in match[0]), "\n".join(rows))
        code = re.sub(r"(?:([-/:=<]) | {0,2})←-\n *", lambda match: match[1] or " ", code)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", code))])
        yield page, f"{fence}\n{code}\n{fence}"


def _is_definition(row: list[str]) -> bool:
    if len(row) != 2:
        return False
    words = len(row[1].split())
    return row[0].endswith(":") != row[1].endswith(":") or words > 8 or (words > 2 and row[1].endswith("."))


def _table(rows: list[list[str]]) -> str:
    if _is_definition(rows[0]):
        # As a header, the first row would be quoted with every other.
        return "\n\n".join(": ".join(filter(None, (term.rstrip(":"), text))) for term, text in rows)
    header, *body = ([cell.replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def _cleaned(text: str) -> str:
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = _OPTION.sub(lambda match: match[0].replace("−", "-"), text)
    text = _ACCENTED.sub(lambda match: match[0][1].replace("ı", "i") + _ACCENTS[match[0][0]], text)
    return _UNPRINTABLE.sub("", _rejoined(text))


def _rejoined(text: str) -> str:
    """Joins each word that a line's end broke, as the rest of the text spells it.

    In a word that is nowhere else, the hyphen stays before a capital or a digit, or between two whole words.
    """
    lowered = text.lower()
    compounds = Counter(re.findall(r"(?<!\w)(?=(\w+-\w+))", lowered))
    words = Counter(re.findall(rf"(?<![\w{LINE_END}])\w+(?![\w]|.{LINE_END})", lowered))

    # Word processors and browsers break a line only at a hyphen that is there anyway.
    known = [(match[1] + match[4]).lower() in words for match in _BROKEN_WORD.finditer(text)]
    hyphenates = len(known) < 6 or sum(known) > 0.15 * len(known)

    def join(match: re.Match[str]) -> str:
        start, hyphen, breaks, end = match.groups()
        whole, compound = words[(start + end).lower()], compounds[f"{start}-{end}".lower()]
        if end in ("and", "or") and not whole:
            return f"{start}-{breaks or ' '}"
        is_cut = start[-1].isalpha() and (end[:1].islower() or (start + end).isupper())
        are_words = start.lower() in _PREFIXES or (
            len(start) > 3 < len(end) and words[start.lower()] and words[end]
        )
        stays = hyphen != "\xad" and (
            compound > whole or not (whole or (is_cut and hyphenates and not are_words))
        )
        return start + "-" * stays + LINE_END + breaks

    # A page break inside a word moves to the word's end.
    return re.sub(rf"{LINE_END}(\f+)(\S*) ?", r"\2\1", _BROKEN_WORD.sub(join, text))
