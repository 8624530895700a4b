"""Prefetching of training batches in worker processes, for devices faster than one thread."""

import logging
import signal
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from itertools import cycle, islice
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from hlgen_jax.data.records.batching import BatchPacker
from hlgen_jax.data.records.buckets import Arrays
from hlgen_jax.data.records.store import Records, Split
from hlgen_jax.data.records.workers import get_process_context

log = logging.getLogger(__name__)

# With fewer steps than this per worker, starting the worker costs more time than it saves.
_MIN_STEPS_PER_WORKER = 8

GetExamples = Callable[[int], np.ndarray]


def _send_batches(
    connection: Connection,
    records_directory: Path,
    batcher: BatchPacker,
    get_examples: GetExamples,
    steps: Sequence[int],
) -> None:
    """Send the batch of each of `steps`. Block while the pipe is full, and return if it closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    split = Records(records_directory).open_split("train")
    with suppress(ConnectionError):
        for step in steps:
            connection.send(batcher.pack_batch(split, get_examples(step)))


def _start_worker(stack: ExitStack, *arguments: object) -> Connection:
    """Run `_send_batches` until `stack` closes, and return the receiving end of its pipe.

    Each worker has a separate pipe. The reader of a process pool's shared pipe blocks forever if a
    worker is killed in the middle of a write.
    """
    context = get_process_context()
    receiver, sender = context.Pipe(duplex=False)
    with sender:
        worker = context.Process(target=_send_batches, args=(sender, *arguments), daemon=True)
        worker.start()
    stack.callback(worker.join)
    # Closing the pipe also stops a worker that inherited an ignored SIGTERM.
    stack.enter_context(receiver)
    stack.callback(worker.terminate)
    return receiver


def prefetch_batches(
    records_directory: Path,
    split: Split,
    batcher: BatchPacker,
    get_examples: GetExamples,
    steps: Sequence[int],
    worker_count: int,
) -> Generator[Arrays]:
    """Yield the batch of each of `steps` from `split`, the train split of `records_directory`.

    `get_examples` must be picklable. A scheduler's SIGTERM kills the workers before the trainer has
    saved a checkpoint. This process then packs the remaining batches, as it does if
    `worker_count` is 0.
    """
    yielded_count = 0
    worker_count = min(worker_count, len(steps) // _MIN_STEPS_PER_WORKER)
    with ExitStack() as stack:
        try:
            common_arguments = records_directory, batcher, get_examples
            receivers = [
                _start_worker(stack, *common_arguments, steps[index::worker_count])
                for index in range(worker_count)
            ]
            for receiver in islice(cycle(receivers), len(steps)):
                yield receiver.recv()
                yielded_count += 1
        except (EOFError, OSError):
            log.warning("A prefetch worker exited: packing the remaining batches in this process.")
    for step in steps[yielded_count:]:
        yield batcher.pack_batch(split, get_examples(step))
