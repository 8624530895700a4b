"""Opens a training corpus: assigns its files to splits, and hashes their content."""

import hashlib
import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import IO

from hlgen_jax.config import DataConfig
from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import hash_file, hash_json
from hlgen_jax.data.readers.exports import FORMAT_BY_SUFFIX, STDIN, is_single_article_file
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.graphs import is_penman
from hlgen_jax.data.readers.lines import list_title_files, read_line_aligned
from hlgen_jax.data.readers.sample import NOTICE, sample_articles
from hlgen_jax.data.readers.sgml import parse_agency_month
from hlgen_jax.data.readers.sources import (
    DOCUMENTATION_NAME,
    list_files,
    list_related_files,
    read_files,
    select_reader,
)
from hlgen_jax.data.readers.streams import get_format_suffix, read_file_lines
from hlgen_jax.data.readers.tfds import get_tfds_name, open_tfds

log = logging.getLogger(__name__)

_SPLIT_NAME = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing)?)|(?P<valid>val(?:id|idation)?|dev)|(?P<test>test))"
    r"(?![a-z])"
)


@dataclass(frozen=True)
class Corpus:
    """An article reader for each split, and a content hash. `derived_splits` come from `train`."""

    splits: Mapping[str, Callable[[], Iterable[Article]]]
    derived_splits: tuple[str, ...]
    fingerprint: str
    synthetic: bool = False

    @cached_property
    def lacks_graphs(self) -> bool:
        """Whether any article would need an AMR parser."""
        articles = (article for reader in self.splits.values() for article in reader())
        return any(article.amr is None and article.text.strip() for article in articles)


def parse_split_name(name: str) -> str | None:
    """Return "train", "valid" or "test" if a word of the file or split `name` denotes one."""
    match = _SPLIT_NAME.search(name.lower())
    return match.lastgroup if match else None


def _list_derived_splits(provided_splits: Collection[str]) -> tuple[str, ...]:
    """Return the splits to take from `train`, given those that the corpus provides."""
    if not provided_splits:
        return "test", "valid"
    return () if "valid" in provided_splits else ("valid",)


@lru_cache(1)
def _spool_stream(stream: IO[bytes]) -> IO[bytes]:
    """Copy standard input to a temporary file, since a corpus is read twice."""
    spool_file = tempfile.NamedTemporaryFile(prefix="stdin-")  # noqa: SIM115
    shutil.copyfileobj(stream, spool_file)
    spool_file.flush()
    return spool_file


def open_corpus(path: Path | None, config: DataConfig = DataConfig()) -> Corpus:
    """Open a file, a directory or `tfds:NAME`. A `path` of None opens the built-in sample."""
    if path is None:
        log.info("With no --data, the data is %s.", NOTICE)
        articles = sample_articles()
        content = repr([(article.headline, article.text) for article in articles])
        fingerprint = hashlib.sha256(content.encode()).hexdigest()
        return Corpus({"train": lambda: articles}, ("test", "valid"), fingerprint, synthetic=True)
    if get_tfds_name(path) is not None:
        return _open_tfds_corpus(path, config)
    if path == STDIN:
        path = Path(_spool_stream(sys.stdin.buffer).name)
    all_files = list_files(path)
    files = _select_training_files(path, all_files)
    files_by_split = {}
    if path.is_dir():
        group_files = _group_by_month if parse_agency_month(files[0]) else _group_by_name
        files_by_split = group_files(path, files)
    derived_splits = _list_derived_splits(files_by_split)
    files_by_split = files_by_split or {"train": files}
    unused_names = sorted(
        file.name
        for file in set(all_files).difference(*files_by_split.values())
        if not DOCUMENTATION_NAME.match(file.name) and not parse_agency_month(file)
    )
    if unused_names:
        log.warning(
            "Skipping %d file(s) outside the corpus, such as %s.",
            len(unused_names),
            unused_names[0],
        )
    digest = hashlib.sha256()
    for split, paths in sorted(files_by_split.items()):
        for file in chain.from_iterable(map(list_related_files, paths)):
            digest.update(split.encode() + bytes.fromhex(hash_file(file)))
    options = ReaderOptions.for_training(config)
    readers = {
        split: partial(read_files, paths, options) for split, paths in files_by_split.items()
    }
    return Corpus(readers, derived_splits, digest.hexdigest())


