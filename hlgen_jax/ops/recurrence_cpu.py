"""Recurrent cells on a CPU: loops that stop with the data, and keep only the states."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.ops.fusion import materialize, transpose_matrix
from hlgen_jax.ops.loops import get_entry, set_entry
from hlgen_jax.ops.matmul import dot

# The kernel's gradient is one matmul for this many steps, since each sum rewrites all of it.
_GROUP_SIZE = 4


@partial(jax.custom_vjp, nondiff_argnums=(0, 6))
def scan_table_rows(
    cell: Callable[[Array, Array, Array], Array],
    table: Float[Array, "entry gates"],
    kernel: Float[Array, "hidden gates"],
    words: Int[Array, "time lane"],
    starts: Bool[Array, "time lane"],
    step_count: Int[Array, ""],
    dtype: DTypeLike,
) -> Float[Array, "time lane hidden"]:
    """Run `cell(table[words], state @ kernel, state)`, with a zero state at each of `starts`."""
    return _run_forward(cell, table, kernel, words, starts, step_count, dtype)[0]


def _read_rows(table: Array, indices: Array) -> Array:
    return materialize(table.at[indices].get(mode="promise_in_bounds"))


def _reset_lanes(x: Array, starts: Array, step: Array) -> Array:
    return jnp.where(get_entry(starts, step)[:, None], 0, x)


def _run_forward(
    cell: Any, table: Array, kernel: Array, words: Array, starts: Array, count: Array, dtype: Any
) -> tuple[Array, Any]:
    kernel = kernel.astype(dtype)

    def run_step(step: Array, carry: Any) -> Any:
        state, states = carry
        state = _reset_lanes(state, starts, step)
        recurrent = dot(state, kernel, dtype)
        state = cell(_read_rows(table, get_entry(words, step)), recurrent, state)
        return state, set_entry(states, step, state)

    states = jnp.zeros((*words.shape, len(kernel)))
    _, states = jax.lax.fori_loop(0, count, run_step, (states[0], states))
    return states, (table, kernel, words, starts, count, states)


def _run_backward(cell: Any, dtype: DTypeLike, residuals: Any, states_grad: Array) -> Any:
    table, kernel, words, starts, step_count, states = residuals
    transposed_kernel = transpose_matrix(kernel)

    def run_step(grads: Any, step: Array) -> Any:
        table_grad, grad = grads
        is_valid, step = step >= 0, jnp.maximum(step, 0)
        grad = jnp.where(is_valid, grad + get_entry(states_grad, step), 0)
        state = materialize(_reset_lanes(get_entry(states, jnp.maximum(step - 1, 0)), starts, step))
        indices = get_entry(words, step)
        # Recomputing this is no slower than storing it, and takes far less memory.
        recurrent = dot(state, kernel, dtype)
        _, pullback = jax.vjp(cell, _read_rows(table, indices), recurrent, state)
        inputs_grad, recurrent_grad, grad = pullback(grad)
        grad += dot(recurrent_grad, transposed_kernel, dtype)
        table_grad = table_grad.at[indices].add(inputs_grad, mode="promise_in_bounds")
        return (table_grad, _reset_lanes(grad, starts, step)), (state, recurrent_grad)

    def run_group(group: Array, grads: Any) -> Any:
        steps = step_count - 1 - group * _GROUP_SIZE - jnp.arange(_GROUP_SIZE)
        other_grads, factors = jax.lax.scan(run_step, grads[1:], steps)
        state, recurrent_grad = (x.reshape(-1, x.shape[-1]) for x in factors)
        kernel_grad = dot(transpose_matrix(state), recurrent_grad, dtype)
        return grads[0] + kernel_grad, *other_grads

    initial = jnp.zeros(kernel.shape), jnp.zeros(table.shape), jnp.zeros(states.shape[1:])
    group_count = -(-step_count // _GROUP_SIZE)
    kernel_grad, table_grad, _ = jax.lax.fori_loop(0, group_count, run_group, initial)
    return table_grad, kernel_grad, None, None, None


scan_table_rows.defvjp(_run_forward, _run_backward)
