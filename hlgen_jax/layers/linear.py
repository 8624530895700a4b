"""Parameters, the dense layer and RMS normalisation."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import ArrayLike, DTypeLike
from jaxtyping import Array, Float

from hlgen_jax.ops.matmul import matmul


def project(
    x: Float[Array, "*rows k"], kernel: Float[Array, "k n"], dtype: DTypeLike
) -> Float[Array, "*rows n"]:
    """`x @ kernel` as one flat product."""
    return matmul(x.reshape(-1, x.shape[-1]), kernel, dtype).reshape(*x.shape[:-1], -1)


def rms_norm(x: Float[Array, "*rows dim"]) -> Float[Array, "*rows dim"]:
    """`x` with a root mean square of 1 in each row."""
    return x * jax.lax.rsqrt(jnp.mean(x**2, -1, keepdims=True) + 1e-6)


def weight(module: nn.Module, name: str, *shape: int, scale: ArrayLike = 0.1) -> Any:
    """A parameter that starts within ±`scale`, by default as in Zhang et al. 2020."""
    # Flax retraces the initialiser at each `apply` only to check the shape, which is slow.
    if module.has_variable("params", name):
        return module.get_variable("params", name)
    return module.param(
        name, lambda key: jax.random.uniform(key, shape, jnp.float32, -1 * scale, scale)
    )


class Dense(nn.Module):
    """`x @ kernel + bias`, with a kernel that starts within ±`scale`, or keeps the variance."""

    features: int
    scale: float | None
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "*rows dim"]) -> Float[Array, "*rows features"]:
        scale = (3 / x.shape[-1]) ** 0.5 if self.scale is None else self.scale
        kernel = weight(self, "kernel", x.shape[-1], self.features, scale=scale)
        return project(x, kernel, self.dtype) + weight(self, "bias", self.features, scale=0)
