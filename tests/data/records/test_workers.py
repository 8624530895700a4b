import os
import subprocess
import sys
from contextlib import closing
from itertools import count

import pytest

from hlgen_jax.data.records.workers import WorkerPool

UNGUARDED_SCRIPT = """
import os
import signal
from dataclasses import dataclass
from hlgen_jax.data.records.workers import WorkerPool

@dataclass
class Multiplier:
    factor: int

    def multiply(self, value):
        return self.factor * value, os.getpid()

print("started")
pool = WorkerPool(2)
products, pids = zip(*pool.map(Multiplier(3).multiply, [(value,) for value in range(6)]))
print(products, os.getpid() in pids, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_workers_do_not_rerun_an_unguarded_script_and_exit_when_it_is_killed(tmp_path):
    script_path = tmp_path / "script.py"
    script_path.write_text(UNGUARDED_SCRIPT)
    # The workers inherit stdout, so `run` times out if any of them outlives the script.
    result = subprocess.run(
        [sys.executable, script_path], capture_output=True, text=True, timeout=120
    )
    assert result.stdout.splitlines() == ["started", "(0, 3, 6, 9, 12, 15) False"], result.stderr


def test_map_reads_jobs_lazily_and_propagates_an_exception():
    with closing(WorkerPool(2)) as pool:
        results = pool.map(divmod, ((6, divisor) for divisor in count(-2)))
        assert [next(results), next(results)] == [(-3, 0), (-6, 0)]
        with pytest.raises(ZeroDivisionError):
            next(results)


def test_a_few_jobs_run_in_the_calling_process():
    with closing(WorkerPool(2)) as pool:
        assert list(pool.map(os.getpid, [()] * 3)) == [os.getpid()] * 3
