"""Matrix products in mixed precision."""

from functools import partial

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from hlgen_jax.ops.fusion import materialize, transpose_matrix


def dot(a: Array, b: Array, dtype: DTypeLike = jnp.float32) -> Array:
    """`a @ b` with operands in `dtype` and a float32 result.

    Float32 operands keep all 24 bits, unless `jax.default_matmul_precision` allows fewer.
    """
    if dtype == jnp.float32:
        precision = jax.config.jax_default_matmul_precision or "highest"
        return jnp.matmul(a, b, precision=precision)
    # Without barriers XLA folds in a neighbouring transpose, and has no bfloat16 CPU kernel for it.
    return materialize(
        jnp.matmul(
            materialize(a.astype(dtype)), b.astype(dtype), preferred_element_type=jnp.float32
        )
    )


def multiply_narrow(a: Array, b: Array, dtype: DTypeLike) -> Array:
    """`a @ b` with the operands and the result in `dtype`, which saves a GPU memory traffic."""
    return dot(a, b) if dtype == jnp.float32 else jnp.matmul(a.astype(dtype), b.astype(dtype))


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def matmul(
    a: Float[Array, "*stack m k"], b: Float[Array, "*stack k n"], dtype: DTypeLike
) -> Float[Array, "*stack m n"]:
    """`dot`, whose backward pass also multiplies in `dtype`, unlike autodiff's."""
    return dot(a, b, dtype)


def _run_forward(a: Array, b: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, ...]]:
    # A gradient must have its operand's type, which an empty array remembers.
    types = jnp.zeros(0, a.dtype), jnp.zeros(0, b.dtype)
    a, b = a.astype(dtype), b.astype(dtype)
    return dot(a, b, dtype), (a, b, *types)


def _run_backward(
    dtype: DTypeLike, residuals: tuple[Array, ...], grad: Array
) -> tuple[Array, Array]:
    a, b, a_prototype, b_prototype = residuals
    a_grad, b_grad = (
        dot(grad, transpose_matrix(b), dtype),
        dot(transpose_matrix(a), grad, dtype),
    )
    return a_grad.astype(a_prototype.dtype), b_grad.astype(b_prototype.dtype)


matmul.defvjp(_run_forward, _run_backward)
