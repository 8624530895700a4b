"""Header detection, column selection and row conversion for CSV, Excel and Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.data.readers.fields import (
    ReaderOptions,
    find_alternative_columns,
    find_columns,
    has_main_field,
    parse_row,
    score_header,
)

# The header must be within this many rows, since a title or comments may precede it.
HEADER_ROWS = 30

# A row's cells, or an error message.
Row = tuple[str, ...] | str


class UnreadableCell(str):
    """The error message of a cell with no value. It is reported only in a selected column."""


def find_header(rows: list[Row], options: ReaderOptions) -> tuple[int, tuple[str, ...]]:
    """Return the index and column names of the most probable header. Ties go to the first row."""
    candidates = [
        tuple(cell[:200] for cell in row) if isinstance(row, tuple) else () for row in rows
    ]

    def score_row(index: int) -> tuple[bool, ...]:
        row = candidates[index]
        is_possible = has_main_field(row, options)
        is_certain = has_main_field(row, options, strict=True) or (
            is_possible and score_header(row, options) > 1
        )
        has_several_cells = sum(map(bool, row)) > 1
        return is_certain and has_several_cells, is_certain, is_possible, has_several_cells

    index = max(range(len(rows)), key=score_row, default=0)
    names = list(candidates[index]) if rows else []
    while names and not names[-1].strip():
        names.pop()
    return index, tuple(names)


def find_table_columns(
    header: tuple[str, ...], options: ReaderOptions, name: str
) -> dict[str, str]:
    """Map each field to its column, or raise a `UserError` that includes the table's `name`."""
    try:
        return find_columns(header, options, is_table=True)
    except UserError as error:
        raise UserError(f"In {name}, {error}.") from error


def is_empty_row(row: Row) -> bool:
    """Whether `row` is blank or a horizontal rule."""
    return isinstance(row, tuple) and not any(cell.strip(" \t\r\n\xa0-=") for cell in row)


def read_rows(rows: Iterator[Row], options: ReaderOptions, name: str) -> Iterator[Article]:
    """Yield one article per non-empty row below the header."""
    numbered_rows = ((number, row) for number, row in enumerate(rows, 1) if not is_empty_row(row))
    if not (first_rows := list(islice(numbered_rows, HEADER_ROWS))):
        return
    index, header = find_header([row for _, row in first_rows], options)
    columns = find_table_columns(header, options, name)
    alternative_columns = find_alternative_columns(header, options, is_table=True)
    for number, row in chain(first_rows[index + 1 :], numbered_rows):
        location = f"{name}, row {number}"
        if isinstance(row, str):
            yield Article("", error=f"{location}: {row}")
        elif any(map(str.strip, row[len(header) :])):
            message = "more cells than the header; quote any text that contains the delimiter"
            yield Article("", error=f"{location}: {message}")
        # Concatenated files repeat the header.
        elif (row[0].lstrip("\ufeff").strip('"'), *row[1 : len(header)]) != header:
            cells = dict(zip(header, row, strict=False))
            values = (cells.get(column) for column in columns.values())
            if cell_error := next(
                (value for value in values if isinstance(value, UnreadableCell)), None
            ):
                yield Article("", error=f"{location}: {cell_error}")
            else:
                yield parse_row(cells, columns, location, alternative_columns)


@contextmanager
def translate_library_errors(name: str, format_name: str) -> Iterator[None]:
    """Convert a library's exception to a `UserError` that names the file."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # openpyxl and pyarrow raise many types for a corrupt file.
        raise UserError(
            f"{name} is not a valid {format_name} ({describe_cause(error)}): save it again."
        ) from error
