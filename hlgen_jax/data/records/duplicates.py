"""Detection of near-duplicates of held-out articles in a corpus, from their sketches.

The corpus is streamed twice, and only the held-out articles are indexed in memory.
"""

from collections.abc import Callable, Iterable

import numpy as np

from hlgen_jax.data.records.sketches import PADDING, SKETCH_SIZE, search_sorted

# A passage in more articles than this is either boilerplate or a story with many versions.
MAX_RARE_COUNT = 5
# Fewer shared shingles than this may be a stock phrase, and fewer samples of them may be chance.
_MIN_SHARED_SHINGLES, _MIN_SHARED_SAMPLES = 10, 6
# An article with fewer unique words than this is only an addition to the passage that it repeats.
MIN_STORY_WORDS = 20
# Two texts that overlap in this fraction of the longer one are duplicates, even if formulaic.
_CERTAIN_OVERLAP = 0.85
# The minimum fraction of an article that repeated passages must cover to count as its story: when
# its headline matches them, and when its headline matches no sampled passage.
_FRACTION_IF_HEADLINE_AGREES, _FRACTION_IF_HEADLINE_UNRELATED = 0.4, 0.7
# Bounds the candidate pairs, which would be quadratic in a corpus written from templates.
_MAX_POSTINGS, _BATCH_ROWS = 32, 2048

# `overlap` is the shared fraction of the shorter text, and `mutual_overlap` that of the longer.
# `frequency` is the corpus count of the pair's `_MIN_SHARED_SHINGLES`th rarest shared shingle.
_PAIR = np.dtype(
    [(name, "i8") for name in ("row", "held_out_row", "frequency")]
    + [(name, "f4") for name in ("overlap", "mutual_overlap")]
)


