"""Selection of each global batch's records, and their packing into per-device arrays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hlgen_jax.data.records.buckets import Arrays, Bucket, pad_array, pad_rows, stack_microbatches
from hlgen_jax.data.records.featurizer import Featurizer
from hlgen_jax.data.records.store import Split
from hlgen_jax.data.text.vocabulary import END


class BatchSchedule:
    """The global batch of each step: a function of the seed, the step and the stored lengths."""

    def __init__(
        self, sizes: np.ndarray, bucket_sizes: Sequence[int], batch_size: int, seed: int
    ) -> None:
        self._buckets = np.searchsorted(bucket_sizes, sizes)
        self._batch_size, self._seed = batch_size, seed
        self.steps_per_epoch = math.ceil(len(sizes) / batch_size)
        self._cached_epoch = -1
        self._cached_batches: list[np.ndarray] = []

    def get_examples(self, step: int) -> np.ndarray:
        """Return the record indices for the zero-based `step`. The records have similar lengths."""
        epoch, batch_index = divmod(step, self.steps_per_epoch)
        if epoch != self._cached_epoch:
            rng = np.random.default_rng([self._seed, epoch])
            order = np.lexsort((rng.random(len(self._buckets)), self._buckets))
            batches = _split_into_batches(order, self._batch_size)
            self._cached_batches = [batches[index] for index in rng.permutation(len(batches))]
            self._cached_epoch = epoch
        return self._cached_batches[batch_index]


def select_examples(indices: np.ndarray, schedule: BatchSchedule, step: int) -> np.ndarray:
    """Return the records of `step`, for a `schedule` over the records at `indices`."""
    return indices[schedule.get_examples(step)]


def _split_into_batches(indices: np.ndarray, batch_size: int) -> list[np.ndarray]:
    return np.split(indices, range(batch_size, len(indices), batch_size))


@dataclass(frozen=True)
class BatchPacker:
    """Packs a global batch into arrays whose leading axes are (device, micro-batch).

    A micro-batch holds about `microbatch_tokens`, which bounds memory at any document length.
    """

    featurizer: Featurizer
    bucket_sizes: Sequence[int]
    target_tokens: int
    batch_size: int
    device_count: int
    microbatch_tokens: int
    # The devices of this host, which reads only their rows. None means all devices.
    local_devices: range | None = None
    static_loops: bool = False

    def plan_microbatches(self, size: int) -> tuple[int, Bucket]:
        """Return the micro-batch count per device, and the bucket, for documents up to `size`."""
        bucket_size = self.bucket_sizes[int(np.searchsorted(self.bucket_sizes, size))]
        device_batch_size = math.ceil(self.batch_size / self.device_count)
        min_count = math.ceil(device_batch_size / max(1, self.microbatch_tokens // bucket_size))
        # A few more, smaller micro-batches are better than a last one that is mostly padding.
        count = min(range(min_count, 2 * min_count), key=lambda count: -device_batch_size % count)
        return count, Bucket(
            math.ceil(device_batch_size / count),
            bucket_size,
            self.featurizer.config.max_sentence_tokens,
            self.target_tokens,
            static_loops=self.static_loops,
        )

    def pack_batch(
        self, split: Split, examples: np.ndarray, headlines: np.ndarray | None = None
    ) -> Arrays:
        """Pack the records at `examples`. Record `i` gets the target of record `headlines[i]`."""
        microbatch_count, bucket = self.plan_microbatches(int(split.sizes[examples].max()))
        # Sort by length, because a micro-batch's loops run to the end of its longest document.
        examples = examples[np.argsort(-split.sizes[examples], kind="stable")]
        devices = self.local_devices or range(self.device_count)
        microbatches = []
        for device in devices:
            device_examples = examples[device :: self.device_count]
            for start in range(0, microbatch_count * bucket.document_count, bucket.document_count):
                indices = device_examples[start : start + bucket.document_count]
                microbatches.append(self._pack_microbatch(split, indices, bucket, headlines))
        return stack_microbatches(microbatches, len(devices), microbatch_count)

    def _pack_microbatch(
        self, split: Split, indices: np.ndarray, bucket: Bucket, headlines: np.ndarray | None
    ) -> Arrays:
        rows = [split.get_row(index) for index in indices]
        if headlines is not None:
            for row, target_index in zip(rows, headlines[indices], strict=True):
                row["target"] = split.get_row(target_index)["target"]
        targets = [np.append(row["target"], [END]) for row in rows]
        return self.featurizer.pack_rows(rows, bucket) | {
            "targets": pad_rows(targets, (bucket.document_count, bucket.target_tokens), np.int32),
            "examples": pad_array(indices.astype(np.int32), [bucket.document_count]),
        }

    def iterate_batches(
        self, split: Split, headlines: np.ndarray | None = None
    ) -> Iterator[Arrays]:
        """Yield batches that together contain each record of `split` once."""
        for examples in _split_into_batches(
            np.argsort(-split.sizes, kind="stable"), self.batch_size
        ):
            yield self.pack_batch(split, examples, headlines)
