"""Lists the input files under a path, and selects the reader for each."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import RUN_FILE_NAME, is_remote
from hlgen_jax.data.readers.archives import read_archive
from hlgen_jax.data.readers.duc import list_duc_files, read_duc
from hlgen_jax.data.readers.exports import (
    FORMAT_BY_SUFFIX,
    STDIN,
    SUPPORTED_FORMATS,
    EmptyExportError,
    read_export,
)
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.graphs import is_penman, read_penman
from hlgen_jax.data.readers.lines import is_line_aligned, list_title_files, read_line_aligned
from hlgen_jax.data.readers.nyt import is_nitf, list_month_files, list_nyt_months, read_nitf
from hlgen_jax.data.readers.parallel import attach_graphs, find_graph_file
from hlgen_jax.data.readers.reuters import is_reuters, read_reuters
from hlgen_jax.data.readers.sgml import is_sgml, parse_agency_month, read_sgml
from hlgen_jax.data.readers.streams import get_format_suffix, is_archive

log = logging.getLogger(__name__)

Reader = Callable[[Path], Iterator[Article]]

# Each reader of a publisher's corpus format, with the predicate that detects its files.
CORPUS_DETECTORS: dict[Reader, Callable[[Path], bool]] = {
    read_archive: is_archive,
    read_sgml: is_sgml,
    read_nitf: is_nitf,
    read_reuters: is_reuters,
}
DOCUMENTATION_NAME = re.compile(
    r"readme|dataset_info|(?:licen[cs]e|copying)(?:\.|$)", re.IGNORECASE
)
_LICENCE_HINTS = {
    r"giga|ldc2012t21|ldc2011t07": "Gigaword is licensed from the LDC, as LDC2012T21 (annotated) "
    "or LDC2011T07; give the directory that holds data/xml/afp_eng_199405.xml.gz or "
    "data/afp_eng/afp_eng_199405.gz, or one with train.article.txt and train.title.txt",
    r"\bduc(?![a-z])": "DUC is licensed from NIST (duc.nist.gov); give a directory with "
    "input.txt and task1_ref0.txt to task1_ref3.txt, or with one year's documents and model "
    "summaries unpacked",
    r"(?<![a-z])nyt(?!_eng)|ldc2008t19": "the NYT Annotated Corpus is licensed from the LDC, as "
    "LDC2008T19; give the directory that holds data/1987/01.tgz, or LDC's single archive",
}


def select_reader(path: Path) -> Reader | None:
    """Return the reader for a publisher's corpus format, or None if `path` is an export."""
    if path.is_dir():
        return read_nitf if list_month_files(path) else read_duc
    if FORMAT_BY_SUFFIX.get(get_format_suffix(path), "story") != "story":
        return None
    if is_penman(path):
        return read_penman
    if get_format_suffix(path) == ".txt":
        return read_line_aligned if is_line_aligned(path) else None
    return next((reader for reader, is_format in CORPUS_DETECTORS.items() if is_format(path)), None)


def _is_readable(path: Path) -> bool:
    return get_format_suffix(path) in FORMAT_BY_SUFFIX or bool(select_reader(path))


def list_related_files(path: Path) -> list[Path]:
    """Return every file that is read for `path`: itself, its headlines and its graphs."""
    if path.is_dir():
        return list_month_files(path) or [
            file
            for article, summaries in list_duc_files(path).items()
            for file in (article, *summaries)
        ]
    title_files = list_title_files(path) if select_reader(path) is read_line_aligned else []
    return list(filter(None, [path, *title_files, find_graph_file(path)]))


def _get_unique_names(paths: list[Path]) -> list[str]:
    """Return each file's name, or its relative path if the name is not unique."""
    name_counts = Counter(path.name for path in paths)
    if len(name_counts) == len(paths):
        return [path.name for path in paths]
    root = os.path.commonpath([path.absolute().parent for path in paths])
    return [
        path.name if name_counts[path.name] == 1 else path.absolute().relative_to(root).as_posix()
        for path in paths
    ]


