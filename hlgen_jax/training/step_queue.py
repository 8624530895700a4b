"""A queue of dispatched steps, so that reading their metrics never stalls a device."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax

from hlgen_jax.runtime import xla
from hlgen_jax.training.step import Totals, compute_ratios

Metrics = dict[str, float]

# The maximum steps in flight on an accelerator. On a CPU each would allocate temporary buffers.
_ACCELERATOR_DEPTH = 4


@dataclass
class _PendingStep:
    step: int
    totals: Any
    host_metrics: Metrics | None = None


class StepQueue:
    """Reads each step's totals a few steps late. Every step goes through `check`."""

    def __init__(
        self, check: Callable[[Metrics, int], Metrics], log: Callable[[int, Metrics], None]
    ) -> None:
        self._check, self._log = check, log
        self._depth = 1 if xla.targets_cpu() else _ACCELERATOR_DEPTH
        self._pending: deque[_PendingStep] = deque()

    def append(self, step: int, totals: Totals) -> None:
        """Add a launched step, and wait for the oldest if the queue is full."""
        jax.copy_to_host_async(totals)
        self._pending.append(_PendingStep(step, totals))
        self.drain(self._depth)

    def log_when_ready(self, host_metrics: Metrics) -> None:
        """Log the newest step with `host_metrics` once its totals are read."""
        self._pending[-1].host_metrics = host_metrics

    def is_idle(self) -> bool:
        """Return whether the device has finished every step."""
        return not self._pending or self._pending[-1].totals["loss"][0].is_ready()

    def drain(self, keep_count: int = 0) -> Metrics:
        """Read all but the newest `keep_count` steps, and return the last one's metrics."""
        metrics: Metrics = {}
        while len(self._pending) > keep_count:
            oldest = self._pending.popleft()
            metrics = self._check(compute_ratios(oldest.totals), oldest.step)
            if oldest.host_metrics is not None:
                self._log(oldest.step, metrics | oldest.host_metrics)
        return metrics
