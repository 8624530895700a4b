"""What the Python functions have in common: their arguments, their errors and their logging."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from hlgen_jax.config import Experiment, load_config
from hlgen_jax.config.options import (
    CORPUS_COLUMN_OPTIONS,
    Overrides,
    check_option_names,
    format_options,
    format_overrides,
)
from hlgen_jax.core.command_mode import suppress_default_logging
from hlgen_jax.core.errors import UserError, find_connection_error, format_error
from hlgen_jax.core.remote import resolve_path

PathLike = str | os.PathLike[str]
# A shipped config's name, a Python file, or the config itself.
ConfigLike = PathLike | Experiment


@contextmanager
def use_library_conventions() -> Iterator[None]:
    """Print no log record unless the caller has configured logging, and raise no bare `OSError`."""
    try:
        with suppress_default_logging():
            yield
    except OSError as error:
        if find_connection_error(error):
            raise
        raise UserError(format_error(error)) from error


def resolve_optional_path(path: PathLike | None) -> Path | None:
    """Return `resolve_path(path)`, or None for None."""
    return None if path is None else resolve_path(path)


def check_minimum(name: str, value: float | None, minimum: float) -> None:
    """Raise `UserError` unless the argument `name` is None or at least `minimum`."""
    if value is not None and not value >= minimum:
        raise UserError(f"{name} must be at least {minimum}, got {value}.")


def make_config_factory(
    config: ConfigLike, overrides: Overrides, columns: Mapping[str, str | None]
) -> Callable[[int], Experiment]:
    """Return a function from the number of training articles to the overridden `config`."""
    check_option_names(columns, CORPUS_COLUMN_OPTIONS)
    assignments = format_overrides(overrides) + format_options("data", columns)
    if not isinstance(config, str | os.PathLike | Experiment):
        raise UserError(f"config must be a name, a path or an Experiment, got {config!r}.")
    source = config if isinstance(config, Experiment) else os.fspath(config)
    return partial(load_config, source, assignments)
