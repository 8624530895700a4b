"""The wavefront as a scan. `ops.wavefront` describes its lanes and steps.

The many lanes lie on the last axis and the few units on the first, so every operation vectorises.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from hlgen_jax.ops.fusion import concatenate, materialize
from hlgen_jax.ops.loops import scan_prefix
from hlgen_jax.ops.matmul import dot


def _project_states(recurrent: Array, states: Array) -> Array:
    """`recurrent @ states` as multiply-adds, which beat a library call at this size."""
    return reduce(jnp.add, map(jnp.multiply, recurrent.T[..., None], states))


def scan_wavefront(
    cell: Callable[..., Array],
    weights: tuple[Float[Array, "gates input"], Float[Array, "unit neighbour"]],
    word_inputs: Float[Array, "size lane"],
    pair_inputs: Float[Array, "step lane"],
    offsets: Int[Array, "batch word"],
    step_count: Int[Array, ""],
) -> Float[Array, "step unit lane"]:
    """Return every lane's state after each of the first `step_count` steps."""

    def run_step(shared: Any, carry: Any, step_inputs: Any) -> Any:
        (kernel, recurrent), word_inputs, offsets, first_lanes = shared
        (left, diagonal), (step, pairs) = carry, step_inputs
        columns = first_lanes + step - offsets
        column_inputs = jnp.take(word_inputs, columns, 1, mode="clip")
        has_left = materialize(jnp.take(offsets, columns, mode="clip") > 0)
        top = concatenate([jnp.zeros_like(left[:, :1]), left[:, :-1]], 1) * (offsets > 0)
        neighbours = [materialize(x) for x in (left * has_left, top, diagonal * has_left)]
        ones = jnp.ones_like(pairs[None])
        inputs = concatenate([*neighbours, word_inputs, column_inputs, pairs[None], ones])
        gates = jnp.split(materialize(dot(kernel, inputs)), len(kernel) // len(recurrent))
        state = cell(
            gates, neighbours, lambda x: _project_states(recurrent, concatenate(x)), materialize
        )
        return (state, neighbours[1]), state

    batch_size, width = offsets.shape
    first_lanes = jnp.repeat(jnp.arange(batch_size) * width, width)
    shared = weights, word_inputs, offsets.ravel(), first_lanes
    zeros = jnp.zeros((len(weights[1]), offsets.size))
    steps = jnp.arange(len(pair_inputs))
    return scan_prefix(run_step, shared, (zeros, zeros), (steps, pair_inputs), step_count)
