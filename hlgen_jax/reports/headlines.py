"""The output formats of `decode` and `check`: JSON Lines, a table, or lines for a terminal."""

import csv
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hlgen_jax.config.registry import list_families
from hlgen_jax.core.console import make_printable
from hlgen_jax.core.documents import Article, Headline
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import RUN_FILE_NAME
from hlgen_jax.core.formulas import escape_formula
from hlgen_jax.data.readers.exports import FORMAT_BY_SUFFIX
from hlgen_jax.data.readers.streams import get_format_suffix
from hlgen_jax.data.text.headline_removal import remove_headline
from hlgen_jax.data.text.vocabulary_files import VOCABULARY_FILES
from hlgen_jax.reports.outputs import open_json_lines, open_stream

_RUN_FILES = (RUN_FILE_NAME, *VOCABULARY_FILES, "metrics.jsonl", "summary.json")
_CANDIDATE_FIELDS = "score", "support_probability", "warnings"

Record = dict[str, Any]
WriteRecord = Callable[[Record], object]


def list_run_files(model: Path) -> list[Path]:
    """Return the files of a run that no output may replace."""
    pretrained_files = [name for family in list_families() for name in family.pretrained_files]
    names = [*_RUN_FILES, *pretrained_files]
    return [model / name for name in names if (model / name).exists()]


def build_record(result: Headline, article: Article | None) -> Record:
    """Return the output record of `result`, with the text of `article` if that is given."""
    if article is None:
        return result.to_record()
    graph = {} if article.amr is None else {"amr": article.amr}
    return result.to_record() | {"text": remove_headline(article).text} | graph


def _format_support(probability: float | None) -> str:
    return "" if probability is None else f"  [support {probability:.0%}]"


def _print_record(record: Record) -> None:
    result = Headline.from_record({k: v for k, v in record.items() if k not in ("text", "amr")})
    summary = result.headline or f"error: {result.error}"
    print(make_printable(f"{result.id}: {summary}{_format_support(result.support_probability)}"))
    for candidate in result.candidates:
        warnings = f"  ({'; '.join(candidate.warnings)})" if candidate.warnings else ""
        details = _format_support(candidate.support_probability) + warnings
        print(make_printable(f"    {candidate.score:7.3f}  {candidate.headline}{details}"))
    for warning in result.warnings:
        print(make_printable(f"    warning: {warning}"))


def _flatten_record(record: Record) -> Record:
    """Return `record` as table cells. A spreadsheet reads a cell that starts with ' as text."""
    cells = dict(record)
    for number, candidate in enumerate(record.get("candidates", ())[1:], 2):
        cells[f"candidate_{number}"] = candidate["headline"]
        cells |= {f"{name}_{number}": candidate.get(name) for name in _CANDIDATE_FIELDS}
    joined = {k: "; ".join(v or ()) if k.startswith("warnings") else v for k, v in cells.items()}
    return {k: escape_formula(v) if isinstance(v, str) else v for k, v in joined.items()}


def check_format(path: Path | None) -> None:
    """Raise `UserError` if the suffix of `path` names a format that cannot be written."""
    if path and FORMAT_BY_SUFFIX.get(get_format_suffix(path)) in ("workbook", "parquet"):
        raise UserError(f"Cannot write {path}: end its name in .jsonl, .csv or .tsv.")


@contextmanager
def open_output(
    path: Path | None, inputs: Sequence[Path], candidate_count: int, with_text: bool
) -> Iterator[WriteRecord]:
    """Yield a function that writes one record, in the format that `path` names."""
    if path is None and sys.stdout.isatty():
        yield _print_record
    elif path is None or FORMAT_BY_SUFFIX.get(get_format_suffix(path)) != "table":
        with open_json_lines(path, inputs) as write:
            yield write
    else:
        candidate_columns = [
            f"{k}_{n}"
            for n in range(2, candidate_count + 1)
            for k in ("candidate", *_CANDIDATE_FIELDS)
        ]
        best_columns = "id", "headline", "score", "support_probability"
        columns = [*best_columns, *candidate_columns, "warnings", "error"]
        if with_text:
            columns.append("text")
        with open_stream(path, inputs) as stream:
            # Excel needs the byte-order mark. In a locale with ; as the delimiter, it needs quotes.
            text = io.TextIOWrapper(stream, "utf-8-sig", "backslashreplace", newline="")
            table = csv.DictWriter(
                text,
                columns,
                extrasaction="ignore",
                delimiter="," if get_format_suffix(path) == ".csv" else "\t",
                quoting=csv.QUOTE_NONNUMERIC,
            )
            table.writeheader()
            try:
                yield lambda record: table.writerow(_flatten_record(record))
            finally:
                text.detach()
