"""Cache directories, content hashes, and atomic writes to local or remote paths."""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hlgen_jax.core.errors import UserError

# The file that marks a run directory. It is defined here so that callers need not import JAX.
RUN_FILE_NAME = "run.json"


def get_cache_directory(name: str) -> Path:
    """Return the subdirectory `name` of `$HLGEN_CACHE_DIR`, creating it with mode 0700."""
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = (
        Path(os.environ.get("HLGEN_CACHE_DIR") or cache_home / "hlgen_jax").absolute() / name
    )
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot create {directory}: set HLGEN_CACHE_DIR to a writable directory."
        ) from error
    return directory


def hash_json(value: object) -> str:
    """Return a hash of a JSON-serializable `value`. Runs store the result, so it must be stable."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the content of `path`, in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_remote(path: Path) -> bool:
    """Whether `path` is in a Cloud Storage bucket."""
    return str(path).startswith("gs://")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a local temporary path, whose file replaces `path` if the block succeeds."""
    if is_remote(path):
        import fsspec

        with tempfile.TemporaryDirectory() as directory:
            temporary_path = Path(directory) / path.name
            yield temporary_path
            fsspec.filesystem("gcs").put_file(str(temporary_path), str(path))
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        if path.exists():
            temporary_path.touch()
            shutil.copymode(path, temporary_path)
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text_atomically(path: Path, text: str) -> None:
    """Replace the content of `path` with `text`, as `write_atomically` does."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text)


def remove_temporary_files(directory: Path) -> None:
    """Delete the temporary files that killed `write_atomically` calls left in `directory`."""
    for temporary_path in directory.glob(".*.????????.partial"):
        temporary_path.unlink()


def list_visible_names(directory: Path) -> set[str]:
    """Return the names of the entries in `directory`, excluding hidden ones."""
    entries = directory.iterdir() if directory.exists() else ()
    names = {path.name for path in entries if not path.name.startswith(".")}
    # A bucket lists a directory's placeholder object under the name of that directory.
    return names if (directory / directory.name).exists() else names - {directory.name}


def remove_directory(directory: Path) -> None:
    """Delete `directory` recursively, if it exists."""
    if is_remote(directory):
        cast(Any, directory).rmtree(missing_ok=True)
    else:
        shutil.rmtree(directory, ignore_errors=True)
