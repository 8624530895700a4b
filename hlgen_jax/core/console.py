"""Progress reporting on standard error, and terminal-safe display of user text."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich import progress
from rich.console import Console

from hlgen_jax.core.command_mode import COMMAND_MODE

log = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 30


class ProgressCallback(Protocol):
    """Adds `amount` to the completed count, and displays `status`."""

    def __call__(self, amount: int, status: str = "") -> None: ...


@contextmanager
def show_progress(
    label: str, total: int | None = None, done: int = 0
) -> Iterator[ProgressCallback]:
    """Show a progress bar in a command on a terminal, or else log progress periodically.

    `done` is the initial count. Nothing is shown unless the INFO level is enabled.
    """
    console = Console(stderr=True)
    bar = progress.Progress(
        label,
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn() if total else progress.TimeElapsedColumn(),
        "{task.description}",
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not (
            COMMAND_MODE.is_set() and console.is_terminal and log.isEnabledFor(logging.INFO)
        ),
    )
    task = bar.add_task("", total=total, completed=done)
    last_log_time = time.monotonic()

    def update_progress(amount: int, status: str = "") -> None:
        nonlocal done, last_log_time
        done += amount
        bar.update(task, completed=done, description=status)
        if bar.disable and time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            log.info("%s %s%s %s", label, f"{done:,}", f"/{total:,}" if total else "", status)

    with bar:
        yield update_progress


def make_printable(text: object) -> str:
    """Return `text` with line breaks and other control characters replaced by spaces."""
    return "".join(character if character.isprintable() else " " for character in str(text))
