"""Reading predictions and references from files, and checking their alignment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hlgen_jax.core.documents import ArticleId
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import is_remote
from hlgen_jax.core.remote import get_local_copy
from hlgen_jax.data.readers.exports import FORMAT_BY_SUFFIX, read_stream
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.sources import CORPUS_DETECTORS, list_files, read_files, select_reader
from hlgen_jax.data.readers.streams import (
    INVALID_ENCODING,
    TextStream,
    get_format_suffix,
    has_undecoded_bytes,
    open_bytes,
    peek_stream,
)
from hlgen_jax.data.records.inputs import list_all_input_files, list_input_files
from hlgen_jax.data.records.store import Records, is_records


@dataclass(frozen=True)
class Headlines:
    """A file's headlines, with an id or None for each. A failed or missing headline is empty."""

    path: Path
    texts: list[str]
    ids: list[ArticleId]
    synthetic: bool = False
    # Each item's references after the first.
    extra_references: Sequence[Sequence[str]] = ()

    def get_references(self, index: int) -> list[str]:
        """Return all the headlines of item `index`."""
        return [self.texts[index], *(self.extra_references[index] if self.extra_references else ())]

    @property
    def files(self) -> list[Path]:
        """The files that the headlines were read from."""
        if self.path.is_dir():
            return list_all_input_files(self.path, list_input_files(self.path))
        return [self.path]


def read_references(path: Path, split: str, options: ReaderOptions) -> Headlines:
    """Read references as `read_headlines` does, or from a corpus. DUC has four per article."""
    if (
        is_remote(path)
        or is_records(path)
        or not (path.is_dir() or select_reader(path) in CORPUS_DETECTORS)
    ):
        return read_headlines(path, split, options)
    articles = [replace(article, text="") for article in read_files(list_files(path), options)]
    return Headlines(
        path,
        texts=[article.headline for article in articles],
        ids=[article.id for article in articles],
        extra_references=[article.references for article in articles],
    )


def read_headlines(
    path: Path, split: str = "test", options: ReaderOptions = ReaderOptions()
) -> Headlines:
    """Read an export, a text file with one headline per line, or a split of prepared records."""
    if is_records(path):
        records = Records(path)
        split_records = records.open_split(split)
        return Headlines(
            path,
            split_records.list_headlines(),
            split_records.list_ids(),
            records.manifest.synthetic,
        )
    with open_bytes(get_local_copy(path)) as stream:
        head, stream = peek_stream(stream)
        file_format = FORMAT_BY_SUFFIX.get(get_format_suffix(path), "story")
        if file_format == "story" and re.match(rb'\W*\{\s*"', head):
            file_format = "json"
        if file_format == "story":
            text = TextStream(stream, str(path), options.encoding)
            lines = [line.rstrip("\r\n") for line in text.read_raw_lines()]
            if any(map(has_undecoded_bytes, lines)):
                raise UserError(f"{path} is {INVALID_ENCODING}.")
            return Headlines(path, lines, [None] * len(lines))
        texts, ids = [], []
        headline_options = replace(options, required_fields=("headline",))
        for article in read_stream(stream, str(path), file_format, headline_options):
            if article.error:
                raise UserError(f"{article.error}. Fix or remove that record.")
            texts.append(article.headline.strip())
            ids.append(article.id)
    return Headlines(path, texts, ids)


def check_aligned(predictions: Headlines, references: Sequence[Headlines]) -> None:
    """Raise `UserError` if the files differ in length or ids, or an item has no reference."""
    if not predictions.texts:
        raise UserError(f"{predictions.path} has no headlines: give the output of `decode`.")
    for file in references:
        if len(file.texts) != len(predictions.texts):
            raise UserError(
                f"{predictions.path} has {len(predictions.texts)} headlines and {file.path} has "
                f"{len(file.texts)}: give the same articles, in the same order."
            )
        for number, id_pair in enumerate(zip(predictions.ids, file.ids, strict=True), 1):
            if None not in id_pair and str(id_pair[0]) != str(id_pair[1]):
                raise UserError(
                    f"Item {number} has id {id_pair[0]!r} in {predictions.path} and "
                    f"{id_pair[1]!r} in {file.path}: give the same articles, in the same order."
                )
    for index in range(len(predictions.texts)):
        texts = (text for file in references for text in file.get_references(index))
        if not any(map(str.strip, texts)):
            raise UserError(
                f"Item {index + 1} has no reference: add one, or remove it from every file."
            )
