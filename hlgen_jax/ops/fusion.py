"""Array operations that XLA's CPU backend must not fuse. On an accelerator they are plain `jnp`."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array

from hlgen_jax.runtime import xla


def materialize(x: Array) -> Array:
    """Return `x`, on a CPU behind an optimization barrier.

    XLA fuses gathers and concatenations into their neighbours, and its CPU backend then fails to
    vectorise the loop.
    """
    return jax.lax.optimization_barrier(x) if xla.targets_cpu() else x


def gather(x: Array, index: Any) -> Array:
    """Return `x[index]`."""
    return materialize(x[index])


def shift(x: Array, distance: int, axis: int) -> Array:
    """Return `x` moved `distance` entries up `axis`, or down if negative, with zeros let in."""
    padding = [(0, 0, 0)] * x.ndim
    padding[axis] = distance, -distance, 0
    return materialize(jax.lax.pad(x, jnp.zeros((), x.dtype), padding))


def concatenate(parts: list[Array], axis: int = 0) -> Array:
    """`jnp.concatenate`, on a CPU as a plain copy."""
    return materialize(jnp.concatenate([materialize(part) for part in parts], axis))


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def permute_axes(a: Array, order: tuple[int, ...]) -> Array:
    """`a.transpose(order)`, on a CPU as a row-major copy.

    XLA's bfloat16 CPU kernels refuse a transposed operand, and a change of layout has a tiled
    routine of its own, where a fused transpose reads one number at a time.
    """
    result = materialize(materialize(a).transpose(order))
    if not xla.targets_cpu():
        return result
    return materialize(with_layout_constraint(result, Layout(tuple(range(a.ndim)))))


permute_axes.defvjp(
    lambda a, order: (permute_axes(a, order), None),
    lambda order, _, grad: (permute_axes(grad, tuple(map(order.index, range(len(order))))),),
)


def transpose_matrix(a: Array) -> Array:
    """`a.mT`, through `permute_axes`."""
    return permute_axes(a, (*range(a.ndim - 2), a.ndim - 1, a.ndim - 2))


def find_top_k(x: Array, k: int) -> tuple[Array, Array]:
    """`jax.lax.top_k`. If XLA merges a later slice into it, it sorts the entire row."""
    values, indices = jax.lax.top_k(x, k)
    return materialize(values), materialize(indices)
