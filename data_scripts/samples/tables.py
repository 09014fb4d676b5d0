"""CSV, TSV and XLSX files to rows of text, under a header that need not be the first line."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import NamedTuple

from ...files.reading import decode_text
from ...files.workbooks import Sheet, shown, visible_sheets

# With its number as a spreadsheet shows it.
Row = tuple[int, dict[str, str]]
IsField = Callable[[str], bool]

_DELIMITERS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 30
_MAX_CELL_LENGTH = 2**31 - 1


class _Header(NamedTuple):
    """`fields` counts the names that the reader is looking for."""

    fields: int
    above: int
    names: list[str]

    def merit(self) -> tuple[int, bool, int]:
        return self.fields, sum(map(bool, self.names)) > 1, -self.above


def delimited_rows(content: bytes, delimiter: str, is_field: IsField) -> Iterator[Row]:
    """Another delimiter stands in for `delimiter` if it gives the better header."""
    csv.field_size_limit(_MAX_CELL_LENGTH)
    file = io.StringIO(decode_text(content), newline="")

    def cells(delimiter: str, strict: bool = False) -> Iterator[list[str]]:
        file.seek(0)
        return csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=strict)

    headers = {each: _header(cells(each), is_field) for each in dict.fromkeys(delimiter + _DELIMITERS)}
    best = max(headers, key=lambda each: headers[each].merit())
    return _rows(cells(best, strict=True), headers[best])


def workbook_rows(content: bytes, is_field: IsField) -> Iterator[Row]:
    """The rows of the one visible sheet that has the fields."""
    found = [(sheet, _header(_cells(sheet), is_field)) for sheet in visible_sheets(content)]
    best, header = max(found, key=lambda pair: pair[1].merit())
    rivals = [sheet.worksheet.title for sheet, other in found if other.fields == header.fields > 0]
    if len(rivals) > 1:
        raise ValueError(f"the sheets {', '.join(map(repr, rivals))} all hold samples; hide all but one")
    best.check_formulas()
    return _rows(_cells(best), header)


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
    named = max((index for index, name in enumerate(names, start=1) if name), default=0)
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
            yield number, {name or f"column {index}": cell for index, (name, cell) in columns if name or cell}
    except csv.Error as error:
        raise ValueError(f"row {number + 1}: cut off, or a quotation mark is unmatched: {error}") from error


def _cells(sheet: Sheet) -> Iterator[list[str]]:
    """Filled rows are all as wide as the widest."""
    width = max(map(max, sheet.rows.values()), default=0)
    for number in range(1, max(sheet.rows, default=0) + 1):
        row = sheet.rows.get(number, {})
        columns = range(1, width + 1) if row else ()
        yield [shown(row[column]) if column in row else "" for column in columns]
