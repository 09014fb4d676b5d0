"""The filled cells of an XLSX file's visible sheets, at a cost that does not depend on where they lie."""

import re
import warnings
import zipfile
from typing import IO, Any, NamedTuple

from .cell_values import shown_value
from .reading import RefusalError, office_file

# openpyxl makes an object for each cell that a merge or a link covers.
_MAX_COVERED_CELLS = 1_000_000
_RANGE = re.compile(rb'<(?:\w+:)?(?:mergeCell|hyperlink) [^<>]*?ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")


class Sheet(NamedTuple):
    """`rows` maps row and column numbers, from 1 and in order, to openpyxl's cells.

    A cell that is merged down several rows stands in each of them.
    """

    worksheet: Any
    rows: dict[int, dict[int, Any]]
    unsaved_formulas: list[str]

    def check_formulas(self) -> None:
        if self.unsaved_formulas:
            raise ValueError(
                f"cell {self.unsaved_formulas[0]} of sheet {self.worksheet.title!r} is a formula with no "
                "stored value; open the file in a spreadsheet program and save it"
            )


def visible_sheets(content: bytes) -> list[Sheet]:
    import openpyxl

    with office_file(content, "XLSX") as file, warnings.catch_warnings(action="ignore"):
        has_formulas = _scan(file)
        # Not in read-only mode, which knows nothing of merged cells.
        values = openpyxl.load_workbook(file, data_only=True, rich_text=True)
        formulas = openpyxl.load_workbook(file) if has_formulas else values
    sheets = [
        _sheet(each, formulas[each.title]) for each in values.worksheets if each.sheet_state == "visible"
    ]
    if not sheets:
        raise ValueError("it has no visible sheet of cells")
    return sheets


def shown(cell: Any) -> str:
    return shown_value(cell.value, cell.number_format)


def _scan(file: IO[bytes]) -> bool:
    """Refuse ranges that would take minutes to load, and say whether there are formulas."""
    from openpyxl.utils import range_boundaries

    archive, covered, has_formulas = zipfile.ZipFile(file), 0, False
    for markup in (archive.read(name) for name in archive.namelist() if name.endswith(".xml")):
        has_formulas = has_formulas or bool(_FORMULA.search(markup))
        for cells in _RANGE.findall(markup):
            left, top, right, bottom = range_boundaries(cells.decode())
            covered += abs((right - left + 1) * (bottom - top + 1))
    if covered > _MAX_COVERED_CELLS:
        raise RefusalError(f"it merges or links over {_MAX_COVERED_CELLS:,} cells, the limit")
    return has_formulas


def _sheet(worksheet: Any, formulas: Any) -> Sheet:
    # The public ways to list cells also visit every empty one, and a stray space may lie a million rows down.
    stored = worksheet._cells
    cells = {key: cell for key, cell in stored.items() if cell.value is not None and str(cell.value).strip()}
    for merged in worksheet.merged_cells.ranges:
        if first := cells.get((merged.min_row, merged.min_col)):
            cells.update({(row, merged.min_col): first for row in range(merged.min_row, merged.max_row + 1)})
    rows: dict[int, dict[int, Any]] = {}
    for row, column in sorted(cells):
        rows.setdefault(row, {})[column] = cells[row, column]
    # A formula whose stored value is the empty string has the type "str".
    unsaved = [
        cell.coordinate
        for key, cell in formulas._cells.items()
        if cell.data_type == "f" and stored[key].value is None and stored[key].data_type == "n"
    ]
    return Sheet(worksheet, rows, unsaved)
