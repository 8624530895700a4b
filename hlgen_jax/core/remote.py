"""Google Cloud Storage paths, and local copies for reading and writing them."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import cast

from filelock import FileLock

from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.core.files import get_cache_directory, hash_json, is_remote


def resolve_path(path: str | os.PathLike[str]) -> Path:
    """Return a local `Path`, or for `gs://...` a `Path`-compatible etils path."""
    # `Path` collapses the scheme's two slashes into one.
    url_match = re.fullmatch(r"(\w{2,}):/+(.*)", os.fspath(path))
    if url_match is None:
        return Path(path)
    scheme, remainder = url_match.groups()
    if scheme != "gs" or not remainder:
        raise UserError(
            f"Cannot use {scheme}://{remainder}: give a local path or gs://BUCKET/DIRECTORY."
        )
    _check_bucket(remainder.partition("/")[0])
    from etils import epath

    return cast(Path, epath.Path(f"gs://{remainder}"))


@cache
def _check_bucket(name: str) -> None:
    """Raise `UserError` if bucket `name` cannot be listed. gcsfs's `mkdir` would create it."""
    # Use gcsfs's HTTP client, whether or not TensorFlow is installed.
    os.environ.setdefault("EPATH_USE_TF", "false")
    os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    import fsspec

    # Other hosts and TensorStore also write to the bucket, so a cached listing would be stale.
    fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False
    try:
        fsspec.filesystem("gcs").call("GET", "b/{}/o", name, maxResults=1)
    except Exception as error:  # gcsfs raises many exception types.
        raise UserError(
            f"Cannot reach the bucket gs://{name} ({describe_cause(error)}): check its name "
            "and your credentials (`gcloud auth application-default login`)."
        ) from error


def get_local_copy(path: Path, version: str = "") -> Path:
    """Return a local `path` unchanged, or a cached download of a remote one.

    The cache key includes `version` and the object's size and modification time.
    """
    if not is_remote(path):
        return path
    from etils import epath

    source = epath.Path(path)
    file_stat = source.stat()
    cache_key = hash_json([str(path), version, file_stat.length, file_stat.mtime])
    local_path = get_cache_directory("remote") / f"{cache_key}-{path.name}"
    # The lock makes the processes of one host download the file only once.
    with FileLock(local_path.with_name(f".{cache_key}.lock")):
        if not local_path.exists():
            temporary_path = local_path.with_name(f".{cache_key}.partial")
            source.copy(temporary_path, overwrite=True)
            temporary_path.replace(local_path)
    return local_path


@contextmanager
def mirror_locally(directory: Path) -> Iterator[tuple[Path, Callable[[], None]]]:
    """Yield a local mirror of `directory`, and a function that uploads the mirror's changes.

    Bucket objects do not support the appends that logs need. A local `directory` is yielded as is.
    """
    if not is_remote(directory):
        yield directory, lambda: None
        return
    with tempfile.TemporaryDirectory() as mirror:
        uploaded_sizes: dict[Path, int] = {}

        def upload_changes() -> None:
            for file in filter(Path.is_file, Path(mirror).rglob("*")):
                if uploaded_sizes.get(file) != (size := file.stat().st_size):
                    (directory / file.relative_to(mirror).as_posix()).write_bytes(file.read_bytes())
                    uploaded_sizes[file] = size

        yield Path(mirror), upload_changes
        upload_changes()
