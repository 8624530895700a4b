"""Bottom-k sketches of word shingles, for finding near-duplicate texts.

Runs and records store sketches, so the hash function and the sizes must never change.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SHINGLE_WORDS, SKETCH_SIZE = 5, 32
# Pads the sketch of a text with fewer than `SKETCH_SIZE` distinct shingles.
PADDING = np.uint32(2**32 - 1)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

# `shingles` has a text's smallest shingle hashes in ascending order. `headline_shingle` is the one
# among them with the most keywords of the headline, or `PADDING` if none has any.
SKETCH = np.dtype([("shingles", "u4", SKETCH_SIZE), ("headline_shingle", "u4"), ("words", "u4")])


def _hash_words(texts: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the text index and the hash of each word of `texts`."""
    joined = " ".join(" ".join(words) for words in texts if words).encode(errors="replace")
    content = np.frombuffer(b" " + joined + b" " * bool(joined) + bytes(8), np.uint8)
    spaces = np.flatnonzero(content == ord(" "))
    lengths = (np.diff(spaces) - 1).astype(np.uint64)
    # A word is hashed by its first and last 8 bytes, which needs no Python call for each word.
    windows = sliding_window_view(content, 8).view("<u8")[:, 0]
    window_lengths = np.minimum(lengths, 8)
    shifts = 64 - 8 * window_lengths
    prefixes = windows[spaces[:-1] + 1] << shifts >> shifts
    suffixes = windows[spaces[1:] - window_lengths.astype(int)] << shifts >> shifts
    hashes = (prefixes * _MULTIPLIER + suffixes + lengths) * _MULTIPLIER >> 32
    rows = np.repeat(np.arange(len(texts), dtype=np.uint64), list(map(len, texts)))
    return rows, hashes


def search_sorted(values: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each query in the sorted `values`, and a mask of those present."""
    if not len(values):
        return np.zeros(queries.shape, int), np.zeros(queries.shape, bool)
    indices = np.searchsorted(values, queries).clip(max=len(values) - 1)
    return indices, values[indices] == queries


def compute_sketches(
    texts: Sequence[Sequence[str]], keywords: Sequence[Sequence[str]]
) -> np.ndarray:
    """Return the `SKETCH` of each text, from its words and its headline's `keywords`."""
    sketches = np.zeros(len(texts), SKETCH)
    sketches["words"] = list(map(len, texts))
    sketches["shingles"] = sketches["headline_shingle"] = PADDING
    rows, word_hashes = _hash_words(texts)
    start_count = max(0, len(rows) - SHINGLE_WORDS + 1)
    hashes = np.zeros(start_count, np.uint64)
    for offset in range(SHINGLE_WORDS):
        hashes = (hashes + word_hashes[offset : offset + start_count]) * _MULTIPLIER
    hashes >>= 32
    start_rows = rows[:start_count]
    # Only hashes under 4 times the expected cutoff are sorted. That leaves fewer than
    # `SKETCH_SIZE` only in a text that mostly repeats itself.
    limits = 2**32 * 4 * SKETCH_SIZE // sketches["words"].astype(np.uint64).clip(min=1)
    within_text = start_rows == rows[SHINGLE_WORDS - 1 :]
    starts = np.flatnonzero(within_text & (hashes < limits[start_rows]))
    keys, first_indices = np.unique(rows[starts] << 32 | hashes[starts], return_index=True)
    key_rows = keys >> 32
    ranks = np.arange(len(keys)) - np.searchsorted(key_rows, key_rows)
    is_selected = ranks < SKETCH_SIZE
    starts = starts[first_indices[is_selected]]
    cells = key_rows[is_selected], ranks[is_selected]
    sketches["shingles"][cells] = hashes[starts]

    keyword_rows, keyword_hashes = _hash_words(keywords)
    keyword_keys = np.sort(keyword_rows << 32 | keyword_hashes)
    positions = starts[:, None] + np.arange(SHINGLE_WORDS)
    is_keyword = search_sorted(keyword_keys, rows[positions] << 32 | word_hashes[positions])[1]
    keyword_counts = np.zeros((len(texts), SKETCH_SIZE), int)
    keyword_counts[cells] = is_keyword.sum(1)
    best_shingles = sketches["shingles"][np.arange(len(texts)), keyword_counts.argmax(1)]
    sketches["headline_shingle"] = np.where(keyword_counts.any(1), best_shingles, PADDING)
    return sketches
