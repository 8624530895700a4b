from dataclasses import replace
from itertools import combinations
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlgen_jax.data.records.batching import BatchPacker, BatchSchedule
from hlgen_jax.data.records.buckets import Bucket, compute_document_size, fit_bucket_sizes
from hlgen_jax.data.records.featurizer import Featurizer
from hlgen_jax.data.records.lanes import pack_words
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.text.vocabulary import END
from tests.tiny import load_tiny_config

CONFIG = load_tiny_config()
FEATURIZER = Featurizer(CONFIG.text, CONFIG.model.features)


@given(st.lists(st.lists(st.integers(1, 64), min_size=1, max_size=30), min_size=1, max_size=6))
def test_any_documents_fit_their_bucket_and_round_trip_through_the_lanes(documents):
    rng = np.random.default_rng(0)
    words = [rng.integers(1, 500, sum(lengths)) for lengths in documents]
    size = max(compute_document_size(sum(lengths), len(lengths)) for lengths in documents)
    batch = pack_words(words, list(map(np.array, documents)), Bucket(len(documents), size, 64))
    lanes = batch["distinct_words"][batch["lane_words"][:, : batch["lane_steps"]]].reshape(2, -1)
    for direction in (0, 1):
        for expected, slots in zip(words, batch["word_slots"][direction], strict=True):
            np.testing.assert_array_equal(lanes[direction, slots[: len(expected)]], expected)
    assert batch["lane_starts"].sum() == batch["sentence_mask"].sum() == sum(map(len, documents))


@given(st.lists(st.integers(1, 12), min_size=1, max_size=25), st.integers(1, 4))
def test_fitted_buckets_minimize_padding(sizes, bucket_count):
    def count_padded_tokens(buckets):
        return sum(min(bucket for bucket in buckets if bucket >= size) for size in sizes)

    fitted = fit_bucket_sizes(np.array(sizes), bucket_count)
    assert len(fitted) <= bucket_count
    assert count_padded_tokens(fitted) == min(
        count_padded_tokens([*smaller_sizes, max(sizes)])
        for count in range(bucket_count)
        for smaller_sizes in combinations(set(sizes), count)
    )


def test_an_epoch_has_every_record_once_in_batches_of_similar_length():
    sizes = np.random.default_rng(0).choice([32, 64, 500], 203)
    schedule = BatchSchedule(sizes, [32, 64, 512], 16, seed=0)
    first_epoch, second_epoch = (
        [schedule.get_examples(13 * epoch + step) for step in range(13)] for epoch in (0, 1)
    )
    assert (
        sorted(np.concatenate(first_epoch))
        == sorted(np.concatenate(second_epoch))
        == list(range(203))
    )
    assert set(first_epoch[0]) != set(second_epoch[0])
    assert sum(len(set(sizes[batch])) > 1 for batch in first_epoch) <= 2
    np.testing.assert_array_equal(
        BatchSchedule(sizes, [32, 64, 512], 16, seed=0).get_examples(17), second_epoch[4]
    )


@pytest.mark.parametrize("size", [100, 640, 2500])
def test_a_microbatch_is_bounded_by_its_token_count(size):
    count, bucket = BatchPacker(FEATURIZER, [128, 640, 2560], 9, 64, 1, 11_000).plan_microbatches(
        size
    )
    assert size <= bucket.token_count
    assert bucket.document_count * bucket.token_count <= 11_000
    assert count * bucket.document_count == 64


@pytest.mark.parametrize("device_count", [1, 2, 3])
def test_iterate_batches_yields_each_record_once(corpus, device_count):
    valid = load_records(corpus, CONFIG).open_split("valid")
    batcher = BatchPacker(FEATURIZER, fit_bucket_sizes(valid.sizes, 2), 9, 16, device_count, 400)
    example_indices = [
        batch["examples"][(batch["targets"] == END).any(-1)]
        for batch in batcher.iterate_batches(valid)
    ]
    assert sorted(np.concatenate(example_indices)) == list(range(34))


def test_a_host_reads_and_packs_only_its_shard_of_the_global_batch(corpus, monkeypatch):
    train = load_records(corpus, CONFIG).open_split("train")
    batcher = BatchPacker(FEATURIZER, fit_bucket_sizes(train.sizes, 2), 9, 16, 4, 400)
    global_batch = batcher.pack_batch(train, np.arange(15))
    get_row = Mock(wraps=train.get_row)
    monkeypatch.setattr(train, "get_row", get_row)
    for local_devices in (range(2), range(2, 4)):
        get_row.reset_mock()
        batch = replace(batcher, local_devices=local_devices).pack_batch(train, np.arange(15))
        read_indices = [call.args[0] for call in get_row.call_args_list]
        assert sorted(read_indices) == sorted(batch["examples"][(batch["targets"] == END).any(-1)])
        for name, array in batch.items():
            np.testing.assert_array_equal(array, global_batch[name][local_devices])
