"""The signal for the length limit: how many words and characters remain."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Int, Key

from hlgen_jax.layers.linear import weight
from hlgen_jax.ops.matmul import dot

# For words, then characters: the limits at and above which the model is given no limit.
UNLIMITED = np.array([32, 128], np.int32)
_MARKS = 32


def draw_limits(
    lengths: Int[Array, "batch 2"], keys: Key[Array, " batch"]
) -> Int[Array, "batch 2"]:
    """Limits that headlines of these `lengths` keep. Each is set for a quarter of them.

    The slack is mostly small but has a long tail, so only a tight limit is filled.
    """
    limit_draws, slack_draws = jax.vmap(lambda key: jax.random.uniform(key, (2, 2)), out_axes=1)(
        keys
    )
    slack = (UNLIMITED / 32 * (32**slack_draws - 1)).astype(jnp.int32)
    return jnp.where(limit_draws < 0.25, lengths + slack, UNLIMITED)


class RemainingLength(nn.Module):
    """An embedding of the remaining length under each limit, and zeros where there is none."""

    features: int

    @nn.compact
    def __call__(
        self, limits: Int[Array, "row 2"], used: Int[Array, "row 2"]
    ) -> Float[Array, "row features"]:
        # Between two marks the embedding is interpolated, so neighbours share what they learn.
        remaining = (limits - used).clip(0)[..., None] * (_MARKS / UNLIMITED[:, None])
        interpolation_weights = jnp.maximum(1 - jnp.abs(remaining - jnp.arange(_MARKS)), 0)
        interpolation_weights *= (limits < UNLIMITED)[..., None]
        table = weight(self, "marks", 2 * _MARKS, self.features)
        return dot(interpolation_weights.reshape(len(used), -1), table)
