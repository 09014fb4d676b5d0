"""CSV, TSV and XLSX files to tables."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

from ...files.workbooks import Sheet, shown, visible_sheets
from ...text.samples import check_length
from .blocks import Block, Kind, written
from .inline import lowered, one_line, raised
from .tables import Cell, table_blocks

_DELIMITERS = ",;\t|"
_ROWS_SEARCHED_FOR_DELIMITER = 50
_MAX_CELL = 2**31 - 1
_DEFAULT_SHEET_NAME = re.compile(r"(?:Sheet|Tabelle|Feuil|Hoja|Foglio|Blad) ?\d*")


def delimited_text(text: str, delimiter: str) -> str:
    """Another delimiter stands in for `delimiter` if it gives more rows of one width."""
    csv.field_size_limit(_MAX_CELL)
    text = re.sub(r'\A"?sep=.*\n', "", text)

    def reader(delimiter: str) -> Any:
        return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)

    def merit(delimiter: str) -> tuple[int, bool]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # reported with its line when the rows are read
            widths.update(len(row) for row in islice(reader(delimiter), _ROWS_SEARCHED_FOR_DELIMITER))
        # Commas also stand in numbers and sentences, so they lose a tie.
        return max((rows for width, rows in widths.items() if width > 1), default=0), delimiter != ","

    merits = {each: merit(each) for each in dict.fromkeys(delimiter + _DELIMITERS)}
    best = max(merits, key=merits.__getitem__)
    rows = reader(best if merits[best][0] else delimiter)
    try:
        return written(table_blocks([[Cell(one_line(cell)) for cell in row] for row in rows]))
    except csv.Error as error:
        raise ValueError(f"line {rows.line_num}: cut off, or a quotation mark is unmatched") from error


def workbook_text(content: bytes) -> str:
    blocks = []
    sheets = [sheet for sheet in visible_sheets(content) if sheet.rows or sheet.unsaved_formulas]
    for sheet in sheets:
        sheet.check_formulas()
        if len(sheets) > 1 or not _DEFAULT_SHEET_NAME.fullmatch(sheet.worksheet.title):
            blocks.append(Block(Kind.HEADING, one_line(sheet.worksheet.title), level=1))
        for table in _tables(sheet):
            blocks += table_blocks(table)
    return written(blocks)


def _tables(sheet: Sheet) -> list[list[list[Cell]]]:
    """A bold row after an empty one starts another table. Hidden rows and columns are left out."""
    worksheet = sheet.worksheet
    hidden = [(each.min, each.max) for each in worksheet.column_dimensions.values() if each.hidden]
    used = {column for row in sheet.rows.values() for column in row}
    columns = sorted(column for column in used if not any(first <= column <= last for first, last in hidden))
    check_length(len(columns) * len(sheet.rows), "the table")
    widths = {merged.start_cell: merged.max_col for merged in worksheet.merged_cells.ranges}
    tables: list[list[list[Cell]]] = [[]]
    for number, row in sheet.rows.items():
        if worksheet.row_dimensions[number].hidden:
            continue
        cells: list[Cell] = []
        merged_to = 0
        for column in columns:
            if column in row:
                cells.append(_cell(row[column]))
                merged_to = widths.get(row[column], 0) if len(row) > 1 else 0
            else:
                cells.append(cells[-1] if cells and column <= merged_to else Cell(""))
        is_bold = all(cell.is_header for cell in cells if cell.text)
        if is_bold and number - 1 not in sheet.rows:
            tables.append([])
        tables[-1].append(cells)
    return tables


def _cell(cell: Any) -> Cell:
    font = cell.font
    if not isinstance(cell.value, list):
        return Cell("" if font.strike else one_line(shown(cell)), bool(font.b))
    text = ""
    for run in cell.value:  # rich text
        style = getattr(run, "font", font)
        if not style.strike:
            shift = {"superscript": raised, "subscript": lowered}.get(style.vertAlign)
            text += shift(str(run), text[-20:]) if shift else str(run)
    return Cell(one_line(text), bool(font.b))
