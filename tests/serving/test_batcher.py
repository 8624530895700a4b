"""The order in which requests run, with a mock model that blocks until the test releases it."""

import asyncio
from dataclasses import replace
from functools import partial, wraps
from threading import Event

import pytest

from hlgen_jax.config import Experiment
from hlgen_jax.core.documents import Article, Headline
from hlgen_jax.core.programs import CompilationRequired
from hlgen_jax.serving.batcher import Batcher, QueueFull

TIMEOUT_SECONDS = 60


class MockGenerator:
    """Blocks on an article whose id is "blocking", and needs a program for each beam and size."""

    def __init__(self):
        self.config = Experiment()
        self.batches, self.compiled_keys = [], []
        self.has_blocked, self.release = Event(), Event()

    def block(self):
        self.has_blocked.set()
        assert self.release.wait(TIMEOUT_SECONDS)

    def compile_program(self, key):
        self.block()
        if key == "uncompilable":
            raise MemoryError
        self.compiled_keys.append(key)

    def generate(self, articles, beam, **options):
        ids = [article.id for article in articles]
        keys = [name for name in ids if name in ("new shape", "uncompilable")]
        if beam != self.config.decode.beam:
            keys.append((beam, len(ids) > 1))
        for key in keys:
            if key not in self.compiled_keys:
                raise CompilationRequired(key, partial(self.compile_program, key))
        if "blocking" in ids:
            self.block()
        self.batches.append(ids)
        return [Headline(name, "Headline", 0.0) for name in ids]

    def check_headlines(self, articles):
        self.batches.append([article.id for article in articles])
        return [Headline(article.id, "Checked") for article in articles]


class Service:
    def __init__(self, max_queue=256):
        self.generator = MockGenerator()
        self.batcher = Batcher(self.generator, max_queue, lambda size: None)

    def submit(self, name, length=1000, client="shared", operation="generate", **options):
        config = replace(self.generator.config.decode, **options)
        article = Article("x" * length, id=name)
        return asyncio.create_task(self.batcher.submit(article, config, operation, client))

    async def wait_until_blocked(self):
        assert await asyncio.to_thread(self.generator.has_blocked.wait, TIMEOUT_SECONDS)

    async def block_ordinary_lane(self):
        self.blocking_task = self.submit("blocking")
        await self.wait_until_blocked()

    async def finish(self, tasks):
        await asyncio.sleep(0)  # Every task submits its job first.
        self.generator.release.set()
        return await asyncio.gather(*tasks, return_exceptions=True)


def run_in_event_loop(test):
    @wraps(test)
    def run(**arguments):
        asyncio.run(asyncio.wait_for(test(**arguments), TIMEOUT_SECONDS))

    return run


@run_in_event_loop
async def test_waiting_requests_of_all_clients_form_one_batch():
    service = Service()
    await service.block_ordinary_lane()
    await service.finish([service.submit(n, 45 * n + 1, client=str(n % 5)) for n in range(64)])
    assert sorted(service.generator.batches[1]) == list(range(64))


@pytest.mark.parametrize("client", ["shared", "other"])
@run_in_event_loop
async def test_a_request_overtakes_a_backlog_of_varied_options(client):
    service = Service()
    await service.block_ordinary_lane()
    backlog = [service.submit(n, max_chars=20 + n) for n in range(200)]
    records = await service.finish([*backlog, service.submit("ordinary", client=client)])
    assert [record["id"] for record in records] == [*range(200), "ordinary"]
    assert ["ordinary"] in service.generator.batches[1:4]


@run_in_event_loop
async def test_checks_form_their_own_batches_and_a_backlog_of_them_is_overtaken():
    service = Service()
    await service.block_ordinary_lane()
    backlog = [service.submit(n, operation="check") for n in range(200)]
    records = await service.finish([*backlog, service.submit("ordinary")])
    assert [record["headline"] for record in records] == ["Checked"] * 200 + ["Headline"]
    assert ["ordinary"] in service.generator.batches[1:4]
    assert max(map(len, service.generator.batches)) == 64


@run_in_event_loop
async def test_two_clients_with_identical_requests_alternate():
    service = Service()
    await service.block_ordinary_lane()
    tasks = [service.submit(name, client=name, batch_size=1) for name in "aaabbb"]
    await service.finish(tasks)
    assert service.generator.batches[1:] == [["a"], ["b"]] * 3


@pytest.mark.parametrize("options", [{"length": 6000}, {"length": 900_000}, {"candidates": 8}])
@run_in_event_loop
async def test_a_backlog_of_expensive_requests_delays_no_ordinary_one(options):
    service = Service()
    backlog = [service.submit("blocking", **options) for _ in range(100)]
    await service.wait_until_blocked()
    assert (await service.submit("ordinary"))["headline"]
    assert not any(task.done() for task in backlog)
    await service.finish(backlog)


@run_in_event_loop
async def test_long_articles_run_in_small_batches_that_another_client_can_join():
    service = Service()
    backlog = [service.submit("blocking", length=30_000) for _ in range(100)]
    await service.wait_until_blocked()
    await service.finish([*backlog, service.submit("other", length=30_000, client="other")])
    assert max(map(len, service.generator.batches)) == 10
    assert "other" in service.generator.batches[1]


@pytest.mark.parametrize("options", [{"client": "other", "length": 9000}, {"length": 10}])
@run_in_event_loop
async def test_a_full_queue_rejects_the_newest_request_of_its_heaviest_user(options):
    service = Service(max_queue=3)
    blocking = service.submit("blocking", length=9000)
    await service.wait_until_blocked()
    tasks = [service.submit(n, length=9000) for n in range(4)]
    results = await service.finish([*tasks, service.submit("ordinary", **options), blocking])
    assert [type(result) for result in results[:5]] == [dict, dict, QueueFull, QueueFull, dict]
    assert service.batcher.waiting_count == 0


@run_in_event_loop
async def test_requests_that_wait_for_compilation_leave_queue_capacity_for_others():
    service = Service(max_queue=3)
    blocked = [service.submit(beam, beam=beam) for beam in (1, 2, 3)]
    await service.wait_until_blocked()
    assert (await service.submit("ordinary"))["headline"]
    await service.finish(blocked)
    assert blocked[0].result()["headline"]


@run_in_event_loop
async def test_an_article_with_a_new_shape_does_not_block_its_batch():
    service = Service()
    blocked, ordinary = service.submit("new shape"), service.submit("ordinary")
    assert (await ordinary)["headline"] and not blocked.done()
    (record,) = await service.finish([blocked])
    assert record["id"] == "new shape" and service.generator.compiled_keys == ["new shape"]


@run_in_event_loop
async def test_a_new_beam_is_batched_once_its_programs_are_compiled():
    service = Service()
    for _ in range(2):
        await service.finish([service.submit(n, beam=2) for n in range(3)])
    assert list(map(len, service.generator.batches)) == [1, 1, 1, 3]


@run_in_event_loop
async def test_a_failed_compilation_fails_only_the_requests_that_need_it():
    service = Service()
    error, record = await service.finish([service.submit("uncompilable"), service.submit(1)])
    assert isinstance(error, MemoryError) and record["id"] == 1
