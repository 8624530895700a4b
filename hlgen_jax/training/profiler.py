"""Records a JAX profiler trace of a range of steps."""

import logging
from contextlib import ExitStack
from pathlib import Path

import jax

from hlgen_jax.core.remote import mirror_locally
from hlgen_jax.runtime import hosts

log = logging.getLogger(__name__)


class Profiler:
    """Traces this host's `steps`, numbered from 1, into the run's `profile` directory."""

    def __init__(self, run_directory: Path, steps: range) -> None:
        self._directory = run_directory / "profile" / f"process-{hosts.process_info.index}"
        self._steps = steps
        self._trace: ExitStack | None = None
        self.written = False

    def toggles_at(self, step: int) -> bool:
        """Return whether the trace must start or stop before `step` runs."""
        return (step in self._steps) == (self._trace is None)

    def toggle_trace(self) -> None:
        """Start the trace, or stop and write it."""
        if self._trace:
            return self.close()
        self._trace = ExitStack()
        local_directory, _ = self._trace.enter_context(mirror_locally(self._directory))
        self._trace.enter_context(jax.profiler.trace(local_directory, create_perfetto_trace=True))

    def close(self) -> None:
        """Write the trace, if one is running."""
        if self._trace:
            self._trace.close()
            self._trace = None
            self.written = True
            log.info("The trace is in %s", self._directory.parent)
