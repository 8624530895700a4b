"""The differences between running as a command and as a library in the user's program."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

# Only a command may draw progress bars, or let a signal terminate the process.
COMMAND_MODE = Event()


@contextmanager
def suppress_default_logging() -> Iterator[None]:
    """Print no log record in this block unless the program has configured logging.

    If the root logger has no handler, `logging` prints warnings, and absl calls `basicConfig` as
    soon as Orbax is imported, which would make the program's later call do nothing.
    """
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
