"""The job's device mesh, global batch assembly, and small reductions across hosts."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.buckets import Arrays, pad_array
from hlgen_jax.runtime import hosts

AXIS = "data"


class Devices:
    """A one-dimensional mesh of all the job's devices, ordered by host."""

    def __init__(self, devices: Sequence[Any] = ()) -> None:
        """`devices` replaces `jax.devices()`, to compile in one process for other hardware."""
        if jax.process_count() != hosts.process_info.count:
            raise UserError("This machine is one host of several: set HLGEN_CLUSTER on each.")
        devices = sorted(
            devices or jax.devices(), key=lambda device: (device.process_index, device.id)
        )
        self.mesh = Mesh(np.array(devices), (AXIS,))
        self.count = len(devices)
        local_count = self.count // hosts.process_info.count
        local_start = hosts.process_info.index * local_count
        # The indices of this host's devices in the mesh.
        self.local_indices = range(local_start, local_start + local_count)
        self.replicated = NamedSharding(self.mesh, PartitionSpec())
        self.data_sharding = NamedSharding(self.mesh, PartitionSpec(AXIS))
        self._reduce_max = jax.jit(lambda rows: rows.max(0), out_shardings=self.replicated)

    def all_reduce_max(self, values: Sequence[int]) -> Array | np.ndarray:
        """Return the elementwise maximum of `values` over the hosts. Only reading it blocks."""
        if hosts.process_info.count == 1:
            return np.array(values)
        rows = np.tile(np.array(values, np.int32), (len(self.local_indices), 1))
        return self._reduce_max(jax.make_array_from_process_local_data(self.data_sharding, rows))

    def assemble_batches(self, batches: Iterable[Arrays]) -> Iterator[Any]:
        """Yield global batches, given this host's part of each.

        Some dimensions depend on the rows' content, so each host pads to the maximum. That
        all-reduce is launched one batch ahead, so that no device waits for it.
        """
        if hosts.process_info.count == 1:
            yield from batches
            return
        pending: deque[tuple[Arrays, Any]] = deque()
        for batch in batches:
            sizes = [size for array in batch.values() for size in array.shape]
            pending.append((batch, self.all_reduce_max(sizes)))
            if len(pending) > 1:
                yield self._make_global_batch(*pending.popleft())
        yield from (self._make_global_batch(*last) for last in pending)

    def _make_global_batch(self, batch: Arrays, max_sizes: Array) -> dict[str, Array]:
        sizes = iter(max_sizes.tolist())
        padded = {name: pad_array(x, [next(sizes) for _ in x.shape]) for name, x in batch.items()}
        return jax.make_array_from_process_local_data(self.data_sharding, padded)


class Poll:
    """A per-step `all_reduce_max`. With several hosts it lags by one step, to avoid blocking."""

    def __init__(self, devices: Devices) -> None:
        self._devices = devices
        self._pending: deque[Any] = deque()

    def __call__(self, values: Sequence[int]) -> list[int]:
        self._pending.append(self._devices.all_reduce_max(values))
        lag = 1 if hosts.process_info.count > 1 else 0
        return self._pending.popleft().tolist() if len(self._pending) > lag else [0] * len(values)
