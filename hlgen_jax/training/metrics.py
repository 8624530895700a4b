"""Writes metrics to `metrics.jsonl` and TensorBoard."""

import json
import logging
from contextlib import ExitStack
from pathlib import Path

from hlgen_jax.core.errors import describe_cause
from hlgen_jax.core.files import write_text_atomically
from hlgen_jax.core.remote import mirror_locally

log = logging.getLogger(__name__)

METRICS_FILE = "metrics.jsonl"


class MetricsLog:
    """Appends one line per logged step. Lines after `resumed_step` are dropped on opening."""

    def __init__(self, directory: Path, resumed_step: int, tensorboard: bool) -> None:
        self._stack = ExitStack()
        local_directory, self._upload = self._stack.enter_context(mirror_locally(directory))
        if (directory / METRICS_FILE).exists():
            # A killed job may have left the last line incomplete.
            lines = [
                line
                for line in (directory / METRICS_FILE).read_text().splitlines(True)
                if line.endswith("\n") and json.loads(line)["step"] <= resumed_step
            ]
            write_text_atomically(local_directory / METRICS_FILE, "".join(lines))
        self._file = self._stack.enter_context((local_directory / METRICS_FILE).open("a"))
        self._summary_writer = None
        if tensorboard:
            from tensorboardX import SummaryWriter

            self._summary_writer = SummaryWriter(
                str(local_directory / "tensorboard"), purge_step=resumed_step + 1
            )
            self._stack.callback(self._summary_writer.close)

    def write(self, step: int, values: dict[str, float]) -> None:
        """Record `values` for `step`."""
        print(json.dumps({"step": step, **values}), file=self._file, flush=True)
        if self._summary_writer:
            for name, value in values.items():
                self._summary_writer.add_scalar(name, value, step)

    def flush(self) -> None:
        """Flush TensorBoard, and upload both logs if the run directory is remote."""
        if self._summary_writer:
            self._summary_writer.flush()
        try:
            self._upload()
        except Exception as error:  # A failed upload must not stop training. The next save retries.
            log.warning("The metrics were not uploaded (%s).", describe_cause(error))

    def close(self) -> None:
        """Flush and close both logs."""
        self._stack.close()