class _ShingleIndex:
    """An inverted index of the held-out articles' shingles, without boilerplate."""

    def __init__(self, held_out: np.ndarray, corpus: Iterable[np.ndarray]) -> None:
        self._shingles = held_out["shingles"]
        self._values, inverse = np.unique(self._shingles, return_inverse=True)
        self._frequencies = np.zeros(len(self._values), int)
        for batch in corpus:
            indices, is_present = search_sorted(self._values, batch)
            np.add.at(self._frequencies, indices[is_present], 1)
        is_ignored = self._find_boilerplate(held_out, inverse) | (self._values == PADDING)
        self._ignored = np.union1d(self._values[is_ignored], [PADDING])
        self._postings = np.argsort(inverse, axis=None, kind="stable") // SKETCH_SIZE
        counts = np.bincount(inverse.ravel())
        self._starts = np.cumsum(counts) - counts
        self._counts = np.where(is_ignored, 0, counts.clip(max=_MAX_POSTINGS))

    def _find_boilerplate(self, held_out: np.ndarray, inverse: np.ndarray) -> np.ndarray:
        """Return a mask of the shingles that occur in many different stories.

        Frequency alone cannot tell them from a story with many versions. So each held-out article
        votes on its frequent shingles: they are its story if its headline is about them, or if it
        has little else.
        """
        is_frequent = (self._frequencies > MAX_RARE_COUNT) & (self._values != PADDING)
        # A shingle of every version is missing from some of their sketches, hence the lower count.
        is_repeated = (self._frequencies > MAX_RARE_COUNT // 2) & (self._values != PADDING)
        fractions = is_repeated[inverse].sum(1) / (self._shingles != PADDING).sum(1).clip(min=1)
        headline_shingles = held_out["headline_shingle"]
        min_fractions = np.select(
            [np.isin(headline_shingles, self._values[is_repeated]), headline_shingles == PADDING],
            [_FRACTION_IF_HEADLINE_AGREES, _FRACTION_IF_HEADLINE_UNRELATED],
            _CERTAIN_OVERLAP,
        )
        is_story = fractions >= min_fractions
        is_story |= (1 - fractions) * held_out["words"] < MIN_STORY_WORDS
        votes = np.bincount(inverse.ravel(), np.repeat(np.where(is_story, 1, -1), SKETCH_SIZE))
        return is_frequent & (votes < 0)

    def _find_candidates(self, shingles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each `_PAIR` with a common shingle, overlaps unset, and its count of them."""
        indices, is_present = search_sorted(self._values, shingles)
        rows, indices = np.nonzero(is_present)[0], indices[is_present]
        counts = self._counts[indices]
        offsets = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        rows, indices = np.repeat(rows, counts), np.repeat(indices, counts)
        keys = rows << 32 | self._postings[self._starts[indices] + offsets]
        order = np.lexsort([self._frequencies[indices], keys])
        keys, first_indices, common_counts = np.unique(
            keys[order], return_index=True, return_counts=True
        )
        pairs = np.zeros(len(keys), _PAIR)
        pairs["row"], pairs["held_out_row"] = np.divmod(keys, 2**32)
        rarest_indices = order[first_indices + common_counts.clip(max=_MIN_SHARED_SHINGLES) - 1]
        pairs["frequency"] = self._frequencies[indices[rarest_indices]]
        return pairs, common_counts

    def find_pairs(self, shingles: np.ndarray) -> np.ndarray:
        """Return a `_PAIR` for each row of `shingles` and held-out article with common text."""
        pairs, common_counts = self._find_candidates(shingles)
        # A text too short for `_MIN_SHARED_SHINGLES` matches a text of about the same length.
        is_short = shingles[pairs["row"], _MIN_SHARED_SHINGLES + 1] == PADDING
        is_selected = is_short | (common_counts >= _MIN_SHARED_SAMPLES)
        pairs, common_counts = pairs[is_selected], common_counts[is_selected]
        pair_shingles = np.stack([shingles[pairs["row"]], self._shingles[pairs["held_out_row"]]])
        # Two sketches are comparable samples only up to the lower of their largest hashes.
        cutoffs = pair_shingles[:, :, -1].min(0)
        is_sampled = pair_shingles <= cutoffs[:, None]
        is_sampled &= ~search_sorted(self._ignored, pair_shingles)[1]
        shorter_counts, longer_counts = np.sort(is_sampled.sum(2), axis=0)
        pairs["overlap"] = common_counts / shorter_counts
        pairs["mutual_overlap"] = common_counts / longer_counts
        is_contained = (common_counts == shorter_counts) & (longer_counts - shorter_counts <= 2)
        sampling_rates = cutoffs / PADDING
        return pairs[is_contained | (common_counts >= _MIN_SHARED_SHINGLES * sampling_rates)]


def find_near_duplicates(
    held_out: np.ndarray, read_corpus: Callable[[], Iterable[np.ndarray]], min_overlap: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the corpus row and the held-out row of each pair of near-duplicates.

    A pair overlaps in at least `min_overlap` of the shorter text. `held_out` has `SKETCH` rows, and
    `read_corpus` yields batches of the `shingles` of every article, held out or not. If a story has
    more than `_MAX_POSTINGS` held-out versions, only the first ones are paired.
    """
    index = _ShingleIndex(held_out, read_corpus())
    offset = 0
    batches = [np.zeros(0, _PAIR)]
    for shingles in read_corpus():
        for start in range(0, len(shingles), _BATCH_ROWS):
            pairs = index.find_pairs(shingles[start : start + _BATCH_ROWS])
            pairs["row"] += offset + start
            batches.append(pairs[pairs["overlap"] >= min_overlap])
        offset += len(shingles)
    pairs = np.concatenate(batches)
    # A story's passages occur in its versions. Stock sentences, which two different stories may
    # happen to have in common, occur mostly in articles that match neither.
    match_counts = np.bincount(pairs["held_out_row"])[pairs["held_out_row"]]
    is_specific = pairs["frequency"] <= np.maximum(MAX_RARE_COUNT, 2 * match_counts)
    pairs = pairs[is_specific | (pairs["mutual_overlap"] >= _CERTAIN_OVERLAP)]
    return pairs["row"], pairs["held_out_row"]
