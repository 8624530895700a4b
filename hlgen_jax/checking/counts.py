"""A compact table of corpus counts, addressed by the hash of a key."""

from array import array
from bisect import bisect_left
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np


def _hash_key(key: str) -> int:
    return crc32(key.encode(errors="replace"))


class CountTable:
    """Maps a key such as "bigram prime minister" to its count. An absent key has the count 0."""

    def __init__(self, sorted_hashes: np.ndarray, counts: np.ndarray) -> None:
        # One lookup in an `array` is several times faster than in an `ndarray`.
        self._hashes = array("I", sorted_hashes.astype(np.uint32).tobytes())
        self._counts = array("I", counts.astype(np.uint32).tobytes())

    @classmethod
    def from_counts(cls, counts: Mapping[str, int]) -> Self:
        """Build a table from `counts`. Of two keys with the same hash, the larger count is kept."""
        hashes = np.fromiter(map(_hash_key, counts), np.uint32)
        values = np.fromiter(counts.values(), np.int64)
        order = np.lexsort((-values, hashes))
        return cls(hashes[order], values[order])

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the file that `save` wrote to `path`."""
        with np.load(path) as arrays:
            return cls(np.cumsum(arrays["hash_deltas"]), arrays["counts"])

    def save(self, path: Path) -> None:
        """Write the table to the .npz file `path`. Delta coding makes the hashes compressible."""
        hash_deltas = np.diff(self._hashes, prepend=0).astype(np.uint32)
        np.savez_compressed(path, hash_deltas=hash_deltas, counts=np.asarray(self._counts))

    @lru_cache(2**16)  # noqa: B019 (a table lives as long as the process)
    def __getitem__(self, key: str) -> int:
        key_hash = _hash_key(key)
        index = bisect_left(self._hashes, key_hash)
        is_present = index < len(self._hashes) and self._hashes[index] == key_hash
        return self._counts[index] if is_present else 0