def read_files(
    paths: Iterable[Path], options: ReaderOptions = ReaderOptions()
) -> Iterator[Article]:
    """Yield the articles of each of `paths` in order. `-` is standard input."""
    paths = list(paths)
    for path, name in zip(paths, _get_unique_names(paths), strict=True):
        reader = select_reader(path)
        if reader is read_line_aligned or (
            not reader and options.lines and get_format_suffix(path) == ".txt"
        ):
            reader = partial(read_line_aligned, encoding=options.encoding)
        read_articles = (
            partial(reader, path) if reader else partial(read_export, path, options, name)
        )
        graph_file = find_graph_file(path)
        try:
            if graph_file:
                yield from attach_graphs(read_articles, graph_file, str(path))
            else:
                yield from read_articles()
        except EmptyExportError as error:
            if len(paths) == 1:
                raise
            yield Article("", id=name, error=str(error))


def list_files(path: Path) -> list[Path]:
    """Return `[path]`, or a directory's article files in name order, without related files."""
    if is_remote(path):
        raise UserError(
            f"{path} contains no prepared records: run `prepare` with it as --output. Raw articles "
            "are read only from a local path."
        )
    if path.is_dir():
        if files := _list_directory(path):
            return files
        raise _create_missing_data_error(
            path, "contains no articles", f"give a directory with {SUPPORTED_FORMATS}"
        )
    if path != STDIN and not path.exists():
        raise _create_missing_data_error(path, "does not exist", "check the path")
    if get_format_suffix(path) and not _is_readable(path):
        raise UserError(f"Cannot read {path}: convert it to {SUPPORTED_FORMATS}.")
    return [path]


def _list_corpus_layout(directory: Path) -> list[Path]:
    """Return the paths to read if `directory` has the layout of NYT, Gigaword or DUC."""
    patterns = "*/???_eng_*", "*/*/???_eng_*"
    gigaword_files = filter(parse_agency_month, chain(*map(directory.glob, patterns)))
    if months := list_nyt_months(directory) or sorted(gigaword_files):
        return months
    return [directory] if list_duc_files(directory) else []


def _is_auxiliary(directory: Path, sibling_files: list[Path]) -> bool:
    """Whether `directory` holds a page's assets, NAMAS's outputs, a run or prepared records."""
    if directory.name.endswith("_files"):
        return any(directory.name == f"{file.stem}_files" for file in sibling_files)
    if directory.name in ("references", "system"):
        return bool(list_title_files(directory.with_name("input.txt")))
    is_records = (directory / "manifest.json").is_file() and any(directory.glob("*.arrow"))
    return is_records or (directory / RUN_FILE_NAME).is_file()


def _list_directory(directory: Path, ancestors: frozenset[Path] = frozenset()) -> list[Path]:
    """Return the article files at any depth. `ancestors` prevents symbolic link cycles."""
    # Excel creates a ~$ lock file next to an open workbook.
    entries = [
        path for path in sorted(directory.iterdir()) if not path.name.startswith((".", "~$"))
    ]
    files = [path for path in entries if path.is_file() and not DOCUMENTATION_NAME.match(path.name)]
    readable_files = [file for file in files if _is_readable(file) and not is_archive(file)]
    related_files = {related for file in readable_files for related in list_related_files(file)[1:]}
    article_files = [file for file in readable_files if file not in related_files]
    skipped_names = sorted(file.name for file in set(files) - set(readable_files))
    if readable_files and skipped_names:
        log.warning(
            "Skipping %d file(s) of unsupported types, such as %s.",
            len(skipped_names),
            skipped_names[0],
        )
    corpus_paths = _list_corpus_layout(directory)
    # An archive is often kept next to its extracted files, so it is only a fallback.
    if not (readable_files or corpus_paths) and (archives := list(filter(is_archive, files))):
        return archives
    if corpus_paths:
        return article_files + corpus_paths
    ancestors |= {directory.resolve()}
    for path in filter(Path.is_dir, entries):
        # A link such as `latest` may lead back into the tree, whose files are listed already.
        is_alias = path.is_symlink() and any(
            path.resolve().is_relative_to(ancestor) or ancestor.is_relative_to(path.resolve())
            for ancestor in ancestors
        )
        if not is_alias and not _is_auxiliary(path, readable_files):
            article_files += _list_directory(path, ancestors)
    return article_files


def _create_missing_data_error(path: Path, problem: str, default_hint: str) -> UserError:
    hints = (
        hint
        for pattern, hint in _LICENCE_HINTS.items()
        if re.search(pattern, path.as_posix().lower())
    )
    return UserError(f"{path} {problem}: {next(hints, default_hint)}.")
