"""TFDS builders that stream their archives, and so do not need TensorFlow.

TFDS has no Reuters-21578, and its Gigaword and AG News builders extract files with TensorFlow.
"""

import csv
import io
import zipfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import hash_file
from hlgen_jax.data.readers.archives import iterate_members, read_archive

_GOOGLE_DRIVE_URL = "https://drive.google.com/uc?export=download&id="


class _ArchiveBuilder(tfds.core.GeneratorBasedBuilder):
    """Builds a dataset of the text features `FIELDS` from one archive with a known hash."""

    VERSION = tfds.core.Version("1.0.0")
    URL: ClassVar[str]
    SHA256: ClassVar[str]
    SPLITS: ClassVar[tuple[str, ...]]
    FIELDS: ClassVar[tuple[str, ...]]

    @abstractmethod
    def read_rows(self, archive: Path, split: str) -> Iterable[Iterable[str]]:
        """Yield the values of `FIELDS` for each example of `split`."""

    def _info(self) -> Any:
        features = tfds.features.FeaturesDict({name: tfds.features.Text() for name in self.FIELDS})
        return tfds.core.DatasetInfo(
            builder=self, description=self.__doc__, features=features, disable_shuffling=True
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        archive = Path(dl_manager.download(self.URL))
        if hash_file(archive) != self.SHA256:
            # Otherwise TFDS would reuse the file, or check a new download against its hash.
            archive.unlink()
            archive.with_name(f"{archive.name}.INFO").unlink(missing_ok=True)
            raise UserError(
                f"{self.URL} returned a file that is not the archive (SHA-256 mismatch): try "
                "again, or download it manually and give it as --data."
            )
        return {split: self._generate_examples(archive, split) for split in self.SPLITS}

    def _generate_examples(self, archive: Path, split: str) -> Iterator[tuple[int, dict[str, str]]]:
        for key, row in enumerate(self.read_rows(archive, split)):
            yield key, dict(zip(self.FIELDS, row, strict=True))


class Reuters21578(_ArchiveBuilder):
    """Reuters-21578, Distribution 1.0 (Reuters, Carnegie Group, David Lewis). For research only."""

    URL = "https://kdd.ics.uci.edu/databases/reuters21578/reuters21578.tar.gz"
    SHA256 = "3bae43c9b14e387f76a61b6d82bf98a4fb5d3ef99ef7e7075ff2ccbcf59f9d30"
    SPLITS = ("train",)
    FIELDS = ("id", "text", "headline")

    def read_rows(self, archive: Path, split: str) -> Iterable[Iterable[str]]:
        return (
            (str(article.id), article.text, article.headline) for article in read_archive(archive)
        )


class HlgenGigaword(_ArchiveBuilder):
    """Rush et al. 2015's pairs from the LDC's Gigaword, in the archive of TFDS's gigaword."""

    URL = _GOOGLE_DRIVE_URL + "1USoQ8lJgN8kAWnUnRrupMGrPMLlDVqlV"
    SHA256 = "bc0c4a2e1aa19cf2123688b87bc2d778c0d8fc24a4090e3c10a27c5faa1b898b"
    SPLITS = ("train", "dev", "test")
    FIELDS = ("document", "summary")

    def read_rows(self, archive: Path, split: str) -> Iterable[Iterable[str]]:
        with zipfile.ZipFile(archive) as zip_file:
            streams = (zip_file.open(f"org_data/{split}.{suffix}.txt") for suffix in ("src", "tgt"))
            for pair in zip(*streams, strict=True):
                yield [line.decode().strip() for line in pair]


class HlgenAgNewsSubset(_ArchiveBuilder):
    """AG News (Zhang et al. 2015), in the archive that TFDS's ag_news_subset reads."""

    URL = _GOOGLE_DRIVE_URL + "0Bz8a_Dbh9QhbUDNpeUdjb0wxRms"
    SHA256 = "4e2fc37d369e6e317a8b62d0d2f11d379f8c3dde60c07c35a46b069a246498ad"
    SPLITS = ("train", "test")
    FIELDS = ("title", "description")

    def read_rows(self, archive: Path, split: str) -> Iterable[Iterable[str]]:
        with archive.open("rb") as archive_stream:
            for name, stream in iterate_members(archive_stream):
                if name.name == f"{split}.csv":
                    lines = io.StringIO(stream.read().decode(), newline="")
                    yield from (row[1:] for row in csv.reader(lines))


# Keyed by the name of the TFDS dataset that each builder replaces.
REPLACEMENT_BUILDERS = {"gigaword": HlgenGigaword, "ag_news_subset": HlgenAgNewsSubset}
