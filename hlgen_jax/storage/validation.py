"""Checks on a checkpoint's array shapes, and the message for a checkpoint that cannot be read."""

import json
import math
from pathlib import Path
from typing import Any

import jax
from jaxtyping import PyTree

from hlgen_jax.core.errors import UserError, describe_cause

# The statuses with which TensorStore reports a missing, truncated or altered file.
_CORRUPTION_STATUSES = "DATA_LOSS", "NOT_FOUND", "OUT_OF_RANGE"
_CORRUPTION_ERRORS = FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError
_MISMATCH_HINT = "restore the run.json and vocabularies that it was trained with"


def _count_row_shards(sharding: Any) -> int:
    """Return the shard count of axis 0, given a JAX sharding or Orbax's metadata of one."""
    if isinstance(sharding, jax.sharding.NamedSharding):
        spec, device_count = sharding.spec, sharding.mesh.size
    elif hasattr(sharding, "partition_spec"):
        spec, device_count = sharding.partition_spec, math.prod(sharding.shape)
    else:
        return 1
    return int(device_count) if len(spec) and spec[0] else 1


def _differs_only_in_padding(stored: Any, expected: Any) -> bool:
    """Return whether the shapes differ only by rows that pad to a multiple of the shard count."""
    if len(stored.shape) < 2 or tuple(stored.shape[1:]) != tuple(expected.shape[1:]):
        return False
    smaller, larger = sorted((stored, expected), key=lambda array: array.shape[0])
    return larger.shape[0] - smaller.shape[0] < _count_row_shards(larger.sharding)


def _flatten_by_path(tree: PyTree) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def check_shapes(path: Path, metadata: PyTree, abstract_state: PyTree) -> None:
    """Raise `UserError` unless the `metadata` of `path` has the shapes of `abstract_state`."""
    stored_arrays = _flatten_by_path(metadata)
    for name, expected in _flatten_by_path(abstract_state).items():
        if (stored := stored_arrays.get(name)) is None:
            raise UserError(f"{path} has no array {name}: {_MISMATCH_HINT}.")
        shape = tuple(stored.shape)
        if shape != expected.shape and not _differs_only_in_padding(stored, expected):
            raise UserError(
                f"{path} has shape {shape} for {name}, where the model needs {expected.shape}: "
                f"{_MISMATCH_HINT}."
            )


def describe_read_error(path: Path, error: BaseException) -> str:
    """Return the error message, with a hint, for a failure to read the checkpoint at `path`."""
    while error.__cause__ is not None:
        error = error.__cause__
    cause = describe_cause(error)
    if isinstance(error, PermissionError) or cause.startswith("PERMISSION_DENIED"):
        hint = "give this user permission to read it"
    elif isinstance(error, MemoryError) or cause.startswith("RESOURCE_EXHAUSTED"):
        hint = "free some memory or other resources, then run the command again"
    elif isinstance(error, _CORRUPTION_ERRORS) or cause.startswith(_CORRUPTION_STATUSES):
        hint = "it is corrupt, so copy it again, or delete it to use the one before"
    else:
        hint = "fix that cause, then run the command again"
    return f"Cannot read {path} ({type(error).__name__}: {cause}): {hint}."
