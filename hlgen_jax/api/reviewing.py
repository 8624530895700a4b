"""`create_review_sheet` and `tally_review_sheet`: blind labelling of headlines by editors."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hlgen_jax.api.conventions import (
    PathLike,
    check_minimum,
    resolve_optional_path,
    use_library_conventions,
)
from hlgen_jax.config import TextConfig
from hlgen_jax.config.options import COLUMN_OPTIONS, check_option_names
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import write_atomically
from hlgen_jax.core.remote import resolve_path
from hlgen_jax.data.records.inputs import list_input_files, make_reader_options, read_articles
from hlgen_jax.decoding.generator import assign_ids
from hlgen_jax.evaluation.review.blinding import blind_articles
from hlgen_jax.evaluation.review.key import load_key, save_key
from hlgen_jax.evaluation.review.sheet_files import read_labels, select_sheet_writer
from hlgen_jax.evaluation.review.tally import ReviewTally, tally_labels


@dataclass(frozen=True)
class ReviewSheet:
    """The files of a new review, and the number of articles and headlines in its sheet."""

    sheet: Path
    key: Path
    article_count: int
    headline_count: int
    systems: list[str]


def _resolve_paths(sheet: PathLike, key: PathLike | None) -> tuple[Path, Path]:
    """Return both paths. The default key ignores the sheet's suffix, which saving may change."""
    sheet_path = resolve_path(sheet)
    return sheet_path, resolve_optional_path(
        key
    ) or sheet_path.parent / f"{sheet_path.stem}.key.json"


def _check_new_files(sheet_path: Path, key_path: Path) -> None:
    if sheet_path.resolve() == key_path.resolve():
        raise UserError(f"The sheet and the key must be different files, got {key_path} for both.")
    for path in sheet_path, key_path:
        if path.exists():
            raise UserError(
                f"{path} exists, and replacing it could lose labels: choose another name, "
                "or delete it."
            )


@use_library_conventions()
def create_review_sheet(
    sheet: PathLike,
    articles: PathLike,
    predictions: Mapping[str, PathLike],
    *,
    key: PathLike | None = None,
    sample: int | None = None,
    seed: int = 0,
    split: str = "test",
    lines: bool = False,
    **columns: str | None,
) -> ReviewSheet:
    """Write `sheet` (.xlsx or .csv) for an editor to label, and its `key`. Neither may exist.

    `predictions` maps each system's name to the file that `decode` wrote for `articles`, which
    `split`, `lines` and the column options `columns` apply to. `sample` is a number of articles to
    select at random. `seed` determines that sample and the order of the headlines.
    """
    check_option_names(columns, COLUMN_OPTIONS)
    check_minimum("sample", sample, 1)
    if not isinstance(predictions, Mapping) or not predictions:
        raise UserError(f"predictions must map at least one name to a file, got {predictions!r}.")
    sheet_path, key_path = _resolve_paths(sheet, key)
    write_sheet = select_sheet_writer(sheet_path)
    _check_new_files(sheet_path, key_path)
    source, reader_options = resolve_path(articles), make_reader_options(columns, lines)
    inputs = read_articles(source, list_input_files(source), split, TextConfig(), reader_options)
    paths = {name: resolve_path(path) for name, path in predictions.items()}
    sheet_articles, review_key = blind_articles(assign_ids(inputs), paths, sample, seed)
    # The sheet appears last, so that it never exists without its key.
    with write_atomically(sheet_path) as temporary_path:
        write_sheet(temporary_path, sheet_articles)
        save_key(key_path, review_key)
    headline_count = len(review_key.list_items())
    return ReviewSheet(
        sheet_path, key_path, len(sheet_articles), headline_count, review_key.systems
    )


@use_library_conventions()
def tally_review_sheet(
    sheet: PathLike, *, key: PathLike | None = None, encoding: str | None = None
) -> ReviewTally:
    """Return each system's results from a labelled `sheet`. `encoding` applies to CSV and TSV."""
    sheet_path, key_path = _resolve_paths(sheet, key)
    if not sheet_path.exists():
        raise UserError(f"The sheet {sheet_path} does not exist: check the path.")
    review_key = load_key(key_path)
    labels = read_labels(sheet_path, review_key.list_items(), encoding or "")
    return tally_labels(review_key, labels)
