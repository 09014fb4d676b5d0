"""Rows of cells to a pipe table with one header row, or to a FAQ."""

import re
from itertools import zip_longest
from typing import NamedTuple

from ...text.samples import check_length
from .blocks import Block, Kind

_QUESTION = re.compile(r"(?:the |customer |user |faq )?(?:q|questions?|faqs?|query):?", re.IGNORECASE)
_ANSWER = re.compile(r"(?:the |our )?(?:a|answers?|response|reply):?", re.IGNORECASE)
# An amount, a time or a sentence. A year may well name a column.
_VALUE = re.compile(r"^(?!(?:19|20)\d\d$)[$£€¥]? ?\d|\w{2} \w+[.!]$")
_MAX_TITLE_ROWS = 30


class Cell(NamedTuple):
    text: str
    is_header: bool = False
    columns: int = 1
    rows: int = 1


def table_blocks(cells: list[list[Cell]]) -> list[Block]:
    rows = [row for row in _grid(cells) if any(cell.text for cell in row)]
    used = sorted({column for row in rows for column, cell in enumerate(row) if cell.text})
    check_length(len(rows) * len(used), "the table")
    rows = [[row[column] if column < len(row) else Cell("") for column in used] for row in rows]
    titles = _title_rows(rows)
    blocks = [Block(Kind.PARAGRAPH, _title(row)) for row in rows[:titles]]
    if rows := rows[titles:]:
        header, body = _header_and_body(rows)
        blocks += _faq(header, body) or [Block(Kind.TABLE, _piped(header, body))]
    return blocks


def _grid(cells: list[list[Cell]]) -> list[list[Cell]]:
    """A merged cell stands in each place that it covers, so that every row makes sense alone."""
    grid: list[dict[int, Cell]] = [{} for _ in cells]
    size = 0
    for index, row in enumerate(cells):
        column = 0
        for cell in row:
            while column in grid[index]:
                column += 1
            covered = grid[index : index + cell.rows]
            size += len(covered) * cell.columns * (len(cell.text) + 1)
            check_length(size, "the table")
            is_banner = len(row) == 1 and not grid[index]
            for places in covered:
                for offset in range(cell.columns):
                    places[column + offset] = Cell("") if offset and is_banner else cell
            column += cell.columns
    return [[row.get(column, Cell("")) for column in range(max(row, default=-1) + 1)] for row in grid]


def _filled(row: list[Cell]) -> list[str]:
    return [cell.text for cell in row if cell.text]


def _title_rows(rows: list[list[Cell]]) -> int:
    """How many rows stand above the header: titles of one cell, and notes such as "Exported, 2 May"."""
    count = next(
        (index for index, row in enumerate(rows) if len(_filled(row)) > 1 or _is_corner(row)), len(rows)
    )
    for index in range(count, min(len(rows) - 1, _MAX_TITLE_ROWS)):
        row = rows[index]
        if row[-1].text or all(cell.is_header for cell in row if cell.text):
            has_values, next_has_values = (
                any(map(_VALUE.search, _filled(each))) for each in rows[index : index + 2]
            )
            return index if len(_filled(row)) == len(row) and next_has_values and not has_values else count
    return count


def _title(row: list[Cell]) -> str:
    *labels, last = _filled(row)
    return ": ".join([*(label.removesuffix(":") for label in labels), last])


def _is_corner(row: list[Cell]) -> bool:
    """A header over two columns may leave the first unnamed."""
    return len(row) == 2 and not row[0].text


def _header_and_body(rows: list[list[Cell]]) -> tuple[list[str], list[list[str]]]:
    """A table that opens with data gets an empty header, so that its first row can be quoted."""
    marked = (
        all(cell.is_header for cell in row if cell.text) and any(c.text for c in row[1:]) for row in rows
    )
    count = next((index for index, is_header in enumerate(marked) if not is_header), 1)
    if not count and not _opens_with_data(rows):
        count = 1
    count = min(count, len(rows) - 1)
    header = [
        " ".join(dict.fromkeys(row[column].text for row in rows[:count])).strip()
        for column in range(len(rows[0]))
    ]
    return header, [[cell.text for cell in row] for row in rows[count:]]


def _opens_with_data(rows: list[list[Cell]]) -> bool:
    """Its first row has a row's own header, or has values wherever its second has."""
    first, *others = (
        {column for column, cell in enumerate(row) if _VALUE.search(cell.text)} for row in rows[:2]
    )
    return any(cell.is_header for cell in rows[0]) or bool(first and all(first >= other for other in others))


def _faq(header: list[str], body: list[list[str]]) -> list[Block]:
    question = next((column for column, name in enumerate(header) if _QUESTION.fullmatch(name)), None)
    answer = next((column for column, name in enumerate(header) if _ANSWER.fullmatch(name)), None)
    if question is None or answer is None:
        if len(header) != 2 or len(body) < 2 or not all(row[0].endswith("?") for row in body):
            return []
        question, answer = 0, 1
        if header[0].endswith("?"):
            body = [header, *body]
    blocks = []
    for row in body:
        blocks += [Block(Kind.LABEL, row[question]), Block(Kind.PARAGRAPH, row[answer])]
        blocks += [
            Block(Kind.PARAGRAPH, f"{name}: {text}" if name else text)
            for column, (name, text) in enumerate(zip_longest(header, row))
            if text and column not in (question, answer)
        ]
    return [block for block in blocks if block.text]


def _piped(header: list[str], body: list[list[str]]) -> str:
    rows = [header, ["---"] * len(header), *body]
    return "\n".join("| " + " | ".join(text.replace("|", "\\|") for text in row) + " |" for row in rows)
