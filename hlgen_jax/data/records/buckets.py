"""Length buckets: the few padded array shapes that hold documents of every length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

# A bucket holds one sentence per this many tokens, so its token count alone determines its shape.
TOKENS_PER_SENTENCE = 8
TOKENS_PER_MENTION = 4
_SIZE_MULTIPLE = 32

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Bucket:
    """The capacity of one micro-batch. Each distinct bucket costs a compilation."""

    document_count: int
    token_count: int
    sentence_tokens: int
    target_tokens: int = 0
    # Whether loops also iterate over padding, as on an accelerator, which makes padding costly.
    static_loops: bool = False

    @property
    def sentence_count(self) -> int:
        """The maximum number of sentences in a document."""
        return self.token_count // TOKENS_PER_SENTENCE


def pad_rows(rows: Sequence[np.ndarray], shape: tuple[int, int], dtype: type) -> np.ndarray:
    """Return a matrix of `shape` that holds `rows`, zero-padded on the right and at the bottom."""
    padded: np.ndarray = np.zeros(shape, dtype)
    for padded_row, row in zip(padded, rows, strict=False):
        padded_row[: len(row)] = row
    return padded


def pad_array(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Return `array` zero-padded at the end of each axis to `shape`."""
    if array.shape == tuple(shape):
        return array
    return np.pad(array, [(0, new - old) for old, new in zip(array.shape, shape, strict=True)])


def make_length_mask(rows: Sequence[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """Return a mask of `shape` that is True where `pad_rows` would put an entry of `rows`."""
    lengths = np.pad([len(row) for row in rows], (0, shape[0] - len(rows)))
    return np.arange(shape[1]) < lengths[:, None]


def scatter_to_mask(values: np.ndarray, valid_mask: np.ndarray) -> np.ndarray:
    """Return an int32 array with `values` where `valid_mask` is True, and zeros elsewhere."""
    padded = np.zeros(valid_mask.shape, np.int32)
    padded[valid_mask] = values
    return padded


def stack_microbatches(parts: Sequence[Arrays], *leading_shape: int) -> Arrays:
    """Stack micro-batches along new `leading_shape` axes, padding each array to its largest."""
    stacked = {}
    for name in parts[0]:
        shape = max(part[name].shape for part in parts)
        arrays = [pad_array(part[name], shape) for part in parts]
        stacked[name] = np.stack(arrays).reshape(*leading_shape, *shape)
    return stacked


def make_target_capacity(
    rows: Sequence[Arrays], bucket: Bucket, mean_lengths: Sequence[int]
) -> np.ndarray:
    """Return an array whose length is a static capacity for all the target tokens of `rows`.

    The capacity per document is one of `mean_lengths` or a power of two. Each distinct capacity
    costs a compilation.
    """
    token_count = sum(len(row["target"]) + 1 for row in rows if "target" in row)
    bucket_sizes = (*mean_lengths, *(2**power for power in range(5, 13)))
    mean_length = bucket_sizes[np.searchsorted(bucket_sizes, token_count / bucket.document_count)]
    return np.zeros(mean_length * bucket.document_count, bool)


def compute_document_size(token_count: int, sentence_count: int) -> int:
    """Return the `token_count` of the smallest bucket that holds a document with these counts."""
    size = max(token_count, TOKENS_PER_SENTENCE * sentence_count)
    return math.ceil(size / _SIZE_MULTIPLE) * _SIZE_MULTIPLE


def fit_bucket_sizes(sizes: Int[np.ndarray, " document"], bucket_count: int) -> list[int]:
    """Return at most `bucket_count` bucket sizes that minimize padding, by dynamic programming."""
    distinct_sizes, document_counts = np.unique(sizes, return_counts=True)
    cumulative_counts = np.cumsum(document_counts).tolist()
    # best[j] has the fewest padded tokens, and their bucket sizes, for sizes to distinct_sizes[j].
    best = [
        (size * count, [size])
        for size, count in zip(distinct_sizes.tolist(), cumulative_counts, strict=True)
    ]
    for _ in range(bucket_count - 1):
        # In descending order, so that best[:j] still has one bucket fewer.
        for j, size in reversed(list(enumerate(distinct_sizes.tolist()))):
            extended = [
                (cost + size * (cumulative_counts[j] - cumulative_counts[i]), [*bucket_sizes, size])
                for i, (cost, bucket_sizes) in enumerate(best[:j])
            ]
            best[j] = min([best[j], *extended])
    return best[-1][1]
