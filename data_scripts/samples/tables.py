"""CSV, TSV and XLSX files to rows of text, under a header that need not be the first line."""

import csv
import datetime
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from ...files.reading import decode_text, office_file

# With its number as a spreadsheet shows it.
Row = tuple[int, dict[str, str]]
IsField = Callable[[str], bool]

_DELIMITERS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 30
_LONGEST_CELL = 2**31 - 1
_NUMBER_FORMAT = re.compile(r"(?P<whole>[#,]*0+)(?:\.(?P<decimals>[0#]+))?")
_LITERAL = re.compile(r'"[^"]*"|\\.')
_CURRENCY = re.compile(r"[$£€¥](?![-\w$£€¥])|(?<=\[\$)[$£€¥]")


class _Header(NamedTuple):
    """`fields` counts the names that the reader is looking for."""

    fields: int
    above: int
    names: list[str]

    def merit(self) -> tuple[int, bool, int]:
        return self.fields, sum(map(bool, self.names)) > 1, -self.above


def delimited_rows(content: bytes, delimiter: str, is_field: IsField) -> Iterator[Row]:
    """Another delimiter stands in for `delimiter` if it gives the better header."""
    csv.field_size_limit(_LONGEST_CELL)
    file = io.StringIO(decode_text(content), newline="")

    def cells(delimiter: str, strict: bool = False) -> Iterator[list[str]]:
        file.seek(0)
        return csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=strict)

    headers = {each: _header(cells(each), is_field) for each in dict.fromkeys(delimiter + _DELIMITERS)}
    best = max(headers, key=lambda each: headers[each].merit())
    return _rows(cells(best, strict=True), headers[best])


def workbook_rows(content: bytes, is_field: IsField) -> Iterator[Row]:
    """The rows of the one visible sheet that has the fields."""
    import openpyxl

    with office_file(content, "XLSX") as file, warnings.catch_warnings(action="ignore"):
        # Not in read-only mode, which knows nothing of merged cells.
        sheets = openpyxl.load_workbook(file, data_only=True).worksheets
    headers = {sheet: _header(_cells(sheet), is_field) for sheet in sheets if sheet.sheet_state == "visible"}
    if not headers:
        raise ValueError("it has no visible sheet of cells")
    best = max(headers, key=lambda sheet: headers[sheet].merit())
    rivals = [sheet.title for sheet, header in headers.items() if header.fields == headers[best].fields > 0]
    if len(rivals) > 1:
        raise ValueError(f"the sheets {', '.join(map(repr, rivals))} all hold samples; hide all but one")
    return _rows(_cells(best), headers[best])


def _header(rows: Iterable[list[str]], is_field: IsField) -> _Header:
    headers = []
    with suppress(csv.Error):  # reported with its row when the rows are read
        for above, cells in enumerate(islice(rows, _ROWS_SEARCHED_FOR_HEADER)):
            names = [cell.strip() for cell in cells]
            headers.append(_Header(sum(map(is_field, set(names))), above, names))
    # Titles are narrower than the table. Below its first full row, a cell that says "history" is data.
    widths = [sum(map(bool, header.names)) for header in headers]
    if not any(widths):
        return _Header(0, 0, [])
    first_full = widths.index(max(widths))
    candidates = headers[: first_full + 1]
    if not any(header.fields for header in candidates):  # a title with a delimiter in it can be as wide
        candidates += [header for header in headers[first_full:] if header.fields > 1]
    return max((header for header in candidates if any(header.names)), key=_Header.merit)


def _rows(rows: Iterable[list[str]], header: _Header) -> Iterator[Row]:
    names, number = header.names, header.above + 1
    if repeated := [name for name, uses in Counter(names).items() if name and uses > 1]:
        raise ValueError(f"the header has two columns named {repeated[0]!r}")
    named = max((place for place, name in enumerate(names, start=1) if name), default=0)
    try:
        for number, cells in enumerate(islice(rows, header.above + 1, None), start=header.above + 2):
            cells = [cell.strip() for cell in cells]
            if not any(cells) or cells == names:  # files joined end to end repeat the header
                continue
            if any(cells[len(names) :]):
                raise ValueError(f"row {number}: it has more cells than the header; is a cell not quoted?")
            if len(cells) < named:
                raise ValueError(
                    f"row {number}: it has fewer cells than the header; is a quotation mark unmatched?"
                )
            columns = enumerate(zip_longest(names, cells), start=1)
            yield number, {name or f"column {place}": cell for place, (name, cell) in columns if name or cell}
    except csv.Error as error:
        raise ValueError(f"row {number + 1}: cut off, or a quotation mark is unmatched: {error}") from error


def _cells(sheet: Any) -> Iterator[list[str]]:
    """A cell that is merged down several rows counts in each of them."""
    above = {
        (row, merged.min_col): merged.start_cell
        for merged in sheet.merged_cells.ranges
        for row in range(merged.min_row, merged.max_row + 1)
    }
    # A sheet's own size counts cells that are only formatted, which may lie a million rows down.
    filled = [place for place, cell in sheet._cells.items() if cell.value is not None]
    last_row, last_column = map(max, zip((1, 1), *filled, strict=True))
    for row in sheet.iter_rows(max_row=last_row, max_col=last_column):
        yield [_shown(above.get((cell.row, cell.column), cell)) for cell in row]


def _shown(cell: Any) -> str:
    """Spreadsheets turn a typed "50%", "$4.50" or "007" into a number and a format. Dates are ISO 8601."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if not isinstance(value, int | float):
        return "" if value is None else str(value)
    style = cell.number_format.partition(";")[0]
    if not (digits := _NUMBER_FORMAT.search(re.sub(r"\[.*?\]", "", style))) or "E" in style:
        return f"{value:.15g}"
    decimals, grouping = digits["decimals"] or "", "," * ("," in digits["whole"])
    value *= 100 if "%" in _LITERAL.sub("", style) else 1
    text = f"{value:0{digits['whole'].count('0')}{grouping}.{len(decimals)}f}"
    if optional := decimals.count("#"):
        text = re.sub(f"0{{1,{optional}}}$", "", text).removesuffix(".")
    return "".join(_CURRENCY.findall(style)[:1]) + text + "%" * ("%" in style)
