"""One job of `benchmarks.accelerator`: prints the `train` command's throughput as JSON.

python -m benchmarks.train_job FIRST_STEP LAST_STEP TRAIN_ARGUMENT ...

The steps before FIRST_STEP run concurrently with other jobs, and compile every shape.
"""

import json
import os
import statistics
import sys
from contextlib import ExitStack
from unittest import mock

from benchmarks.exclusive import acquire_device


def time_training(first_step: int, last_step: int, arguments: list[str]) -> None:
    from hlgen_jax.__main__ import main
    from hlgen_jax.training.loop import LOG_EVERY
    from hlgen_jax.training.metrics import MetricsLog

    write = MetricsLog.write
    intervals = []
    stack = ExitStack()

    def write_and_record(log: MetricsLog, step: int, values: dict[str, float]) -> None:
        write(log, step, values)
        if step == first_step:
            stack.enter_context(acquire_device())
        elif step > first_step + LOG_EVERY:  # The interval before includes waiting for the device.
            intervals.append(values)
        if step == last_step:
            rate = statistics.harmonic_mean(
                [interval["examples_per_second"] for interval in intervals]
            )
            wait = statistics.mean(interval["input_wait"] for interval in intervals)
            print(json.dumps({"examples_per_second": rate, "input_wait": wait}), flush=True)
            os._exit(0)

    with mock.patch.object(MetricsLog, "write", write_and_record):
        main(["train", *arguments])


if __name__ == "__main__":
    time_training(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
