"""Exclusive locks on local and remote directories. A killed process's lock is recoverable."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.core.files import is_remote

log = logging.getLogger(__name__)

_LOCK_FILE_NAME = ".lock"
RENEWAL_SECONDS = 5.0
# A lease expires after this many consecutive missed renewals.
_MAX_MISSED_RENEWALS = 6


class LockBusyError(Exception):
    """Another job holds the directory's lock."""


@contextmanager
def lock_directory(directory: Path, wait: bool) -> Iterator[None]:
    """Lock `directory`. If another job holds it, block if `wait`, or raise `LockBusyError`."""
    lock = _Lease(directory) if is_remote(directory) else FileLock(directory / _LOCK_FILE_NAME)
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise LockBusyError from None
    try:
        yield
    finally:
        lock.release()


class _Lease:
    """A bucket object that its owner periodically rewrites with compare-and-swap."""

    def __init__(self, directory: Path) -> None:
        import tensorstore

        bucket, _, path = f"{directory}/".removeprefix("gs://").partition("/")
        spec = {"driver": "gcs", "bucket": bucket, "path": path}
        self._store = tensorstore.KvStore.open(spec).result()
        self._directory = directory
        self._owner_id = uuid.uuid4().hex.encode()
        self._released = threading.Event()
        self._renewal_thread = threading.Thread(target=self._renew_periodically, daemon=True)

    def acquire(self, blocking: bool) -> None:
        try:
            while not self._try_acquire():
                if not blocking:
                    raise LockBusyError
        except ValueError as error:  # TensorStore raises ValueError for every failure.
            raise UserError(
                f"Cannot write in {self._directory} ({describe_cause(error)}): "
                "check your permissions."
            ) from error
        self._renewal_thread.start()

    def _try_acquire(self) -> bool:
        """Acquire the lease if it is free or expired. Needs no clock synchronization."""
        initial = current = self._store.read(_LOCK_FILE_NAME).result()
        if initial.value:
            log.info("Waiting to see whether another job still holds %s", self._directory)
        deadline = time.monotonic() + _MAX_MISSED_RENEWALS * RENEWAL_SECONDS
        while current.value and time.monotonic() < deadline:
            time.sleep(RENEWAL_SECONDS / 5)
            current = self._store.read(_LOCK_FILE_NAME).result()
            if current.value and current.stamp.generation != initial.stamp.generation:
                return False
        self._store.write(
            _LOCK_FILE_NAME, self._owner_id, if_equal=current.stamp.generation
        ).result()
        return bool(self._store.read(_LOCK_FILE_NAME).result().value == self._owner_id)

    def _update_if_owner(self, value: bytes | None) -> bool:
        """Write `value` (None deletes) if this process owns the lease. Return whether it does."""
        current = self._store.read(_LOCK_FILE_NAME).result()
        if current.value != self._owner_id:
            return False
        self._store.write(_LOCK_FILE_NAME, value, if_equal=current.stamp.generation).result()
        return True

    def _renew_periodically(self) -> None:
        while not self._released.wait(RENEWAL_SECONDS):
            with suppress(ValueError):  # Retry a network error at the next renewal.
                if not self._update_if_owner(self._owner_id):
                    # A graceful shutdown would overwrite the new owner's files.
                    log.error("Another job has taken %s over, so this one stops.", self._directory)
                    os._exit(2)

    def release(self) -> None:
        self._released.set()
        self._renewal_thread.join()
        with suppress(ValueError):  # If the delete fails, the lease expires.
            self._update_if_owner(None)
