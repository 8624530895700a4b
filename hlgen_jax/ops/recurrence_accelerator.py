"""A gated recurrent cell on an accelerator: a static loop, with all directions in each kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from hlgen_jax.ops.matmul import dot, multiply_narrow

# Tensor cores' fast kernels need rows that are a multiple of this many numbers.
_ALIGNMENT = 16
_UNROLL = 8

# `cell(inputs, state @ kernel, state)` returns the next state. It is elementwise in the units.
Cell = Callable[[Array, Array, Array], Array]


def pad_units(x: Array, axis: int) -> Array:
    """Pad `axis` with zeros to an aligned size."""
    widths = [(0, 0)] * x.ndim
    widths[axis] = 0, -x.shape[axis] % _ALIGNMENT
    return jnp.pad(x, widths)


def pad_gates(x: Array, hidden_size: int) -> Array:
    """Pad each of the gates that lie side by side on the last axis."""
    gates = x.reshape(*x.shape[:-1], -1, hidden_size)
    return pad_units(gates, -1).reshape(*x.shape[:-1], -1)


@partial(jax.custom_vjp, nondiff_argnums=(0, 4))
def scan_gated_cell(
    cell: Cell,
    inputs: Float[Array, "direction time lane gates"],
    kernel: Float[Array, "direction hidden gates"],
    starts: Bool[Array, "time lane"],
    dtype: DTypeLike,
) -> Float[Array, "direction time lane hidden"]:
    """Return every state. A lane's state is reset to zero before each of its `starts`.

    The backward loop carries only the state's gradient. The recurrent products and the kernel's
    gradient are each one matmul over all the steps, where autodiff would launch one for each step.
    """
    return _run_forward(cell, inputs, kernel, starts, dtype)[0]


def _get_step(x: Array, step: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(x, step, 1, False, allow_negative_indices=False)


def _set_step(x: Array, step: Array, value: Array) -> Array:
    return jax.lax.dynamic_update_index_in_dim(
        x, value.astype(x.dtype), step, 1, allow_negative_indices=False
    )


def _run_forward(
    cell: Cell, inputs: Array, kernel: Array, starts: Array, dtype: DTypeLike
) -> tuple[Array, Any]:
    kernel, keep = kernel.astype(dtype), ~starts[None, ..., None]
    keep_next = jnp.roll(keep, -1, 1)

    def run_step(step: Array, carry: Any) -> Any:
        state, operand, states = carry
        recurrent = multiply_narrow(operand, kernel, dtype).astype(jnp.float32)
        state = cell(_get_step(inputs, step).astype(jnp.float32), recurrent, state)
        kept = jnp.where(_get_step(keep_next, step), state, 0)
        return kept, kept.astype(dtype), _set_step(states, step, state)

    states = jax.lax.empty((*inputs.shape[:-1], kernel.shape[1]), jnp.float32)
    zeros = jnp.zeros_like(states[:, 0])
    initial = zeros, zeros.astype(dtype), states
    *_, states = jax.lax.fori_loop(0, len(starts), run_step, initial, unroll=_UNROLL)
    return states, (inputs, kernel, keep, keep_next, states)


def _run_backward(cell: Cell, dtype: DTypeLike, residuals: Any, states_grad: Array) -> Any:
    inputs, kernel, keep, keep_next, states = residuals
    direction_count, step_count = inputs.shape[:2]
    previous = jnp.where(keep, jnp.pad(states[:, :-1], [(0, 0), (1, 0), (0, 0), (0, 0)]), 0)
    previous = previous.astype(dtype)
    rows = previous.reshape(direction_count, -1, states.shape[-1])
    recurrent = multiply_narrow(rows, kernel, dtype).reshape(inputs.shape)

    def run_step(iteration: Array, carry: Any) -> Any:
        state_grad, inputs_grad, recurrent_grad = carry
        step = step_count - 1 - iteration
        operands = (_get_step(x, step).astype(jnp.float32) for x in (inputs, recurrent, previous))
        _, pullback = jax.vjp(cell, *operands)
        state_grad = jnp.where(_get_step(keep_next, step), state_grad, 0)
        input_grad, product_grad, state_grad = pullback(state_grad + _get_step(states_grad, step))
        return (
            state_grad + dot(product_grad, kernel.mT, dtype),
            _set_step(inputs_grad, step, input_grad),
            _set_step(recurrent_grad, step, product_grad),
        )

    buffers = (jax.lax.empty(inputs.shape, kind) for kind in (inputs.dtype, dtype))
    initial = jnp.zeros_like(states[:, 0]), *buffers
    _, inputs_grad, recurrent_grad = jax.lax.fori_loop(
        0, step_count, run_step, initial, unroll=_UNROLL
    )
    kernel_grad = dot(rows.mT, recurrent_grad.reshape(*rows.shape[:2], -1), dtype)
    return inputs_grad, kernel_grad, None


scan_gated_cell.defvjp(_run_forward, _run_backward)
