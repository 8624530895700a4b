"""Reader for CSV, TSV and other delimited text."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise, tee

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.fields import ReaderOptions, has_main_field, score_header
from hlgen_jax.data.readers.streams import MAX_RECORD_BYTES, TextStream
from hlgen_jax.data.readers.tables import HEADER_ROWS, Row, find_header, read_rows

_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    is_quoted: bool = True

    def parse_rows(self, lines: Iterable[str]) -> Iterator[tuple[Row, int, list[str]]]:
        """Yield each row or its error, with its first line's number and its raw lines."""
        parsed_lines, raw_lines = tee(lines)

        csv.field_size_limit(max(csv.field_size_limit(), 16 * MAX_RECORD_BYTES))
        reader = csv.reader(
            parsed_lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        while True:
            line_number = reader.line_num + 1
            try:
                row: Row = tuple(next(reader))
            except StopIteration:
                return
            except csv.Error as error:
                row = f"broken quotation marks in line {line_number} ({error})"
            yield row, line_number, list(islice(raw_lines, reader.line_num + 1 - line_number))

    def sample_rows(self, head: str, row_count: int | None = HEADER_ROWS) -> list[Row]:
        """Return the first `row_count` rows of `head`."""
        rows = self.parse_rows(io.StringIO(head, newline=""))
        return [row for row, _, _ in islice(rows, row_count)]


def find_delimiter(head: str, options: ReaderOptions) -> tuple[int, str]:
    """Return the best delimiter's header score (its count of known fields), and the delimiter."""

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        _, header = find_header(_Dialect(delimiter).sample_rows(head), options)
        return score_header(header, options) * has_main_field(header, options), len(header)

    delimiter = max(_DELIMITERS, key=score_delimiter)
    return score_delimiter(delimiter)[0], delimiter


def _is_unquoted_tsv(text: TextStream, header_index: int) -> bool:
    """Whether each line is a row, in which a quotation mark is an ordinary character."""
    # The head of a longer file may end inside a row.
    end_index = None if text.is_head_complete else -1
    lines = _Dialect("\t", is_quoted=False).sample_rows(text.head, None)[header_index:end_index]
    if any(len(cells) == 1 and cells[0].strip() for cells in lines):
        return False
    rows = _Dialect("\t").sample_rows(text.head, None)[:end_index]
    return any(
        isinstance(row, str) or any("\t" in cell and "\n" in cell.split("\t")[0] for cell in row)
        for row in rows
    )


def _contains_later_rows(cell_count: int, lines: list[str], delimiter: str) -> bool:
    """Whether each of a row's raw `lines` parses as a separate row, with increasing integer ids.

    An unclosed quotation mark that an unrelated one closes is valid CSV, so only content shows it.
    """
    rows = [line.split(delimiter) for line in lines if line.strip()]
    if len(rows) < 2 or any(len(row) < max(cell_count, 2) for row in rows):
        return False
    ids = [row[0] for row in rows]
    if not all(value.isdecimal() and len(value) < 20 for value in ids):
        return False
    id_increments = [later - earlier for earlier, later in pairwise(map(int, ids))]
    return id_increments == [1] or (len(id_increments) > 1 and min(id_increments) > 0)


def _read_checked_rows(text: TextStream, dialect: _Dialect) -> Iterator[Row]:
    """Yield the rows. Raise `UserError` if invalid quoting makes a row's end ambiguous."""
    error_line_number = 0
    for row, line_number, lines in dialect.parse_rows(text.read_raw_lines()):
        is_broken = isinstance(row, str) or (
            len(lines) > 1 and _contains_later_rows(len(row), lines, dialect.delimiter)
        )
        if is_broken:
            error_line_number = line_number
        if error_line_number:
            # After an error, an unpaired quotation mark may end the cell that the error was in.
            is_unpaired = sum(line.count('"') for line in lines) % 2
            may_close_cell = is_broken or any(cell.rstrip().endswith('"') for cell in row)
            if (is_unpaired and may_close_cell) or (is_broken and len(lines) > 1):
                raise UserError(
                    f"{text.name}, line {error_line_number}: a quoted cell is not closed properly, "
                    'so later rows cannot be separated. End it with ", and double each " inside it.'
                )
        yield row


def read_delimited(text: TextStream, options: ReaderOptions) -> Iterator[Article]:
    """Yield the articles of `text`, using the delimiter that gives the best header."""
    _, delimiter = find_delimiter(text.head, options)
    header_index, header = find_header(_Dialect(delimiter).sample_rows(text.head), options)
    is_quoted = delimiter != "\t" or not _is_unquoted_tsv(text, header_index)
    rows = _read_checked_rows(text, _Dialect(delimiter, is_quoted))
    if len(header) == 1:  # In a single column, the delimiter is part of the text.
        rows = (row if isinstance(row, str) else (f"{delimiter} ".join(row),) for row in rows)
    yield from read_rows(rows, options, text.name)
