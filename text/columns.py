"""Tables in plain text whose columns are set apart by tabs, spaces or a drawn grid."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, groupby, takewhile, zip_longest

from .lines import ANSWER_LABEL, QUESTION_LABEL, RULE, Line

# Two spaces after a stop only separate sentences.
_CELL = re.compile(r"\S(?:\S| (?=\S)|(?<=[.?!:,;])  (?=\S))*+")
TERM = re.compile(r"(\S(?:\S| (?=\S)){0,40}+)(?:\t|\s\s)\s*+")
_CODE = re.compile(r"[{}]|;$|\s=\s|\s#|^[#$/*]|/\*|//\s|\w\(")
_COLUMN_NAME = re.compile(
    r"name|description|meaning|price|cost|fee|rate|value|type|option|key|command|item|day|hours|size|code",
    re.I,
)
_BARS = "|│┃║"
_GRID_TOP = re.compile(r"[+┌┏╔╭][-=─━═]++(?:[+┬┳╦╤][-=─━═]++)++[+┐┓╗╮]")
_GRID_RULE = re.compile(r"(?=.*[+├-╿])(?=.*[-=─━═]{2})(?!.*  )[-=+|: ─-╿]++")
_JOINT = re.compile(r"[+├-╋╞-╬]")
# A rule that stops at a merged cell, and what stands for it in each cell that it crosses.
_CELL_RULES = re.compile(rf"{_JOINT.pattern}(?:[-=─━═]{{2,}}+{_JOINT.pattern})+")
_RULED = "\r"
_GRID_EDGE = re.compile(r"[+|─-╿]")
_PIPE = re.compile(r"(?<!\\)\|")

_MAX_ROW_LINES = 40

# A row's first line, and the lines that its cells run over.
Row = list[Line]


def cells(row: Sequence[Line]) -> list[str]:
    first = row[0].text
    # One tab for each column leaves room for empty cells.
    found = [cell.strip() for cell in first.split("\t")] if "\t" in first else _CELL.findall(first)
    found[-1] = " ".join([found[-1], *(line.text for line in row[1:])])
    return found


def barred_rows(row: Sequence[Line]) -> list[list[str]]:
    """The cells of a row of a pipe table or a grid. Rules across some of its cells make it several rows."""
    lines = [_barred_parts(line.text if len(row) == 1 else _rules_as_cells(line.text)) for line in row]
    starts = [0, *(index + 1 for index, parts in enumerate(lines[:-1]) if _RULED in parts)]
    columns = ["\n".join(column) for column in zip_longest(*lines, fillvalue="")]
    return [
        [
            column.split(_RULED)[sum(parts[index : index + 1] == [_RULED] for parts in lines[:start])]
            for index, column in enumerate(columns)
        ]
        for start in starts
    ]


def _rules_as_cells(text: str) -> str:
    bar = text[0] if text[0] in _BARS else "|" if text[0] == "+" else "│"
    return _CELL_RULES.sub(lambda rules: bar + (_RULED + bar) * len(_JOINT.findall(rules[0][1:])), text)


def _barred_parts(text: str) -> list[str]:
    bar = text[0] if text[0] in _BARS else "|"
    text = text.removeprefix(bar).removesuffix(bar)
    return _PIPE.split(text) if bar == "|" else re.split(f"[{_BARS[1:]}]", text)


def grid_rows(lines: Iterable[Line]) -> tuple[list[Row], bool, int]:
    """The drawn table that `lines` open with, if any, whether it has a header, and its number of lines."""
    lines = iter(lines)
    if not _GRID_TOP.fullmatch((top := next(lines)).text):
        return [], False, 0
    grid = list(takewhile(lambda line: _GRID_EDGE.match(line.text), chain([top], lines)))
    groups = groupby(grid, key=lambda line: bool(_GRID_RULE.fullmatch(line.text)))
    bands = [list(band) for is_rule, band in groups if not is_rule]
    rows: list[Row] = []
    for index, band in enumerate(bands):
        labelled = [bool(_barred_parts(line.text)[0].strip()) for line in band]
        # Some grids rule off only the header, and perhaps a total.
        has_many_rows = (len(bands) <= 2 and index == len(bands) - 1) or (len(band) > 2 and all(labelled))
        has_many_rows &= not any(_CELL_RULES.search(line.text) for line in band)
        for line, has_label in zip(band, labelled, strict=True):
            if line is band[0] or (has_many_rows and has_label) or len(rows[-1]) == _MAX_ROW_LINES:
                rows.append([])
            rows[-1].append(line)
    return rows, len(bands) > 1, len(grid)


def aligned_rows(lines: Iterable[Line]) -> tuple[list[Row], int]:
    """The table that `lines` open with, if any, and the number of lines that it takes up."""
    rows: list[Row] = []
    columns: list[tuple[int, int]] = []
    count = 0
    for line in lines:
        if rows and RULE.fullmatch(line.text):
            pass
        elif rows and line.indent == columns[-1][0] and len(rows[-1]) < _MAX_ROW_LINES:
            rows[-1].append(line)
        elif (spans := _cell_spans(line)) and (not rows or _line_up(spans, columns)):
            rows.append([line])
            columns = spans
        else:
            break
        count += 1
    # Two lines of justified text may line up by chance.
    is_table = len(rows) > 2 or (len(rows) == 2 and any("   " in row[0].text.expandtabs() for row in rows))
    return (rows, count) if is_table else ([], 0)


def meaning_column(line: Line) -> int | None:
    """Where the rest of the line starts, if it opens with a term and a gap."""
    if line.mark or _has_label(line) or not (term := TERM.match(line.text)):
        return None
    return len((" " * line.indent + term[0]).expandtabs())


def is_tabbed(line: Line) -> bool:
    return "\t" in line.text[len(line.mark) :] and not _has_label(line)


def looks_like_header(rows: Sequence[Sequence[Line]]) -> bool:
    """Whether the first row names the columns. In a table of labels and values, it is data like the rest."""
    names = [name for name in cells(rows[0]) if name]
    if len(rows) < 2 or not all(re.fullmatch(r"[^\W\d][^\d:]{0,30}", name) for name in names):
        return False
    is_capitals = rows[0][0].text.isupper() and not rows[1][0].text.isupper()
    if is_capitals or _COLUMN_NAME.fullmatch(names[-1]):
        return True
    return len(names) > 2 and all(name[0].isupper() for name in names) and not rows[1][0].text.isalpha()


def _has_label(line: Line) -> bool:
    return bool(QUESTION_LABEL.match(line.text) or ANSWER_LABEL.match(line.text))


def _cell_spans(line: Line) -> list[tuple[int, int]]:
    """The columns that each cell covers, or nothing if the line is no row."""
    if "  " not in line.text and "\t" not in line.text:
        return []
    if line.mark or _has_label(line) or _CODE.search(line.text):
        return []
    spans = [cell.span() for cell in _CELL.finditer((" " * line.indent + line.text).expandtabs())]
    return spans if len(spans) > 1 else []


def _line_up(spans: list[tuple[int, int]], above: list[tuple[int, int]]) -> bool:
    """Whether each cell stands under one cell of the row above, and under no other."""
    if len(spans) != len(above):
        return False
    pairs = list(zip(spans, above, strict=True))
    overlap = all(start < above_end and above_start < end for (start, end), (above_start, above_end) in pairs)
    ends = [max(cell[1], other[1]) for cell, other in pairs[:-1]]
    starts = [min(cell[0], other[0]) for cell, other in pairs[1:]]
    return overlap and all(end + 2 <= start for end, start in zip(ends, starts, strict=True))
