"""The records of an unfinished `decode`, kept so that the same command can resume it."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import (
    get_cache_directory,
    hash_file,
    hash_json,
    is_remote,
    remove_directory,
    write_text_atomically,
)
from hlgen_jax.core.locks import LockBusyError, lock_directory
from hlgen_jax.core.remote import get_local_copy
from hlgen_jax.reports.headlines import Record
from hlgen_jax.reports.outputs import format_json_line

log = logging.getLogger(__name__)


def can_resume(output: Path | None, inputs: Sequence[Path]) -> bool:
    """Whether the input can be read again, and the output is a file."""
    if output is None or output in (Path("-"), Path("/dev/stdout")):
        return False
    is_file = is_remote(output) or output.is_file() or not output.exists()
    return is_file and all(is_remote(file) or file.is_file() for file in inputs)


def hash_content(inputs: Sequence[Path]) -> str:
    """Hash the content of `inputs`, and their names, which a single story takes as its id."""
    files = sorted(inputs, key=str)
    return hash_json([(file.name, hash_file(get_local_copy(file))) for file in files])


class Journal:
    """An append-only JSON Lines file. `count` is its number of complete records."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.count, size = file, 0, 0
        for line in self._read_lines():
            # A kill may truncate the last line, and a power failure may zero any recent one.
            if not line.endswith(b"}\n") or b"\0" in line:
                break
            self.count, size = self.count + 1, size + len(line)
        file.truncate(size)

    def _read_lines(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(self._file)

    def read_records(self) -> Iterator[Record]:
        """Return all the records, in order."""
        return map(json.loads, self._read_lines())

    def append_record(self, record: Record) -> None:
        """Append `record` and flush it."""
        self._file.write(format_json_line(record))
        self._file.flush()
        self.count += 1


@contextmanager
def open_journal(output: Path, identity: dict[str, str], restart: bool) -> Iterator[Journal]:
    """Yield the journal of the job with `identity`, and delete it if the block succeeds."""
    if is_remote(output):
        directory = get_cache_directory("decode") / hash_json(str(output))
    else:
        directory = output.resolve().with_name(f".{output.name}.unfinished")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_directory(directory, wait=False))
        except LockBusyError:
            raise UserError(f"Another job is writing {output}: choose another --output.") from None
        file = stack.enter_context((directory / "records").open("a+b"))
        identity_path = directory / "job.json"
        if restart or not identity_path.exists():
            file.truncate(0)
        journal = Journal(file)
        if journal.count:
            previous = json.loads(identity_path.read_bytes())
            if changed := [key for key in identity if previous.get(key) != identity[key]]:
                raise UserError(
                    f"An unfinished job has {journal.count:,} records for {output}, from another "
                    f"{changed[0]}: use the same to resume, or give --restart to discard them."
                )
            log.info("Resuming after %s articles.", f"{journal.count:,}")
        write_text_atomically(identity_path, json.dumps(identity))
        finished = False
        try:
            yield journal
            finished = True
        finally:
            if finished or not journal.count:
                file.close()
                remove_directory(directory)
