"""Dropout with one random key for each example."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key


def dropout(
    x: Float[Array, "batch position dim"], rate: float, keys: Key[Array, " batch"] | None, site: int
) -> Float[Array, "batch position dim"]:
    """Drop units, unless `keys` is None. Each use in a model has its own `site`.

    An example's mask depends on its key alone, not on its row, its padding or its device.
    """
    if keys is None or rate == 0:
        return x

    def draw_keep_mask(key: Array) -> Array:
        # Random bits are expensive, so each 32-bit word decides two units.
        shape = x.shape[1], -(-x.shape[2] // 2)
        bits = jax.random.bits(jax.random.fold_in(key, site), shape, jnp.uint32)
        halves = jax.lax.bitcast_convert_type(bits, jnp.uint16).reshape(x.shape[1], -1)
        return halves[:, : x.shape[2]] >= round(rate * 2**16)

    return jnp.where(jax.vmap(draw_keep_mask)(keys), x / (1 - rate), 0)
