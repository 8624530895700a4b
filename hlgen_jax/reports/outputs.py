"""Output that never replaces an input, and replaces a file only once it is complete."""

import gzip
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import is_remote, write_atomically


def format_json_line(record: dict[str, Any]) -> bytes:
    """Return `record` as one line. A lone surrogate in an id is written as a JSON escape."""
    return json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def check_not_an_input(path: Path, inputs: Sequence[Path]) -> None:
    """Raise `UserError` if `path` is one of `inputs`, even through a link."""

    def is_same_file(file: Path) -> bool:
        if is_remote(path) or is_remote(file):
            return str(path) == str(file)
        return os.path.samestat(path.stat(), os.fstat(0) if file == Path("-") else file.stat())

    if path.is_file() and any(map(is_same_file, inputs)):
        raise UserError(f"{path} is also an input: choose another file for the output.")


@contextmanager
def open_stream(path: Path | None, inputs: Sequence[Path]) -> Iterator[Any]:
    """Yield a binary stream to `path`, or to standard output."""
    with ExitStack() as stack:
        if path is None or path in (Path("-"), Path("/dev/stdout")):
            check_not_an_input(Path("/dev/stdout"), inputs)  # As with >>.
            stack.callback(sys.stdout.buffer.flush)
            yield sys.stdout.buffer
        else:
            check_not_an_input(path, inputs)
            # A pipe or a device is written to, never replaced.
            is_special_file = not is_remote(path) and path.exists() and not path.is_file()
            target = path if is_special_file else stack.enter_context(write_atomically(path))
            yield stack.enter_context(
                (gzip.open if path.suffix.lower() == ".gz" else open)(target, "wb")
            )


@contextmanager
def open_json_lines(
    path: Path | None, inputs: Sequence[Path]
) -> Iterator[Callable[[dict[str, Any]], object]]:
    """Yield a function that writes one record to `path`, or to standard output."""
    with open_stream(path, inputs) as stream:
        yield lambda record: stream.write(format_json_line(record))
