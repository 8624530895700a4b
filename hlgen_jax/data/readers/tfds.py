"""Reader for TensorFlow Datasets: `tfds:NAME`, or `tfds:NAME,text=FIELD,headline=FIELD`."""

import contextlib
import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from hlgen_jax.config import DataConfig
from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError, iterate_causes
from hlgen_jax.core.files import (
    get_cache_directory,
    hash_file,
    hash_json,
    write_text_atomically,
)
from hlgen_jax.data.readers.tfds_features import build_article, extract_values, select_features

log = logging.getLogger(__name__)

_PREFIX = "tfds:"
_INLINE_COLUMN = re.compile(r",(text|headline)=([^,]*)")
_READ_BATCH_SIZE = 1024
_MISSING_MODULE_ERRORS = {
    "tensorflow_datasets": "tfds:{name} needs TensorFlow Datasets, which is installed with "
    "hlgen_jax only on Python 3.12 to 3.14: use Python 3.14, or give --data a file of articles.",
    "array_record": "tfds:{name} needs the array-record package, which has builds only for Linux "
    "and macOS: use one of those, or give --data a file of articles.",
    "tensorflow": "TFDS needs TensorFlow for {name}: `pip install tensorflow`, then try again.",
}


def get_tfds_name(path: Path) -> str | None:
    """Return what follows `tfds:`, without the inline columns, or None for any other `path`."""
    spec = path.as_posix()
    if not spec.startswith(_PREFIX):
        return None
    return _INLINE_COLUMN.sub("", spec.removeprefix(_PREFIX))


def parse_inline_columns(path: Path) -> dict[str, str]:
    """Return the `,text=FIELD` and `,headline=FIELD` parts of `path` as a dictionary."""
    return dict(_INLINE_COLUMN.findall(path.as_posix()))


def _find_missing_package(error: BaseException) -> str:
    """Return the package whose import caused `error`, or "". TFDS re-raises without its name."""
    for cause in iterate_causes(error):
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            return cause.name.partition(".")[0]
    return ""


@contextlib.contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    """Raise TFDS's many exception types as `UserError`, and keep its output off stdout."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except UserError:
        raise
    except Exception as error:
        if message := _MISSING_MODULE_ERRORS.get(_find_missing_package(error)):
            raise UserError(message.format(name=name)) from error
        cause = re.sub(r"(?s)Available datasets:.*?(?=Did you mean|\Z)", "", str(error))
        raise UserError(f"TFDS cannot load {name}: {' '.join(cause.split())[:500]}") from error


def find_builder(name: str) -> Any:
    """Return the builder of dataset `name`, or its replacement if TFDS has not built it."""
    import tensorflow_datasets as tfds

    from hlgen_jax.data.readers.tfds_builders import REPLACEMENT_BUILDERS

    # Some TFDS versions query a Google bucket for each dataset, and have no public opt-out.
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    if tfds.core.naming.parse_builder_name_kwargs(name)[0].namespace:
        raise UserError(f"{name} is a community dataset: build it with TFDS, then give its name.")
    builder = tfds.builder(name)
    return (
        REPLACEMENT_BUILDERS[name]()
        if name in REPLACEMENT_BUILDERS and not builder.is_prepared()
        else builder
    )


def _build_dataset(builder: Any) -> None:
    from tensorflow_datasets import download

    import_module("array_record")  # TFDS would import it only after the download.
    log.info("Building %s in %s", builder.name, builder.data_dir)
    config = download.DownloadConfig(try_download_gcs=False)
    builder.download_and_prepare(download_config=config, file_format="array_record")


def _iterate_examples(builder: Any, split: str) -> Iterator[Mapping[str, Any]]:
    import tensorflow_datasets as tfds

    if builder.info.file_format not in tfds.core.FileFormat.with_random_access():
        yield from tfds.as_numpy(builder.as_dataset(split=split))  # TFRecord needs TensorFlow.
        return
    source = builder.as_data_source(split=split)
    for start in range(0, len(source), _READ_BATCH_SIZE):
        yield from source.__getitems__(range(start, min(start + _READ_BATCH_SIZE, len(source))))


def _read_articles(
    builder: Any, feature_paths: Mapping[str, str], encoding: str, split: str
) -> Iterator[Article]:
    examples = _iterate_examples(builder, split)
    while True:
        with _translate_errors(builder.name):
            if (example := next(examples, None)) is None:
                return
        values = extract_values(example, feature_paths)
        yield build_article(values, encoding, f"{builder.name}, {split}")


def _hash_split(builder: Any, feature_paths: Mapping[str, str], split: str) -> str:
    """Return the SHA-256 of the selected features' values in `split`.

    Two builds of the same examples differ in their bytes, because protobuf serializes a map in
    arbitrary order. So the shards' bytes, which are much faster to hash, only key a cached result.
    """
    shard_digests = list(map(hash_file, builder.info.splits[split].filepaths))
    cache_path = get_cache_directory("tfds") / hash_json([feature_paths, shard_digests])
    if not cache_path.exists():
        digest = hashlib.sha256()
        for example in _iterate_examples(builder, split):
            digest.update(repr(extract_values(example, feature_paths)).encode())
        write_text_atomically(cache_path, digest.hexdigest())
    return cache_path.read_text()


def open_tfds(
    path: Path, config: DataConfig = DataConfig()
) -> tuple[dict[str, Callable[[], Iterator[Article]]], dict[str, str]]:
    """Return a reader and a content hash for each split of the dataset that `path` names.

    The dataset is downloaded and built first, unless TFDS's data directory has it already.
    """
    name = get_tfds_name(path) or ""
    with _translate_errors(name):
        builder = find_builder(name)
        feature_paths = select_features(
            name, builder.info.features, parse_inline_columns(path), config
        )
        if not builder.is_prepared():
            _build_dataset(builder)
        hashes = {
            split: _hash_split(builder, feature_paths, split) for split in builder.info.splits
        }
    read_split = partial(_read_articles, builder, feature_paths, config.encoding or "UTF-8")
    return {split: partial(read_split, split) for split in hashes}, hashes
