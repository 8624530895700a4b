"""Tree packing for a Tree-LSTM: each step processes a frontier, one level from many trees."""

from collections.abc import Sequence

import numpy as np

from hlgen_jax.data.records.buckets import Bucket, make_length_mask, scatter_to_mask

_MIN_FRONTIER_CAPACITY = 32


def _assign_frontiers(level_sizes: Sequence[list[int]], width: int) -> tuple[list[np.ndarray], int]:
    """Return each tree level's first flat index in a (frontier, slot) grid, and the frontier count.

    A tree's levels occupy consecutive frontiers, deepest first. Each tree starts at the earliest
    frontier where it fits, so narrow levels fill the slots that wide levels leave free.
    """
    used_slots = [0] * (1 + sum(map(len, level_sizes)))
    first_slots: list[np.ndarray] = [np.zeros(0, int)] * len(level_sizes)
    for tree in sorted(range(len(level_sizes)), key=lambda tree: -len(level_sizes[tree])):
        sizes = level_sizes[tree][::-1]
        start = 0
        while any(used_slots[step] + size > width for step, size in enumerate(sizes, start)):
            start += 1
        steps = reversed(range(start, start + len(sizes)))
        first_slots[tree] = np.array([step * width + used_slots[step] for step in steps], int)
        for step, size in enumerate(sizes, start):
            used_slots[step] += size
    return first_slots, used_slots.index(0)


def _concatenate(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate `arrays`, which may be an empty sequence."""
    return np.concatenate([np.zeros(0, np.int32), *arrays])


def pack_trees(rows: Sequence[dict[str, np.ndarray]], bucket: Bucket) -> dict[str, np.ndarray]:
    """Pack a micro-batch's trees into frontiers, and return these arrays.

    frontier_concepts  (frontier, slot)  vocabulary ids; `frontier_count` rows are in use
    frontier_roles     (frontier, slot)  the label of the edge to the node's parent
    frontier_parents   (frontier, slot)  1 + that parent's slot in the next frontier; 0 for none
    node_slots         (batch, node)     each node's flat index in the frontiers, the root first
    node_mask          (batch, node)
    """
    width = max(bucket.token_count, 2 * bucket.document_count)
    first_slots, frontier_count = _assign_frontiers(
        [row["level_sizes"].tolist() for row in rows], width
    )
    doublings = (max(frontier_count - 1, 0) // _MIN_FRONTIER_CAPACITY).bit_length()
    capacity = _MIN_FRONTIER_CAPACITY << doublings

    level_sizes, concepts, roles, parents = (
        _concatenate([row[name] for row in rows])
        for name in ("level_sizes", "concepts", "roles", "parents")
    )
    node_mask = make_length_mask(
        [row["parents"] for row in rows], (bucket.document_count, bucket.token_count)
    )
    node_counts = node_mask.sum(1)
    level_offsets = _concatenate(first_slots) - (np.cumsum(level_sizes) - level_sizes)
    slots = np.repeat(level_offsets, level_sizes) + np.arange(len(parents))
    root_indices = np.repeat(np.cumsum(node_counts) - node_counts, node_counts)
    parent_slots = slots[root_indices + parents.clip(0)]

    frontiers = np.zeros((3, capacity * width), np.int32)
    frontiers[:, slots] = concepts, roles, np.where(parents < 0, 0, 1 + parent_slots % width)
    grids = frontiers.reshape(3, capacity, width)
    return {
        "frontier_concepts": grids[0],
        "frontier_roles": grids[1],
        "frontier_parents": grids[2],
        "frontier_count": np.array(frontier_count, np.int32),
        "node_slots": scatter_to_mask(slots, node_mask),
        "node_mask": node_mask,
    }
