"""Reader for Excel workbooks."""

import logging
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import IO, Any

from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.fields import ReaderOptions, has_main_field
from hlgen_jax.data.readers.tables import (
    HEADER_ROWS,
    Row,
    UnreadableCell,
    find_header,
    is_empty_row,
    read_rows,
    translate_library_errors,
)

log = logging.getLogger(__name__)


def _open_workbook(stream: IO[bytes], data_only: bool) -> Any:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # openpyxl warns of unsupported styles.
        return load_workbook(stream, read_only=True, data_only=data_only, keep_links=False)


def _iterate_rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs store incorrect dimensions.
    return sheet.iter_rows()


class _StoredValues:
    """The stored results of a sheet's formulas. openpyxl reads those only in a second pass."""

    def __init__(self, stream: IO[bytes], title: str) -> None:
        self._stream = stream
        self._title = title
        self._row_number = 0
        self._row: tuple[Any, ...] = ()

    @cached_property
    def _rows(self) -> Iterator[tuple[Any, ...]]:
        return _iterate_rows(_open_workbook(self._stream, data_only=True)[self._title])

    def get_cell(self, formula_cell: Any) -> Any:
        """Return the cell with the stored result. Rows must be requested in order."""
        while self._row_number < formula_cell.row:
            self._row = next(self._rows)
            self._row_number += 1
        return self._row[formula_cell.column - 1]


def _format_cell(cell: Any, stored_values: _StoredValues) -> str:
    """Return a cell as Excel shows it, so that the id 007 keeps its zeros."""
    from openpyxl.utils.escape import unescape

    if cell.data_type == "f":
        cell = stored_values.get_cell(cell)
        # A formula whose result is "" has a string type.
        if cell.value is None and cell.data_type == "n":
            return UnreadableCell(
                f"cell {cell.coordinate} is a formula with no stored value; "
                "open the workbook in a spreadsheet program and save it"
            )
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        zeros = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return "" if value is None or cell.data_type == "e" else unescape(str(value))


def _read_sheet(sheet: Any, stream: IO[bytes]) -> Iterator[Row]:
    stored_values = _StoredValues(stream, sheet.title)
    for cells in _iterate_rows(sheet):
        yield tuple(_format_cell(cell, stored_values) for cell in cells)


def read_workbook(stream: IO[bytes], name: str, options: ReaderOptions) -> Iterator[Article]:
    """Yield the articles of every visible sheet that has a text column, in order."""
    with translate_library_errors(name, "Excel workbook"):
        sheets = []
        for sheet in _open_workbook(stream, data_only=False).worksheets:
            rows = _read_sheet(sheet, stream) if sheet.sheet_state == "visible" else iter(())
            first_rows = list(islice(rows, HEADER_ROWS))
            if not all(map(is_empty_row, first_rows)):
                has_text = has_main_field(find_header(first_rows, options)[1], options)
                sheets.append((has_text, chain(first_rows, rows), sheet.title))
        for has_text, rows, title in sheets:
            if has_text or not any(has_text for has_text, _, _ in sheets):
                yield from read_rows(rows, options, f"{name}, sheet {title}")
            else:
                log.warning("The sheet %a of %s is skipped: it has no text column.", title, name)
