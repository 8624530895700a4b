"""An LSTM's loop, whose kernel's gradient is one matmul over all the steps."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from hlgen_jax.ops.fusion import transpose_matrix
from hlgen_jax.ops.loops import get_entry, get_trip_count, set_entry
from hlgen_jax.ops.matmul import dot


@partial(jax.custom_vjp, nondiff_argnums=(0, 4))
def scan_lstm(
    cell: Callable[[Array, Array], tuple[Array, Array]],
    inputs: Float[Array, "time batch gates"],
    kernel: Float[Array, "hidden gates"],
    step_count: Int[Array, ""],
    dtype: DTypeLike,
) -> Float[Array, "time batch hidden"]:
    """Run `state, memory = cell(inputs + state @ kernel, memory)`, and return the states.

    Those after the first `step_count` must not be used.
    """
    return _run_forward(cell, inputs, kernel, step_count, dtype)[0]


def _compute_gates(inputs: Array, step: Array, state: Array, kernel: Array) -> Array:
    return get_entry(inputs, step) + dot(state, kernel, kernel.dtype)


def _run_forward(
    cell: Any, inputs: Array, kernel: Array, step_count: Array, dtype: DTypeLike
) -> tuple[Array, Any]:
    kernel = kernel.astype(dtype)

    def run_step(step: Array, carry: Any) -> Any:
        (state, memory), history = carry
        outputs = cell(_compute_gates(inputs, step, state, kernel), memory)
        return outputs, set_entry(history, step + 1, outputs)

    zeros = jnp.zeros((len(inputs) + 1, inputs.shape[1], len(kernel)))
    initial = (zeros[0], zeros[0]), (zeros, zeros)
    _, history = jax.lax.fori_loop(0, get_trip_count(step_count, len(inputs)), run_step, initial)
    return history[0][1:], (inputs, kernel, step_count, history)


def _run_backward(cell: Any, dtype: DTypeLike, residuals: Any, states_grad: Array) -> Any:
    inputs, kernel, step_count, history = residuals
    step_count = get_trip_count(step_count, len(inputs))
    transposed_kernel = transpose_matrix(kernel)

    def run_step(iteration: Array, grads: Any) -> Any:
        inputs_grad, state_grad, memory_grad = grads
        step = step_count - 1 - iteration
        state, memory = get_entry(history, step)
        _, pullback = jax.vjp(cell, _compute_gates(inputs, step, state, kernel), memory)
        gates_grad, memory_grad = pullback((state_grad + get_entry(states_grad, step), memory_grad))
        state_grad = dot(gates_grad, transposed_kernel, dtype)
        return set_entry(inputs_grad, step, gates_grad), state_grad, memory_grad

    zeros = jnp.zeros(states_grad.shape[1:])
    initial = jnp.zeros_like(inputs), zeros, zeros
    inputs_grad, _, _ = jax.lax.fori_loop(0, step_count, run_step, initial)
    previous_states = history[0][:-1].reshape(-1, len(kernel)).astype(dtype)
    gates_grad = inputs_grad.reshape(len(previous_states), -1)
    return (
        inputs_grad,
        dot(transpose_matrix(previous_states), gates_grad, dtype),
        None,
    )


scan_lstm.defvjp(_run_forward, _run_backward)
