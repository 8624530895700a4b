"""Worker processes that do not import `__main__`, so a calling script needs no main guard."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cached_property, partial
from itertools import chain, islice, starmap
from multiprocessing.context import SpawnContext

# Fewer jobs than this finish sooner in the calling process than workers can start.
_MIN_PARALLEL_JOBS = 4
_PARENT_POLL_SECONDS = 0.2


def count_usable_cores() -> int:
    """Return the number of CPU cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_process_context() -> SpawnContext:
    """Return loky's multiprocessing context.

    `fork` is unsafe once Arrow or JAX has started threads, and `spawn` re-runs the user's script.
    """
    from joblib.externals.loky.backend import get_context  # Lazy, since joblib imports NumPy.

    return get_context("loky")


def _exit_when_orphaned(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)


def _initialize_worker(parent_pid: int) -> None:
    """Leave SIGINT to the parent process, and exit when the parent does, even on SIGKILL."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_when_orphaned, args=[parent_pid], daemon=True).start()


class WorkerPool:
    """A process pool with a bounded queue. `worker_count` defaults to one worker per core."""

    def __init__(self, worker_count: int | None) -> None:
        self._worker_count = worker_count or count_usable_cores()

    @cached_property
    def _executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            self._worker_count, get_process_context(), _initialize_worker, (os.getpid(),)
        )

    def map[T](self, function: Callable[..., T], jobs: Iterable[tuple]) -> Iterator[T]:
        """Yield `function(*job)` for each of `jobs`, in order.

        `Executor.map` would read all of `jobs` into memory: it has no `buffersize` in Python 3.12.
        """
        jobs = iter(jobs)
        first_jobs = list(islice(jobs, _MIN_PARALLEL_JOBS))
        jobs = chain(first_jobs, jobs)
        if self._worker_count == 1 or len(first_jobs) < _MIN_PARALLEL_JOBS:
            yield from starmap(function, jobs)
            return
        from joblib import wrap_non_picklable_objects

        pending: deque[Future[T]] = deque()
        for job in jobs:
            # cloudpickle sends by value the classes and functions that `__main__` defines.
            call = wrap_non_picklable_objects(partial(function, *job), keep_wrapper=False)
            pending.append(self._executor.submit(call))
            if len(pending) > 2 * self._worker_count:
                yield pending.popleft().result()
        yield from map(Future.result, pending)

    def close(self) -> None:
        """Wait for the running jobs, and cancel the pending ones."""
        if "_executor" in vars(self):
            self._executor.shutdown(cancel_futures=True)
