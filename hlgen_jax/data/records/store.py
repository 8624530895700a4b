"""A records directory: memory-mapped Arrow IPC shards, vocabularies and a manifest."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hlgen_jax.config import DataConfig, Experiment, TextConfig, from_dict
from hlgen_jax.core.documents import Article, ArticleId
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import hash_json, is_remote
from hlgen_jax.core.remote import get_local_copy
from hlgen_jax.data.records.buckets import Arrays
from hlgen_jax.data.records.features import FEATURES
from hlgen_jax.data.records.featurizer import TOKEN_COLUMNS, read_row
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.data.text.vocabulary_files import load_vocabularies

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
_ARTICLE_COLUMNS = "text", "headline", "id", "amr"
# The feature columns that do not depend on a vocabulary, which any model can reuse in decoding.
_REUSABLE_COLUMNS = {"tree"}.union(*(f.columns for f in FEATURES.values())) - TOKEN_COLUMNS.keys()


@dataclass(frozen=True)
class Manifest:
    """What a records directory holds, and what it was made from. docs/formats.md has each field."""

    format_version: int
    fingerprint: str
    synthetic: bool
    settings: dict[str, Any]
    features: list[str]
    shards: dict[str, list[str]]
    counts: dict[str, int]
    report: dict[str, Any]


class PreparationSettings(NamedTuple):
    """The sections of an `Experiment` that decide the records. Workers need no model class."""

    text: TextConfig
    data: DataConfig


def get_preparation_settings(config: Experiment | PreparationSettings) -> dict[str, Any]:
    """Return the settings that decide what the records hold."""
    return {"text": asdict(config.text), "data": asdict(config.data)}


def find_differing_setting(one: Experiment | PreparationSettings, other: Experiment) -> str | None:
    """Return the first preparation setting of `one` that differs in `other`, as for `--set`."""
    other_settings = get_preparation_settings(other)
    for section, values in get_preparation_settings(one).items():
        for key, value in values.items():
            # Columns and encodings say how to read raw files, and nothing of what records hold.
            if value != other_settings[section][key] and not key.endswith(("_column", "encoding")):
                return f"{section}.{key}={value}"
    return None


def check_same_subwords(names: Iterable[str], other_names: Iterable[str], hint: str) -> None:
    """Raise `UserError` unless two lists of vocabularies have the same subword vocabulary."""
    if differing := (set(names) ^ set(other_names)) - set(TOKEN_COLUMNS.values()):
        raise UserError(
            f"A model with the subword vocabulary {min(differing)!r} shares no records with other "
            f"models: {hint}."
        )


def is_records(path: Path) -> bool:
    """Return whether `prepare` wrote this directory."""
    return (path / MANIFEST).is_file() and any(path.glob("*.arrow"))


def read_shard(path: Path) -> list[pa.RecordBatch]:
    """Return the record batches of one Arrow file. A local file is memory-mapped."""
    reader = pa.ipc.open_file(path.read_bytes() if is_remote(path) else pa.memory_map(str(path)))
    return [reader.get_batch(index) for index in range(reader.num_record_batches)]


def read_articles(records: pa.RecordBatch, features: bool = False) -> Iterator[Article]:
    """Yield the source articles of `records`, with reusable columns if `features` is set."""
    columns = {*_ARTICLE_COLUMNS, *(_REUSABLE_COLUMNS if features else ())}
    names = [name for name in records.schema.names if name in columns]
    for row in records.select(names).to_pylist():
        text, headline, identifier, amr = (row.pop(name, None) for name in _ARTICLE_COLUMNS)
        yield Article(text, headline, json.loads(identifier), prepared=row, amr=amr)


class Split:
    """Random access to the records of one split."""

    def __init__(self, chunks: Sequence[pa.RecordBatch]) -> None:
        self._chunks = chunks
        self._starts = np.cumsum([0, *map(len, chunks)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def sizes(self) -> np.ndarray:
        """The smallest bucket size for each record."""
        return np.concatenate([chunk["size"].to_numpy() for chunk in self._chunks])

    @cached_property
    def max_target_length(self) -> int:
        """Tokens in the longest headline."""
        return int(self.get_lengths("target").max())

    def get_lengths(self, column: str) -> np.ndarray:
        """Return the length of each record's list in `column`."""
        return np.concatenate([np.diff(chunk[column].offsets) for chunk in self._chunks])

    def get_row(self, index: int) -> Arrays:
        """Return the features of one record."""
        chunk = int(np.searchsorted(self._starts, index, "right")) - 1
        return read_row(self._chunks[chunk], index - int(self._starts[chunk]))

    def filter_rows(self, mask: np.ndarray) -> "Split":
        """Return a copy of the records where `mask` is true."""
        parts = zip(self._chunks, np.split(mask, self._starts[1:-1]), strict=True)
        return Split([chunk.filter(pa.array(chunk_mask)) for chunk, chunk_mask in parts])

    def iterate_texts(self) -> Iterator[str]:
        """Return each record's text, in order."""
        return (text for chunk in self._chunks for text in chunk["text"].to_pylist())

    def list_headlines(self) -> list[str]:
        """Return each record's headline, in order."""
        return [headline for chunk in self._chunks for headline in chunk["headline"].to_pylist()]

    def list_ids(self) -> list[ArticleId]:
        """Return each record's id, in order."""
        return [json.loads(each) for chunk in self._chunks for each in chunk["id"].to_pylist()]

    def iterate_articles(self, features: bool = False) -> Iterator[Article]:
        """Yield the source articles in order, with reusable columns if `features` is set."""
        for chunk in self._chunks:
            yield from read_articles(chunk, features)


