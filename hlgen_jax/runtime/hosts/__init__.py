"""Multi-host jobs: joining the cluster, exchanging values and propagating errors.

`gather_from_hosts` and the functions that use it are collectives: every host must call them in the
same order. A single process does not import JAX for them.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hlgen_jax.core.errors import UserError, describe_cause, find_connection_error, format_error
from hlgen_jax.runtime.hosts import backend, cluster


@dataclass
class ProcessInfo:
    """This process's index, and the number of processes in the job."""

    index: int = 0
    count: int = 1

    @property
    def is_primary(self) -> bool:
        """Whether this process tracks the deadline, holds the run's lock and writes the logs."""
        return self.index == 0


process_info = ProcessInfo()


def join_cluster() -> None:
    """Join the job that the environment names, if any, and start the accelerator that it names.

    Call it before any use of JAX.
    """
    if not (arguments := cluster.read_cluster_arguments()):
        backend.start_required_accelerator()
        return
    backend.disable_sharded_autotuning()
    cluster.connect_to_coordinator(arguments)
    backend.start_required_accelerator()
    import jax

    if len({len(jax.local_devices(index)) for index in range(jax.process_count())}) > 1:
        raise UserError("The processes have different numbers of devices: give each the same.")
    process_info.index, process_info.count = jax.process_index(), jax.process_count()
    if not process_info.is_primary:
        logging.getLogger("hlgen_jax").setLevel(logging.ERROR)
    # The first collective has a short timeout, so it runs now, while the hosts are synchronized.
    gather_from_hosts(None)


def gather_from_hosts(value: Any) -> list[Any]:
    """Return every host's `value`, which must be JSON-serializable, in process order."""
    if process_info.count == 1:
        return [value]
    from jax.experimental.multihost_utils import process_allgather

    payload = json.dumps(value).encode()
    max_length = int(process_allgather(np.int32(len(payload))).max())
    capacity = max(1024, 1 << max_length.bit_length())  # Each size costs a compilation.
    rows = process_allgather(np.frombuffer(payload.ljust(capacity), np.uint8))
    return [json.loads(row.tobytes()) for row in rows]


def broadcast_from_primary_host(value: Any) -> Any:
    """Return the primary host's `value`."""
    return gather_from_hosts(value)[0]


def check_same_on_all_hosts(value: Any, error_message: str) -> None:
    """Raise `UserError(error_message)` on every host unless all have the same `value`."""
    first, *others = gather_from_hosts(value)
    if any(other != first for other in others):
        raise UserError(error_message)


@contextmanager
def synchronize_errors() -> Iterator[None]:
    """Wait for every host to finish this block. If one raises a user or OS error, raise on all."""
    if process_info.count == 1:
        yield
        return
    failure = False, ""
    try:
        yield
    except (UserError, OSError) as error:
        cause = find_connection_error(error)
        failure = (True, describe_cause(cause)) if cause else (False, format_error(error))
    for index, (is_transient, message) in enumerate(gather_from_hosts(failure)):
        if message:
            error_type = ConnectionError if is_transient else UserError
            raise error_type(f"In process {index}: {message}" if index else message)
