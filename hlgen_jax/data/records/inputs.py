"""Articles to decode, from raw files or from prepared records."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hlgen_jax.config import DataConfig, TextConfig
from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.sources import list_files, list_related_files, read_files
from hlgen_jax.data.records.store import Records, is_records


def make_reader_options(columns: Mapping[str, Any], lines: bool = False) -> ReaderOptions:
    """Return the options for reading articles that need no headline, from the `columns`."""
    config = DataConfig(**{name: value for name, value in columns.items() if value})
    return replace(ReaderOptions.for_training(config), lines=lines, required_fields=("text",))


def list_input_files(path: Path) -> list[Path]:
    """Return the files of the records, the directory or the single file at `path`."""
    return [p for p in path.iterdir() if p.is_file()] if is_records(path) else list_files(path)


def list_all_input_files(path: Path, files: list[Path]) -> list[Path]:
    """Return `files` with their parallel files of headlines and graphs."""
    return (
        files if is_records(path) else [part for file in files for part in list_related_files(file)]
    )


def read_articles(
    path: Path, files: list[Path], split: str, config: TextConfig, reader_options: ReaderOptions
) -> Iterator[Article]:
    """Return the articles at `path`, whose `list_input_files` are `files`.

    Records store their text, so any run can decode them. Their features are included if they were
    extracted with the same `config`.
    """
    if not is_records(path):
        return read_files(files, reader_options)
    records = Records(path)
    return records.open_split(split).iterate_articles(records.settings.text == config)
