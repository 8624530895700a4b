"""Writes a review sheet as an Excel workbook or as CSV, and reads its labels back."""

import csv
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.formulas import escape_formula
from hlgen_jax.evaluation.review.blinding import BlindArticle
from hlgen_jax.evaluation.review.rubric import EXAMPLE_STORY, INSTRUCTIONS, LABELS, RUBRIC
from hlgen_jax.evaluation.review.table_files import read_table

# Excel shows at most 27 lines of a cell, and stores at most 32,767 characters in it.
_CELL_LINES, _LINE_CHARACTERS = 18, 80
_MAX_WORKSHEET_ROWS = 2**20
# Excel decodes _x0041_ as "A", unless the first underscore is itself escaped.
_EXCEL_ESCAPE_START = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_MAX_LISTED_PROBLEMS = 20


class _SheetRow(NamedTuple):
    """Part of an article's text, or one headline with its item."""

    article: int
    text: str = ""
    headline: str = ""
    label: str = ""
    item: str = ""


def _split_text(text: str) -> Iterator[str]:
    """Yield all of `text` in parts that are each short enough to be visible in one cell."""
    paragraphs: list[str] = []
    line_count = 0
    for line in text.splitlines():
        for paragraph in textwrap.wrap(
            line, _CELL_LINES * _LINE_CHARACTERS, break_on_hyphens=False
        ):
            paragraph_line_count = math.ceil(len(paragraph) / _LINE_CHARACTERS)
            if line_count + paragraph_line_count > _CELL_LINES:
                yield "\n".join(paragraphs)
                paragraphs, line_count = [], 0
            paragraphs.append(paragraph)
            line_count += paragraph_line_count
    yield "\n".join(paragraphs)


def _generate_rows(articles: Iterable[BlindArticle]) -> Iterator[_SheetRow]:
    for article in articles:
        for part in _split_text(article.text):
            yield _SheetRow(article.number, text=part)
        for item, headline in article.headlines.items():
            yield _SheetRow(article.number, headline=headline, item=item)


def _write_csv(path: Path, articles: Sequence[BlindArticle]) -> None:
    # Excel needs the byte-order mark. In a locale with ; as the delimiter, it needs quotes.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_ALL)
        writer.writerow(_SheetRow._fields)
        for row in _generate_rows(articles):
            writer.writerow(escape_formula(str(value)) for value in row)


def _fill_worksheet(worksheet: Any, rows: Iterable[Sequence[object]], widths: list[int]) -> None:
    """Write `rows` with wrapped text. No string becomes a formula, even if its cell is edited."""
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    alignment = Alignment(horizontal="left", vertical="top", wrap_text=True)
    for row_number, row in enumerate(rows, 1):
        for column_number, value in enumerate(row, 1):
            cell = worksheet.cell(row_number, column_number)
            cell.alignment = alignment
            if not isinstance(value, str):
                cell.value = value
            elif value:
                cell.value = _EXCEL_ESCAPE_START.sub("_x005F_", value)
                cell.data_type = "s"
                cell.quotePrefix = escape_formula(value) != value
    for cell in worksheet[1]:
        cell.font = Font(name=cell.font.name, size=cell.font.size, bold=True)
    for column_number, width in enumerate(widths, 1):
        worksheet.column_dimensions[get_column_letter(column_number)].width = width


def _add_label_inputs(worksheet: Any, rows: Sequence[_SheetRow]) -> None:
    """Highlight the label cell of each headline, and give the column a drop-down list."""
    from openpyxl.styles import PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation

    column_number = _SheetRow._fields.index("label") + 1
    cells = [worksheet.cell(number, column_number) for number in range(2, len(rows) + 2)]
    fill = PatternFill("solid", fgColor="FFF2CC")
    for cell, row in zip(cells, rows, strict=True):
        cell.number_format = "@"  # Otherwise Excel converts the label "false" to a Boolean.
        if row.item:
            cell.fill = fill
    # A validation does not move with a sorted row, so it covers the whole column.
    validation = DataValidation(type="list", formula1=f'"{",".join(LABELS)}"', allow_blank=True)
    validation.add(f"{cells[0].coordinate}:{cells[-1].coordinate}")
    worksheet.add_data_validation(validation)


def _write_workbook(path: Path, articles: Sequence[BlindArticle]) -> None:
    from openpyxl import Workbook

    rows = list(_generate_rows(articles))
    if len(rows) >= _MAX_WORKSHEET_ROWS:
        raise UserError(f"The sheet needs {len(rows):,} rows, more than Excel has: give --sample.")
    workbook = Workbook()
    worksheet = workbook.active
    worksheet.title = "Headlines"
    worksheet.freeze_panes = "A2"
    _fill_worksheet(worksheet, [_SheetRow._fields, *rows], [7, _LINE_CHARACTERS, 55, 10, 12])
    _add_label_inputs(worksheet, rows)
    rubric_rows = [
        ("Label", "Meaning", f"Example. The story: {EXAMPLE_STORY}"),
        *((label, *definition) for label, definition in RUBRIC.items()),
        (),
        *(("", instruction) for instruction in INSTRUCTIONS),
    ]
    _fill_worksheet(workbook.create_sheet("Rubric"), rubric_rows, [10, 90, 50])
    workbook.save(path)


def select_sheet_writer(path: Path) -> Callable[[Path, Sequence[BlindArticle]], None]:
    """Return the function that writes a sheet in the format that the suffix of `path` names."""
    writers = {".xlsx": _write_workbook, ".csv": _write_csv}
    if path.suffix.lower() not in writers:
        raise UserError(f"Cannot write the sheet {path}: end its name in .xlsx or .csv.")
    return writers[path.suffix.lower()]


def _format_problems(problems: Sequence[str]) -> str:
    omitted_count = len(problems) - _MAX_LISTED_PROBLEMS
    suffix = f"; and {omitted_count} more" if omitted_count > 0 else ""
    return "; ".join(problems[:_MAX_LISTED_PROBLEMS]) + suffix


def read_labels(path: Path, items: Sequence[str], encoding: str = "") -> dict[str, str]:
    """Return the label of each of `items`, or raise a `UserError` that names the invalid rows."""
    table = read_table(path, ("label", "item"), encoding)
    rows = {number: row for number, row in table.items() if row.get("item")}
    expected_items, sheet_items = set(items), {row["item"] for row in rows.values()}
    if sheet_items and sheet_items.isdisjoint(expected_items):
        raise UserError(
            f"No item of {path} is in the key: give --key, the file created with this sheet."
        )
    labels: dict[str, str] = {}
    problems = []
    for number, row in rows.items():
        item, label = row["item"], row.get("label", "").lower()
        if item not in expected_items:
            problems.append(f"row {number} has the unknown item {item[:30]!r}")
        elif not label:
            problems.append(f"row {number} has no label")
        elif label not in LABELS:
            problems.append(f"row {number} has the unknown label {label[:30]!r}")
        elif item in labels and labels[item] != label:
            problems.append(f"row {number} repeats item {item} with another label")
        else:
            labels[item] = label
    problems += [f"item {item} has no row" for item in items if item not in sheet_items]
    if problems:
        raise UserError(
            f"In {path}, {_format_problems(problems)}. "
            f"Give every headline one of the labels {', '.join(LABELS)}."
        )
    return labels
