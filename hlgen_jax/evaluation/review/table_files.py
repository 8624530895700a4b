"""Reads named columns from a CSV, TSV or Excel file that a spreadsheet program may have saved."""

import csv
import warnings
from collections.abc import Sequence
from pathlib import Path

from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.core.formulas import unescape_formula
from hlgen_jax.core.remote import get_local_copy
from hlgen_jax.data.readers.delimited import find_delimiter
from hlgen_jax.data.readers.exports import FORMAT_BY_SUFFIX
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.streams import TextStream, get_format_suffix, open_bytes
from hlgen_jax.data.readers.tables import is_empty_row, translate_library_errors

_Rows = list[tuple[str, ...]]


def _format_value(value: object) -> str:
    # A spreadsheet program converts a typed "false" to a Boolean, which must not become "".
    return "" if value is None else str(value)


def _read_worksheets(path: Path) -> list[_Rows]:
    from openpyxl import load_workbook

    with (
        open_bytes(get_local_copy(path)) as stream,
        translate_library_errors(str(path), "Excel workbook"),
        warnings.catch_warnings(action="ignore"),  # openpyxl warns of unsupported styles.
    ):
        workbook = load_workbook(stream, data_only=True, keep_links=False)
    return [
        [tuple(map(_format_value, row)) for row in worksheet.values]
        for worksheet in workbook.worksheets
    ]


def _read_delimited_rows(path: Path, column: str, encoding: str) -> _Rows:
    """Return the rows, split at the delimiter that gives a header with `column`."""
    with open_bytes(get_local_copy(path)) as stream:
        text = TextStream(stream, str(path), encoding)
        _, delimiter = find_delimiter(text.head, ReaderOptions(text=column))
        reader = csv.reader(text.read_raw_lines(), delimiter=delimiter)
        try:
            return [tuple(map(unescape_formula, row)) for row in reader]
        except csv.Error as error:
            raise UserError(
                f"{path} is not valid CSV ({describe_cause(error)}): save it again."
            ) from error


def read_table(path: Path, columns: Sequence[str], encoding: str = "") -> dict[int, dict[str, str]]:
    """Return the non-empty rows of the first table that has `columns`, by row number from 1.

    A row maps lower-case column names to stripped cells. Sorting may have moved the header row.
    """
    if FORMAT_BY_SUFFIX.get(get_format_suffix(path)) == "workbook":
        tables = _read_worksheets(path)
    else:
        tables = [_read_delimited_rows(path, columns[0], encoding)]
    for rows in tables:
        for header in rows:
            names = [cell.strip().lower() for cell in header]
            if set(columns) <= set(names):
                return {
                    number: dict(zip(names, map(str.strip, row), strict=False))
                    for number, row in enumerate(rows, 1)
                    if row != header and not is_empty_row(row)
                }
    raise UserError(
        f"{path} has no header row with the columns {' and '.join(map(repr, columns))}: "
        "give an .xlsx, .csv or .tsv file that has them."
    )