def _open_tfds_corpus(path: Path, config: DataConfig) -> Corpus:
    tfds_readers, content_hashes = open_tfds(path, config)
    names_by_split: dict[str, list[str]] = {}
    for name in sorted(tfds_readers):
        split = parse_split_name(name) if len(tfds_readers) > 1 else "train"
        if split:
            names_by_split.setdefault(split, []).append(name)
        else:
            log.warning("Skipping the split %s: it is not train, validation or test.", name)
    if not names_by_split:
        raise UserError(
            f"{path} has only the splits {', '.join(tfds_readers)}: give a dataset with `train`."
        )

    def read_split(split: str) -> Iterator[Article]:
        return (article for name in names_by_split[split] for article in tfds_readers[name]())

    readers = {split: partial(read_split, split) for split in names_by_split}
    derived_splits = _list_derived_splits(readers if len(readers) > 1 else ())
    return Corpus(readers, derived_splits, hash_json(content_hashes))


def _is_story_file(file: Path) -> bool:
    return is_single_article_file(file) and not select_reader(file)


def _select_training_files(path: Path, all_files: list[Path]) -> list[Path]:
    """Return the files to train on. Raise `UserError` if one cannot provide headlines."""
    # A text file next to a corpus is assumed to be a README or a licence.
    files = [file for file in all_files if not _is_story_file(file)]
    files = files or [file for file in all_files if not DOCUMENTATION_NAME.match(file.name)]
    if not files:
        raise UserError(f"{path} has no headlines: give a file with a text and a title column.")
    for file in files:
        if not (file.is_file() or file.is_dir()):
            raise UserError(f"{path} is read twice, so it cannot be a pipe: save it to a file.")
        if is_penman(file):
            raise UserError(
                f"{file} has graphs and no headlines: name it after the article file, such as "
                "train.amr for train.jsonl."
            )
        if select_reader(file) is read_line_aligned and not list_title_files(file):
            raise UserError(
                f"{file} has no title file: add one, such as train.title.txt for train.article.txt."
            )
    return files


def _group_by_name(directory: Path, files: list[Path]) -> dict[str, list[Path]]:
    """Group `files` by the split named in their top-level file or subdirectory name."""
    files_by_split: dict[str, list[Path]] = {}
    file_set = set(files)
    related_files = set(chain.from_iterable(map(list_related_files, files)))
    for entry in sorted(directory.iterdir()):
        # A story named train-crash.html is not the training split.
        split = (
            None if entry in file_set and _is_story_file(entry) else parse_split_name(entry.name)
        )
        if not split:
            continue
        if split_files := [file for file in files if file.is_relative_to(entry)]:
            files_by_split.setdefault(split, []).extend(split_files)
        elif entry.is_file() and entry.name[0] not in ".~" and entry not in related_files:
            raise UserError(f"Cannot read {entry}: convert it to JSON Lines or CSV, or move it.")
    # A .json file next to the splits, or a table in another format, is the dataset's metadata.
    assigned_files = set(chain(*files_by_split.values()))
    data_suffixes = {".jsonl", ".ndjson", *map(get_format_suffix, assigned_files)}
    metadata_suffixes = (FORMAT_BY_SUFFIX.keys() - data_suffixes) | {".json"}
    unassigned_files = [
        file
        for file in file_set - assigned_files
        if get_format_suffix(file) not in metadata_suffixes
    ]
    if files_by_split and unassigned_files:
        raise UserError(
            f"{min(unassigned_files)} is in no split: name it train, valid or test, or move it."
        )
    return files_by_split


def _group_by_month(directory: Path, files: list[Path]) -> dict[str, list[Path]]:
    """Group Gigaword's `files` by the lists in train.splits, valid.splits and test.splits."""
    file_by_month = {parse_agency_month(file): file for file in files}
    files_by_split: dict[str, list[Path]] = {}
    for split in ("train", "valid", "test"):
        list_path = directory / f"{split}.splits"
        lines = read_file_lines(list_path) if list_path.is_file() else ()
        for name in filter(None, [line.strip() for line, _ in lines]):
            month = Path(name).name.partition(".")[0].lower()
            if month not in file_by_month:
                raise UserError(
                    f"{list_path} names {month}, which is not in {directory}: add the file."
                )
            files_by_split.setdefault(split, []).append(file_by_month[month])
    return files_by_split
