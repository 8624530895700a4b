"""One phase of a run: its records, batches, learning rate and compiled steps."""

from bisect import bisect_left
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
from jaxtyping import PyTree

from hlgen_jax.config import Experiment
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.batching import BatchPacker, BatchSchedule, select_examples
from hlgen_jax.data.records.buckets import fit_bucket_sizes
from hlgen_jax.data.records.prefetch import prefetch_batches
from hlgen_jax.data.records.screening import hash_texts
from hlgen_jax.data.records.store import Records
from hlgen_jax.data.records.workers import count_usable_cores
from hlgen_jax.models.base.config import PhasePlan
from hlgen_jax.models.base.protocol import Batch
from hlgen_jax.runtime import xla
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.progress import Progress
from hlgen_jax.training.step import StepFunctions, compute_ratios, sum_totals

# The steps for which a trapezoid rises, and the fraction of the run for which it falls.
_WARMUP_STEPS, _DECAY_FRACTION = 100, 0.7
_MAX_WORKERS = 8


class Phase:
    """Trains the parameters and reads the training records that its `PhasePlan` selects."""

    def __init__(
        self, config: Experiment, plan: PhasePlan, records: Records, devices: Devices
    ) -> None:
        config, train = replace(config, model=plan.model), config.train
        self.learning_rate = plan.learning_rate
        self.train_split = records.open_split("train")
        self.valid_split = records.open_split("valid")
        splits = self.train_split, self.valid_split
        self.examples = plan.select_examples(self.train_split)
        vocabularies = records.vocabularies
        self.step_functions = StepFunctions(config, vocabularies, devices, plan.is_trainable)
        sizes = fit_bucket_sizes(np.concatenate([split.sizes for split in splits]), train.buckets)
        example_sizes = self.train_split.sizes[self.examples]
        self.schedule = BatchSchedule(example_sizes, sizes, train.batch_size, train.seed)
        # Returns the training records of a zero-based step of this phase. It can be pickled.
        self.get_examples = partial(select_examples, self.examples, self.schedule)
        default_tokens = xla.get_microbatch_tokens(config.model.has_word_grid)
        self.batcher = BatchPacker(
            config.build_featurizer(),
            bucket_sizes=sizes,
            target_tokens=1 + max(split.max_target_length for split in splits),
            batch_size=train.batch_size,
            device_count=devices.count,
            microbatch_tokens=train.microbatch_tokens or default_tokens,
            local_devices=devices.local_indices,
            static_loops=not xla.targets_cpu(),
        )
        self._records_directory = records.directory

    def exclude_from_validation(self, text_hashes: np.ndarray) -> None:
        """Drop the validation articles with these `hash_texts`, which a base run trained on."""
        self.valid_split = self.valid_split.filter_rows(
            ~np.isin(hash_texts(self.valid_split.iterate_texts()), text_hashes)
        )
        if not len(self.valid_split):
            raise UserError(
                "The run that this one starts from has trained on every validation article: "
                "give its own data, or a valid file of new articles."
            )

    def get_learning_rate(self, step: int, progress: Progress) -> np.float32:
        """Return the learning rate after `step` steps of this phase.

        A trapezoid rises, holds, and falls to 0 with the epochs or the time, whichever end first.
        """
        train = self.step_functions.config.train
        rate = self.learning_rate * train.decay**progress.decays
        if train.schedule == "trapezoid":
            steps = train.epochs * self.schedule.steps_per_epoch
            remaining_fraction = 1 - max(step / steps, progress.time_used)
            rate *= min(
                1,
                (step + 1 - progress.warm_from) / min(_WARMUP_STEPS, steps / 10),
                remaining_fraction / _DECAY_FRACTION,
            )
        return np.float32(rate)

    def iterate_batches(self, steps: Sequence[int]) -> Generator[Batch]:
        """Yield the global batch of each of `steps`."""
        # A CPU's cores are better spent on the step, which is far slower than packing.
        worker_count = 0 if xla.targets_cpu() else min(count_usable_cores() // 2, _MAX_WORKERS)
        source = self._records_directory, self.train_split, self.batcher
        with closing(prefetch_batches(*source, self.get_examples, steps, worker_count)) as local:
            yield from self.step_functions.devices.assemble_batches(local)

    def find_bucket_steps(self, steps: range) -> list[int]:
        """Return the first of `steps` in each bucket, looking at most one epoch ahead."""
        first_steps: dict[int, int] = {}
        for step in steps[: self.schedule.steps_per_epoch]:
            size = self.train_split.sizes[self.get_examples(step)].max()
            first_steps.setdefault(bisect_left(self.batcher.bucket_sizes, size), step)
        return list(first_steps.values())

    def validate(self, params: PyTree, headlines: np.ndarray | None = None) -> dict[str, float]:
        """Return the validation loss for each token, and the model's statistics."""
        batches = self.step_functions.devices.assemble_batches(
            self.batcher.iterate_batches(self.valid_split, headlines)
        )
        return compute_ratios(
            sum_totals(self.step_functions.evaluate(params, batch) for batch in batches)
        )


def plan_phases(config: Experiment, records: Records, devices: Devices) -> list[Phase]:
    """Return the phases that `config` asks for, in order."""
    plans = config.model.plan_phases(config.train)
    return [Phase(config, plan, records, devices) for plan in plans]
