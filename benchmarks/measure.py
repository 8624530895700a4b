"""Measures a subprocess's time and memory, and formats a row of the results table."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# A baseline gets huge pages, as `train` does, and glibc retains its freed memory.
_TUNED_MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "20000000000",
    "MALLOC_ARENA_MAX": "1",
}
# A process inherits its parent's peak RSS, so a small launcher process starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[2:], timeout=float(sys.argv[1]), check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print("", time.perf_counter() - start, peak, file=sys.stderr)
"""


@dataclass(frozen=True)
class Process:
    """One command's standard output, wall time and peak memory."""

    output: str
    seconds: float
    gigabytes: float


@dataclass(frozen=True)
class Row:
    """One benchmark result. If there is a `baseline`, both it and `value` are rates."""

    work: str
    unit: str
    value: float
    baseline: float | None = None
    details: str = ""

    def __str__(self) -> str:
        comparison = (
            f"{self.baseline:,.1f} | {self.value / self.baseline:.2f}x" if self.baseline else " | "
        )
        return f"| {self.work} | {self.unit} | {self.value:,.1f} | {comparison} | {self.details} |"


HEADER = "| Work | Unit | hlgen_jax | Baseline | Ratio | Notes |\n|---|---|--:|--:|--:|---|"


def run_module(
    module: str, *arguments: object, env: dict[str, str] | None = None, timeout: float = 1e6
) -> Process:
    """Run `python -m module` with `env` added to the environment, for at most `timeout` seconds."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    launcher = [sys.executable, "-c", _LAUNCHER, str(timeout), *command]
    process = subprocess.run(launcher, env=os.environ | (env or {}), capture_output=True, text=True)
    if process.returncode:
        raise subprocess.SubprocessError(f"{' '.join(command)} failed:\n{process.stderr}")
    elapsed, peak = map(float, process.stderr.split()[-2:])
    return Process(process.stdout, elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)


def time_fastest_variant(module: str, *variants: Sequence[object]) -> tuple[float, str]:
    """Return the speed and formatted peak memory of a baseline's fastest variant."""

    def get_speed(process: Process) -> float:
        return json.loads(process.output)["examples_per_second"]

    best = max(
        (run_module(module, *variant, env=_TUNED_MALLOC) for variant in variants), key=get_speed
    )
    return get_speed(best), f"{best.gigabytes:.1f} GB"


def measure_seconds(function: Callable[[], object]) -> float:
    """Time one call in this process."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start
