"""Schedules requests onto the model, so that none waits for another's compilation or backlog."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

from hlgen_jax.config import DecodeConfig
from hlgen_jax.core.documents import Article
from hlgen_jax.core.programs import CompilationRequired
from hlgen_jax.decoding.generator import HeadlineGenerator
from hlgen_jax.serving.fair_queue import FairQueue
from hlgen_jax.serving.jobs import (
    LANE_COUNT,
    Job,
    Operation,
    Record,
    pop_batch,
    run_batch,
    select_job_to_reject,
)

log = logging.getLogger(__name__)


class QueueFull(Exception):
    """The request was rejected because `max_queue` others are waiting."""


class _Lane[Item: Hashable]:
    """A fair queue, and the thread on which `process_next` serves it until it is empty."""

    def __init__(self, process_next: Callable[["_Lane[Item]"], Awaitable[None]]) -> None:
        self.queue = FairQueue[Item]()
        self.executor = ThreadPoolExecutor(1)
        self._process_next = process_next
        self._task: asyncio.Task[None] | None = None

    def add(self, item: Item, client: str, group: Hashable, cost: float) -> None:
        self.queue.add(item, client, group, cost)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain_queue())

    async def _drain_queue(self) -> None:
        while self.queue:
            await self._process_next(self)


class Batcher:
    """Runs jobs in concurrent lanes by cost, and compiles programs in a further lane.

    Jobs that arrive while their lane is busy form its next batch, so an idle lane adds no delay.
    Every method runs in the event loop. `generator`'s `programs.may_compile` must be false.
    """

    def __init__(
        self, generator: HeadlineGenerator, max_queue: int, on_batch: Callable[[int], object]
    ) -> None:
        self._generator, self._max_queue, self._on_batch = generator, max_queue, on_batch
        self._job_lanes = [_Lane[Job](self._run_next_batch) for _ in range(LANE_COUNT)]
        if "tree" in generator.config.model.features:  # The AMR parsers are not thread-safe.
            for lane in self._job_lanes:
                lane.executor = self._job_lanes[0].executor
        self._compile_lane = _Lane[CompilationRequired](self._compile_next_program)
        # For each program that is queued or compiling, the jobs that cannot run without it.
        self._blocked_jobs: dict[Hashable, list[Job]] = {}
        self._waiting_jobs: set[Job] = set()

    @property
    def waiting_count(self) -> int:
        """The number of jobs that are queued or blocked on a compilation."""
        return len(self._waiting_jobs)

    async def submit(
        self, article: Article, config: DecodeConfig, operation: Operation, client: str
    ) -> Record:
        """Return the article's record, or raise `QueueFull`. `client` is the peer's address."""
        future = asyncio.get_running_loop().create_future()
        default_config = self._generator.config.decode
        batchable = operation != "explain"
        job = Job(article, config, default_config, operation, client, future, batchable)
        self._enqueue(job)
        if self.waiting_count > self._max_queue:
            self._fail_job(select_job_to_reject(list(self._waiting_jobs)), QueueFull())
        return await future

    def _enqueue(self, job: Job) -> None:
        self._waiting_jobs.add(job)
        self._job_lanes[job.lane_index].add(job, job.client, job.group, job.cost)

    def _fail_job(self, job: Job, error: Exception) -> None:
        self._waiting_jobs.discard(job)
        self._job_lanes[job.lane_index].queue.discard(job)
        for jobs in self._blocked_jobs.values():
            if job in jobs:
                jobs.remove(job)
        if not job.future.done():
            job.future.set_exception(error)

    async def _run_next_batch(self, lane: _Lane[Job]) -> None:
        batch = pop_batch(lane.queue)
        self._waiting_jobs.difference_update(batch)
        self._on_batch(len(batch))
        try:
            future = lane.executor.submit(run_batch, self._generator, batch)
            records = await asyncio.wrap_future(future)
        except Exception as error:
            self._recover_batch(batch, error)
            return
        for job, record in zip(batch, records, strict=True):
            if not job.future.done():
                job.future.set_result(record)

    def _recover_batch(self, batch: list[Job], error: Exception) -> None:
        first = batch[0]
        if isinstance(error, CompilationRequired) and error.key not in self._blocked_jobs:
            self._blocked_jobs[error.key] = []
            self._compile_lane.add(error, first.client, group=first.config.beam, cost=1)
        if len(batch) > 1:  # One article's failure or shape must not affect the others.
            for job in batch:
                job.batchable = False
                self._enqueue(job)
        elif isinstance(error, CompilationRequired):
            self._waiting_jobs.add(first)
            self._blocked_jobs[error.key].append(first)
        else:
            self._fail_job(first, error)

    async def _compile_next_program(self, lane: _Lane[CompilationRequired]) -> None:
        required = lane.queue.pop()
        try:
            await asyncio.wrap_future(lane.executor.submit(required.compile_program))
        except Exception as error:
            log.error("Compilation failed: %s", error)
            for job in self._blocked_jobs.pop(required.key):
                self._fail_job(job, error)
            return
        for job in self._blocked_jobs.pop(required.key):
            self._enqueue(job)
