"""Sequence packing for a GRU: sentences concatenated into lanes, the rows of a recurrent batch."""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from hlgen_jax.data.records.buckets import Bucket, make_length_mask, pad_array, scatter_to_mask

# Tokens per lane in a full bucket. More lanes make larger matmuls, but a lane cannot be shorter
# than the longest sentence.
_LANE_TOKENS = 80
# Tokens per lane with `static_loops`, and the number of extra steps that most batches fit in.
_STATIC_LANE_TOKENS, _STATIC_SLACK = 64, 8


def _assign_lanes(lengths: np.ndarray, lane_count: int) -> tuple[np.ndarray, int]:
    """Return each sentence's first flat index in a (time, lane) grid, and the grid's step count.

    Sentences are assigned longest first to the shortest lane, so no lane exceeds the mean length
    by more than one sentence.
    """
    first_slots = np.empty(len(lengths), np.int32)
    next_slots = list(range(lane_count))
    order = np.argsort(-lengths, kind="stable")
    for sentence, length in zip(order.tolist(), lengths[order].tolist(), strict=True):
        first_slots[sentence] = heapq.heapreplace(next_slots, next_slots[0] + length * lane_count)
    return first_slots, max(next_slots) // lane_count


def pack_words(
    words: Sequence[np.ndarray], sentence_lengths: Sequence[np.ndarray], bucket: Bucket
) -> dict[str, np.ndarray]:
    """Pack a micro-batch's words into lanes, and return these arrays.

    distinct_words  (distinct)               vocabulary ids, then padding
    lane_words      (direction, time, lane)  indices into those; backward has sentences reversed
    lane_starts     (time, lane)             where a sentence begins; `lane_steps` rows are in use
    word_slots      (direction, batch, word) each word's flat index in the lanes
    word_offsets    (batch, word)            its position in its sentence
    sentence_slots  (batch, sentence)        the flat index of the last state, in both directions
    sentence_ends   (batch, sentence)        the position of the last word in its document
    sentence_mask   (batch, sentence)
    """
    capacity = bucket.document_count * bucket.token_count
    lane_tokens = _STATIC_LANE_TOKENS if bucket.static_loops else _LANE_TOKENS
    lane_count = math.ceil(capacity / (8 * lane_tokens)) * 8
    empty = np.zeros(0, np.int32)
    lengths = np.concatenate([empty, *sentence_lengths])
    distinct_words, word_indices = np.unique(np.concatenate([empty, *words]), return_inverse=True)
    first_slots, step_count = _assign_lanes(lengths, lane_count)
    step_capacity = capacity // lane_count + bucket.sentence_tokens
    short_capacity = max(lane_tokens, bucket.sentence_tokens) + _STATIC_SLACK
    if bucket.static_loops and step_count <= short_capacity < step_capacity:
        step_capacity = short_capacity
    last_slots = first_slots + (lengths - 1) * lane_count
    offsets = np.arange(len(word_indices)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    forward_slots = np.repeat(first_slots, lengths) + offsets * lane_count
    backward_slots = np.repeat(last_slots, lengths) - offsets * lane_count

    lane_words = np.zeros((2, step_capacity * lane_count), np.int32)
    lane_words[0, forward_slots] = lane_words[1, backward_slots] = word_indices
    is_start = np.zeros(step_capacity * lane_count, bool)
    is_start[first_slots] = True
    word_mask = make_length_mask(words, (bucket.document_count, bucket.token_count))
    sentence_mask = make_length_mask(
        sentence_lengths, (bucket.document_count, bucket.sentence_count)
    )
    # Under a third of the tokens in a large batch of news are distinct. Other text compiles a
    # second shape.
    fits_third = capacity >= 4096 and len(distinct_words) <= capacity // 3
    word_slots = [scatter_to_mask(slots, word_mask) for slots in (forward_slots, backward_slots)]
    sentence_ends = scatter_to_mask(lengths, sentence_mask).cumsum(1, np.int32) - 1
    return {
        "distinct_words": pad_array(distinct_words, [capacity // 3 if fits_third else capacity]),
        "lane_words": lane_words.reshape(2, step_capacity, lane_count),
        "lane_starts": is_start.reshape(step_capacity, lane_count),
        "lane_steps": np.array(step_count, np.int32),
        "word_slots": np.stack(word_slots),
        "word_offsets": scatter_to_mask(offsets, word_mask),
        "sentence_slots": scatter_to_mask(last_slots, sentence_mask),
        "sentence_ends": sentence_ends * sentence_mask,
        "sentence_mask": sentence_mask,
    }
