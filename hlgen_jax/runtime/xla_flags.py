"""Defaults for the `XLA_FLAGS` environment variable. This module does not import JAX."""

import os
from pathlib import Path


def set_default_xla_flag(name: str, value: str) -> str:
    """Add `name=value` to `XLA_FLAGS` unless it sets `name`, and return the resulting flags.

    `XLA_FLAGS` is part of the compilation cache's key, so a second call leaves it unchanged.
    """
    flags = os.environ.get("XLA_FLAGS", "").strip()
    if flags and not flags.startswith("-"):  # XLA takes such a value as the path of a flag file.
        flags = Path(flags).read_text()
    if name not in flags:
        flags = f"{name}={value} {flags}".strip()
        os.environ["XLA_FLAGS"] = flags
    return flags
