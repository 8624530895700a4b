import multiprocessing

import numpy as np

from hlgen_jax.data.records.batching import BatchPacker, BatchSchedule
from hlgen_jax.data.records.featurizer import Featurizer
from hlgen_jax.data.records.prefetch import prefetch_batches
from hlgen_jax.data.records.preparation import load_records
from tests.tiny import load_tiny_config


def test_workers_give_the_same_batches_even_if_they_are_terminated(corpus):
    config = load_tiny_config()
    records = load_records(corpus, config)
    split = records.open_split("train")
    featurizer = Featurizer(config.text, config.model.features)
    sizes, steps = [int(split.sizes.max())], range(3, 23)
    # A batch is larger than a pipe's buffer, so the workers are terminated in mid-write.
    batcher = BatchPacker(featurizer, sizes, split.max_target_length + 1, 80, 1, 10**6)
    get_examples = BatchSchedule(split.sizes, sizes, 80, seed=0).get_examples
    earlier_children = set(multiprocessing.active_children())
    batches = prefetch_batches(
        records.directory, split, batcher, get_examples, steps, worker_count=2
    )

    actual = [next(batches) for _ in range(6)]
    workers = set(multiprocessing.active_children()) - earlier_children
    assert len(workers) == 2
    assert sum(array.nbytes for array in actual[0].values()) > 2**16
    for worker in workers:
        worker.terminate()
    actual += batches
    np.testing.assert_equal(
        actual, [batcher.pack_batch(split, get_examples(step)) for step in steps]
    )
