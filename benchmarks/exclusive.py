"""Runs jobs that compile concurrently, and are then timed one at a time on one device."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

_DIRECTORY_VARIABLE = "HLGEN_BENCHMARK_SYNC"


class Job(NamedTuple):
    """`python -m` with these arguments. Its last line of output, if any, is a JSON object."""

    arguments: Sequence[object]
    environment: Mapping[str, str] = {}


@contextmanager
def acquire_device() -> Iterator[None]:
    """In a job: wait until every job has compiled, then lock the device."""
    if _DIRECTORY_VARIABLE not in os.environ:
        yield
        return
    directory = Path(os.environ[_DIRECTORY_VARIABLE])
    (directory / str(os.getpid())).touch()
    with FileLock(directory / "lock"):
        yield


def run_jobs(jobs: Mapping[str, Job], log_directory: Path, timeout: float) -> dict[str, dict]:
    """Return each successful job's result. Compiling and timing each get `timeout` seconds."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        processes = {}
        variables = {_DIRECTORY_VARIABLE: name, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        with FileLock(directory / "lock"):
            for key, job in jobs.items():
                with (log_directory / f"{key}.log").open("w") as log:
                    command = [sys.executable, "-m", *map(str, job.arguments)]
                    environment = {**os.environ, **variables, **job.environment}
                    processes[key] = subprocess.Popen(
                        command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
                    )

            def list_compiling() -> list[subprocess.Popen]:
                running = (process for process in processes.values() if process.poll() is None)
                return [
                    process for process in running if not (directory / str(process.pid)).exists()
                ]

            deadline = time.monotonic() + timeout
            while list_compiling() and time.monotonic() < deadline:
                time.sleep(0.2)
            for process in list_compiling():
                process.kill()
        deadline = time.monotonic() + timeout
        results = {}
        for key, process in processes.items():
            try:
                output, _ = process.communicate(timeout=max(deadline - time.monotonic(), 0.1))
            except subprocess.TimeoutExpired:
                process.kill()
            if process.wait() == 0:
                results[key] = json.loads((output.splitlines() or ["{}"])[-1])
        return results