class Records:
    """An opened records directory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._get_local_path = cache(
            lambda shard: get_local_copy(directory / shard, self.manifest.fingerprint)
        )
        try:
            stored = json.loads((directory / MANIFEST).read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(f"A newer hlgen_jax wrote {directory}: upgrade to read it.")
            self.manifest = Manifest(**stored)
            text, data = (self.manifest.settings[name] for name in PreparationSettings._fields)
            self.settings = PreparationSettings(
                from_dict(TextConfig, text), from_dict(DataConfig, data)
            )
        except (ValueError, KeyError, TypeError) as error:
            raise self._make_corruption_error(MANIFEST) from error

    def _make_corruption_error(self, part: str) -> UserError:
        return UserError(f"{self.directory} is damaged ({part}): delete it and prepare it again.")

    @cached_property
    def vocabularies(self) -> Vocabularies:
        """The vocabularies, built from the training split alone."""
        try:
            return load_vocabularies(self.directory)
        except ValueError as error:
            raise self._make_corruption_error("vocabularies") from error

    @cached_property
    def held_out(self) -> str:
        """A hash of the validation split's headlines, if `prepare` derived it, or else ""."""
        if not self.manifest.report.get("cut"):
            return ""
        return hash_json(self.open_split("valid").list_headlines())

    def open_split(self, name: str) -> Split:
        """Open `train`, `valid` or `test`."""
        if not self.manifest.counts.get(name):
            present = ", ".join(key for key, count in self.manifest.counts.items() if count)
            raise UserError(f"{self.directory} has no {name} split: choose --split from {present}.")
        chunks = []
        for shard in self.manifest.shards[name]:
            try:
                chunks += read_shard(self._get_local_path(shard))
            except (pa.ArrowInvalid, FileNotFoundError) as error:
                raise self._make_corruption_error(shard) from error
        return Split(chunks)

    def check_compatible(self, config: Experiment, vocabularies: Vocabularies) -> None:
        """Raise `UserError` unless these records match `config` and a base's `vocabularies`."""
        hint = "run `prepare` again with this config"
        featurizer = config.build_featurizer()
        check_same_subwords(featurizer.subword_classes, self.vocabularies, hint)
        known_features = {*FEATURES, *featurizer.features}.intersection(self.manifest.features)
        stored_columns = {
            c for name in known_features for c in featurizer.get_feature(name).columns
        }
        for name in featurizer.features:
            if not featurizer.get_feature(name).columns.keys() <= stored_columns:
                raise UserError(f"{self.directory} lacks the feature {name}: {hint}.")
        if any(self.vocabularies[name].tokens != v.tokens for name, v in vocabularies.items()):
            raise UserError(
                f"{self.directory} has other vocabularies than the model that this one starts "
                "from: give the raw articles as --data."
            )
        if setting := find_differing_setting(self.settings, config):
            raise UserError(f"{self.directory} has {setting}: --set the same, or {hint}.")
