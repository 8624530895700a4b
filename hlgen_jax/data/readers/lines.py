"""Reader for Rush's line-aligned files: line n of each title file belongs to source line n."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.streams import get_format_suffix, get_uncompressed_name, read_file_lines

_TITLE_MARKERS = {"article": "title", "src": "tgt"}
_SOURCE_MARKER = re.compile(r"(?<![a-z])(article|src)(?![a-z])")
_SPLIT_SOURCE_NAME = re.compile(r"(?:train|valid|dev|test)\.(?:article|src)\b")


def find_sibling_file(path: Path, name: str) -> Path | None:
    """Return the file `name` or `name.gz` in the directory of `path`, if it exists."""
    return next(filter(Path.is_file, map(path.with_name, (name, f"{name}.gz"))), None)


def list_title_files(path: Path) -> list[Path]:
    """Return the headline files that belong to the source file `path`, if any."""
    name = path.name.removesuffix(".gz")
    if name == "input.txt":
        # NAMAS's setup.sh writes the references to a subdirectory.
        for sibling in (path, path.parent / "references" / name):
            candidates = (
                find_sibling_file(sibling, f"task1_ref{digit}.txt") for digit in range(10)
            )
            if files := list(filter(None, candidates)):
                return files
    title_name = _SOURCE_MARKER.sub(lambda match: _TITLE_MARKERS[match[1]], name, count=1)
    if title_name == name or get_format_suffix(path) != ".txt":
        return []
    title_file = find_sibling_file(path, title_name)
    return [title_file] if title_file else []


def is_line_aligned(path: Path) -> bool:
    """Whether `path` is named as a split's source file, or has a title file of several lines."""
    # A pair such as article.txt and title.txt, or article-7.txt, may be a single story.
    has_split_name = get_format_suffix(path) == ".txt" and _SPLIT_SOURCE_NAME.match(
        get_uncompressed_name(path)
    )
    titles = (
        line
        for file in list_title_files(path)[:1]
        for line, _ in read_file_lines(file)
        if line.strip()
    )
    return bool(has_split_name or len(list(islice(titles, 2))) == 2)


def _count_lines(path: Path) -> tuple[int, int]:
    """Return the line count without trailing blank lines, and the total line count."""
    trimmed_count = line_count = 0
    for line_count, (line, error) in enumerate(read_file_lines(path), 1):
        if error or line.strip():
            trimmed_count = line_count
    return trimmed_count, line_count


def read_line_aligned(path: Path, encoding: str = "") -> Iterator[Article]:
    """Yield one article per line, with ids from 1. Skip trailing lines blank in every file."""
    files = [path, *list_title_files(path)]
    trimmed_counts, line_counts = zip(*map(_count_lines, files), strict=True)
    article_count = max(trimmed_counts)
    for file, line_count in zip(files[1:], line_counts[1:], strict=True):
        if min(line_count, line_counts[0]) < article_count:
            raise UserError(
                f"{path} has {line_counts[0]:,} lines and {file} has {line_count:,}: give files "
                "with the same line count."
            )
    rows = zip(*(read_file_lines(file, encoding) for file in files), strict=False)
    for number, row in enumerate(islice(rows, article_count), 1):
        text, *headlines = (line for line, _ in row)
        errors = (
            f"{file.name}, line {number}: {error}"
            for file, (_, error) in zip(files, row, strict=True)
            if error
        )
        headline = headlines[0] if headlines else ""
        yield Article(text, headline, number, next(errors, None), references=tuple(headlines[1:]))
