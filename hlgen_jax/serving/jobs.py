"""A queued request: its estimated cost, which others join its batch, and how a batch runs."""

import asyncio
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, Literal

from hlgen_jax.config import DecodeConfig
from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.markup import extract_body_text, extract_plain_text
from hlgen_jax.decoding.generator import HeadlineGenerator
from hlgen_jax.serving.fair_queue import FairQueue

Record = dict[str, Any]
# The method of `HeadlineGenerator` that a job needs.
Operation = Literal["generate", "explain", "check"]

# A cost is in characters of text. This is the cost of a search, apart from its article.
_SEARCH_COST = 2_000
# A batch cannot be preempted, so jobs of very different costs run in separate, concurrent lanes.
# These are the highest costs in each lane but the last.
_LANE_MAX_COSTS = 5_000, 14_000, 42_000
LANE_COUNT = len(_LANE_MAX_COSTS) + 1
# This bounds the wait behind one batch. It fits the default 64 jobs in the first lane.
_MAX_BATCH_COST = 320_000


@dataclass(eq=False)
class Job:
    """One request, from its admission until its `future` is set."""

    article: Article
    config: DecodeConfig
    default_config: DecodeConfig
    operation: Operation
    client: str
    future: asyncio.Future[Record]
    batchable: bool
    sequence_number: int = field(default_factory=count().__next__)

    @cached_property
    def cost(self) -> int:
        """Estimated service time."""
        character_count = len(self.article.text) + len(self.article.amr or "")
        relative_cost = self.config.estimate_relative_cost(self.default_config)
        return round((_SEARCH_COST + character_count) * relative_cost)

    @property
    def lane_index(self) -> int:
        """The index of the lane for its cost."""
        return bisect_left(_LANE_MAX_COSTS, self.cost)

    @cached_property
    def group(self) -> Hashable:
        """Its class among one client's jobs. Users behind one address differ only by this."""
        is_default = self.config == self.default_config and self.operation != "explain"
        return is_default, self.operation == "check", self.lane_index

    def can_join(self, other: "Job") -> bool:
        """Return whether it can run in the batch of `other`."""
        return self.batchable and (self.operation, self.config) == (other.operation, other.config)


def pop_batch(queue: FairQueue[Job]) -> list[Job]:
    """Remove and return the next job, and the waiting jobs that can join its batch."""
    first = queue.pop()
    if not first.batchable:
        return [first]
    others = [job for job in queue if job.can_join(first)]
    batch, batch_cost = [first], first.cost
    for job in others[: first.config.batch_size - 1]:
        batch_cost += job.cost
        if batch_cost > _MAX_BATCH_COST:
            break
        queue.discard(job)
        batch.append(job)
    return batch


def select_job_to_reject(jobs: Sequence[Job]) -> Job:
    """Return the newest job in the largest group of the client that has the most `jobs`."""
    flows = {job: (job.client, job.group) for job in jobs}
    client_counts = Counter(job.client for job in jobs)
    flow_counts = Counter(flows.values())
    return max(
        jobs,
        key=lambda job: (client_counts[job.client], flow_counts[flows[job]], job.sequence_number),
    )


def run_batch(generator: HeadlineGenerator, batch: Sequence[Job]) -> list[Record]:
    """Return each job's record, as `decode` or `check` writes it."""
    options = asdict(batch[0].config)
    articles = [replace(job.article, text=extract_body_text(job.article.text)) for job in batch]
    if batch[0].operation == "check":
        articles = [replace(each, headline=extract_plain_text(each.headline)) for each in articles]
        return [result.to_record() for result in generator.check_headlines(articles)]
    if batch[0].operation == "generate":
        return [result.to_record() for result in generator.generate(articles, **options)]
    result, explanation = generator.explain(articles[0], **options)
    weights = explanation.list_sentence_importances() if explanation else ()
    sentences = [{"text": text, "weight": round(weight, 4)} for text, weight in weights]
    return [result.to_record() | {"sentences": sentences}]
