"""Differentiable loops over the unpadded prefix of an array.

On a CPU a loop stops where the data does, so padding costs memory but no steps. JAX cannot reverse
such a loop itself, hence the custom gradient. On an accelerator a traced trip count would make the
host wait at every iteration, so a loop runs over the padding too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PyTree

from hlgen_jax.runtime import xla

Step = Callable[[PyTree, PyTree, PyTree], tuple[PyTree, PyTree]]


def get_entry(stack: PyTree, index: Array | int) -> PyTree:
    """Entry `index` of every leaf."""
    return jax.tree.map(lambda x: jax.lax.dynamic_index_in_dim(x, index, 0, False), stack)


def set_entry(stack: PyTree, index: Array | int, entry: PyTree) -> PyTree:
    """`stack` with entry `index` of every leaf replaced."""
    return jax.tree.map(
        lambda x, new: jax.lax.dynamic_update_index_in_dim(x, new.astype(x.dtype), index, 0),
        stack,
        entry,
    )


def _make_stack(length: int, entry: PyTree) -> PyTree:
    return jax.tree.map(lambda x: jnp.zeros((length, *x.shape), x.dtype), entry)


def get_trip_count(count: Int[Array, ""], capacity: int) -> Array | int:
    """Return `count` on a CPU, and the static `capacity` on an accelerator."""
    return count if xla.targets_cpu() else capacity


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def scan_prefix(
    step: Step, shared: PyTree, carry: PyTree, xs: PyTree, count: Int[Array, ""]
) -> PyTree:
    """Scan `step(shared, carry, x) -> (carry, y)` over at least the first `count` of `xs`.

    Later ys must not be used. `step` may close over no traced value: pass those in `shared`. The
    backward pass keeps only the carries and recomputes each step.
    """
    return _run_forward(step, shared, carry, xs, count)[0]


def _run_forward(
    step: Step, shared: PyTree, carry: PyTree, xs: PyTree, count: Array
) -> tuple[PyTree, Any]:
    length = len(jax.tree.leaves(xs)[0])
    # Jitted so that the shape query, the loop and the backward pass share one trace.
    step = jax.jit(step)

    def run_step(t: Array, state: Any) -> Any:
        carry, carries, ys = state
        next_carry, y = step(shared, carry, get_entry(xs, t))
        return next_carry, set_entry(carries, t, carry), set_entry(ys, t, y)

    entry = jax.eval_shape(step, shared, carry, get_entry(xs, 0))
    initial = carry, *_make_stack(length, entry)
    _, carries, ys = jax.lax.fori_loop(0, get_trip_count(count, length), run_step, initial)
    return ys, (shared, carries, xs, count)


def _run_backward(step: Step, residuals: Any, ys_grad: PyTree) -> Any:
    shared, carries, xs, count = residuals
    count = get_trip_count(count, len(jax.tree.leaves(xs)[0]))

    def select_floats(tree: PyTree) -> PyTree:
        return jax.tree.map(lambda x: x if jnp.issubdtype(x.dtype, jnp.floating) else None, tree)

    def make_zeros(tree: PyTree) -> PyTree:
        return jax.tree.map(jnp.zeros_like, select_floats(tree))

    def run_step(i: Array, grads: Any) -> Any:
        shared_grad, carry_grad, xs_grad = grads
        t = count - 1 - i
        _, pullback = jax.vjp(step, shared, get_entry(carries, t), get_entry(xs, t))
        added, carry_grad, x_grad = select_floats(pullback((carry_grad, get_entry(ys_grad, t))))
        return jax.tree.map(jnp.add, shared_grad, added), carry_grad, set_entry(xs_grad, t, x_grad)

    start = make_zeros(shared), make_zeros(get_entry(carries, 0)), make_zeros(xs)
    return *jax.lax.fori_loop(0, count, run_step, start), None


scan_prefix.defvjp(_run_forward, _run_backward)


def map_valid_rows(
    function: Callable[[PyTree, PyTree], Array],
    shared: PyTree,
    rows: PyTree,
    valid_mask: Bool[Array, " row"],
    chunk: int,
) -> Array:
    """Return `function(shared, rows)`, which is arbitrary outside `valid_mask`.

    A CPU computes only the valid rows, `chunk` at a time. An accelerator computes all at once.
    """
    if not xla.targets_cpu():
        return function(shared, rows)
    total, order = len(valid_mask), jnp.argsort(~valid_mask, stable=True)
    chunk = min(chunk, total)

    def split_chunks(x: Array) -> Array:
        padded = jnp.pad(x[order], [(0, -total % chunk)] + [(0, 0)] * (x.ndim - 1))
        return padded.reshape(-1, chunk, *x.shape[1:])

    def run_chunk(shared: PyTree, carry: None, part: PyTree) -> tuple[None, Array]:
        return carry, function(shared, part)

    chunk_count = -(-valid_mask.sum() // chunk)
    parts = scan_prefix(run_chunk, shared, None, jax.tree.map(split_chunks, rows), chunk_count)
    return parts.reshape(-1, *parts.shape[2:])[:total][jnp.argsort(order)]


def repeat_with_remat(step: Callable[[Array], Array], x: Array, count: int) -> Array:
    """Apply `step` `count` times. The backward pass recomputes each application."""
    body = jax.checkpoint(lambda x, _: (step(x), None), prevent_cse=xla.targets_cpu())
    return jax.lax.scan(body, x, length=count)[0]
