"""A gated recurrent cell over sentences packed into lanes, on any backend.

`cell(x W + b, state U, state)` returns the next state, and is elementwise in the units.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.ops.matmul import matmul, multiply_narrow
from hlgen_jax.ops.recurrence_accelerator import Cell, pad_gates, pad_units, scan_gated_cell
from hlgen_jax.ops.recurrence_cpu import scan_table_rows
from hlgen_jax.runtime import xla


class CellWeights(NamedTuple):
    """W, b and U."""

    kernel: Float[Array, "dim gates"]
    bias: Float[Array, " gates"]
    recurrent: Float[Array, "hidden gates"]


def scan_projected(
    cell: Cell,
    table: Float[Array, "entry gates"],
    recurrent: Float[Array, "hidden gates"],
    words: Int[Array, "time lane"],
    starts: Bool[Array, "time lane"],
    step_count: Int[Array, ""],
    dtype: DTypeLike,
) -> Float[Array, "time lane hidden"]:
    """Run `step_count` steps whose `x W + b` is `table[words]`, restarting at `starts`."""
    if xla.targets_cpu():
        return scan_table_rows(cell, table, recurrent, words, starts, step_count, dtype)
    inputs = table[words].astype(dtype)
    return scan_gated_cell(cell, inputs[None], recurrent[None], starts, dtype)[0]


def scan_directions(
    cell: Cell,
    weights: Sequence[CellWeights],
    embeddings: Float[Array, "distinct dim"],
    words: Int[Array, "direction time lane"],
    starts: Bool[Array, "time lane"],
    step_count: Int[Array, ""],
    dtype: DTypeLike,
) -> list[Float[Array, "slot hidden"]]:
    """Run each direction over `embeddings[words]`, and return its state at each flat index."""
    hidden_size = len(weights[0].recurrent)
    if xla.targets_cpu():
        states = []
        for (kernel, bias, recurrent), indices in zip(weights, words, strict=True):
            # News repeats most of its words, so each distinct one is projected once.
            table = matmul(embeddings, kernel, dtype) + bias
            states.append(
                scan_table_rows(cell, table, recurrent, indices, starts, step_count, dtype)
            )
        return [direction.reshape(-1, hidden_size) for direction in states]
    # An accelerator pays for each launch and each scattered gradient, and little for a matmul.
    stacks = map(jnp.stack, zip(*weights, strict=True))
    kernel, bias, recurrent = (pad_gates(stack, hidden_size) for stack in stacks)
    # A column of ones adds the bias inside the matmul.
    table = pad_units(jnp.pad(embeddings, [(0, 0), (0, 1)], constant_values=1), 1)
    kernel = pad_units(jnp.concatenate([kernel, bias[:, None]], 1), 1)
    inputs = multiply_narrow(table[words.reshape(len(words), -1)], kernel, dtype)
    inputs = inputs.reshape(*words.shape, -1)
    stacked = scan_gated_cell(cell, inputs, pad_units(recurrent, 1), starts, dtype)
    return list(stacked.reshape(len(words), starts.size, -1)[..., :hidden_size])
