"""Streaming readers for tar archives of NYT and Reuters-21578 files."""

import gzip
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.nyt import parse_nitf_article
from hlgen_jax.data.readers.reuters import parse_reuters_articles


def iterate_members(
    archive_stream: IO[bytes], is_compressed: bool = True
) -> Iterator[tuple[Path, IO[bytes]]]:
    """Yield each member's name and stream. A stream is valid only until the next iteration."""
    with (
        gzip.open(archive_stream) if is_compressed else archive_stream as stream,
        tarfile.open(fileobj=stream, mode="r|") as archive,
    ):
        for member in archive:
            if member.isfile() and not Path(member.name).name.startswith("."):
                yield Path(member.name), cast(IO[bytes], archive.extractfile(member))
        # tarfile may treat a truncation as the end. Reading to EOF verifies gzip's checksum.
        while stream.read(2**20):
            pass


def _parse_archive(archive_stream: IO[bytes], path: Path, is_outermost: bool) -> Iterator[Article]:
    location = f"{path.parent.name}/{path.name}"
    for name, stream in iterate_members(
        archive_stream, is_compressed=path.suffix.lower() != ".tar"
    ):
        if name.suffix == ".xml" and name.stem.isdigit():
            yield parse_nitf_article(stream, f"{location}, {name}")
        elif name.suffix == ".sgm":
            yield from parse_reuters_articles(stream, f"{location}, {name}")
        elif is_outermost and name.suffix == ".tgz" and name.stem.isdigit():  # A month of NYT.
            yield from _parse_archive(stream, name, is_outermost=False)


def read_archive(path: Path) -> Iterator[Article]:
    """Yield the articles of an NYT month, LDC's archive of all NYT months, or Reuters-21578."""
    article = None
    try:
        with path.open("rb") as archive_stream:
            for article in _parse_archive(archive_stream, path, is_outermost=True):
                yield article
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not an archive, or is truncated: download it again.") from error
    if article is None:
        raise UserError(f"{path} contains no NYT or Reuters-21578 files: unpack it first.")
