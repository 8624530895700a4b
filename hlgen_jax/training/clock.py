"""Throughput measurement, and the deadline of `--max-minutes`."""

import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from hlgen_jax.core.command_mode import COMMAND_MODE


class Clock:
    """Times the training steps, excluding pauses, and tracks the deadline."""

    def __init__(self, deadline: float = math.inf) -> None:
        """`deadline` is a reading of `time.monotonic`."""
        self._deadline = deadline
        self._budget_seconds = self.get_remaining_seconds()
        self._max_seconds: dict[str, float] = defaultdict(float)
        self.interrupted: int | None = None
        self.start_timing()

    def get_remaining_seconds(self) -> float:
        """Return the seconds until the deadline."""
        return self._deadline - time.monotonic()

    def _get_reserved_seconds(self) -> float:
        """Estimate the seconds needed to validate twice, save and report."""
        step, compilation = self._max_seconds["step"], self._max_seconds["compilation"]
        # Until a validation has been timed, assume that it takes as long as three compilations.
        validation = self._max_seconds["validation"] or 3 * compilation
        return min(5 + 3 * step + 2 * compilation + 2 * validation, self._budget_seconds / 2)

    def must_stop(self) -> bool:
        """Return whether a stop signal has arrived, or only the reserved time remains."""
        return bool(self.interrupted) or self.get_remaining_seconds() < self._get_reserved_seconds()

    def get_used_fraction(self) -> float:
        """Return the elapsed fraction of the training time, from 0 to 1, or 0 with no deadline."""
        elapsed = time.monotonic() - self._training_start
        total = elapsed + self.get_remaining_seconds() - self._get_reserved_seconds()
        return min(1, elapsed / max(total, 1e-9))

    def has_time(self, reason: str) -> bool:
        """Return whether the longest pause for `reason` or compilation fits the remaining time."""
        required_seconds = max(self._max_seconds[reason], self._max_seconds["compilation"])
        return self.get_remaining_seconds() > 3 + required_seconds

    @contextmanager
    def pause(self, reason: str, count: int = 1) -> Iterator[None]:
        """Exclude this block from the throughput, and record it as `count` pauses for `reason`."""
        start = time.monotonic()
        yield
        seconds = time.monotonic() - start
        self._max_seconds[reason] = max(self._max_seconds[reason], seconds / count)
        self._interval_start += seconds
        self._step_start += seconds

    def start_timing(self) -> None:
        """Reset the timers, so that data preparation is not counted as a slow first step."""
        self._training_start = self._interval_start = self._step_start = time.monotonic()
        self._example_count, self._input_wait_seconds = 0, 0.0

    def record_step(self, example_count: int, input_wait_seconds: float) -> None:
        """Record one step, and the seconds for which the device waited for its batch."""
        now = time.monotonic()
        self._max_seconds["step"] = max(self._max_seconds["step"], now - self._step_start)
        self._step_start = now
        self._example_count += example_count
        self._input_wait_seconds += input_wait_seconds

    def collect_throughput_metrics(self) -> dict[str, float]:
        """Return the throughput since the previous call, and start a new interval."""
        seconds = time.monotonic() - self._interval_start
        metrics = {
            "examples_per_second": self._example_count / seconds,
            "input_wait": self._input_wait_seconds / seconds,
        }
        self._interval_start += seconds
        self._example_count, self._input_wait_seconds = 0, 0.0
        return metrics

    @contextmanager
    def handle_stop_signals(self) -> Iterator[None]:
        """Make SIGINT and SIGTERM request a stop, so that the run saves a checkpoint.

        A second SIGINT kills a command, and reaches the previous handler in a user's program. A
        second SIGTERM is ignored: a scheduler and its launcher may each send one.
        """

        def handle_signal(signal_number: int, frame: object) -> None:
            self.interrupted = signal_number
            handler = signal.SIG_DFL if COMMAND_MODE.is_set() else previous_handlers[signal.SIGINT]
            signal.signal(signal.SIGINT, handler)

        is_main_thread = threading.current_thread() is threading.main_thread()
        signal_numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
        previous_handlers = {number: signal.getsignal(number) for number in signal_numbers}
        for signal_number in signal_numbers:
            signal.signal(signal_number, handle_signal)
        try:
            yield
        finally:
            for signal_number, handler in previous_handlers.items():
                signal.signal(signal_number, handler)
