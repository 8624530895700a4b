"""The GRU cell, and the word encoder's GRUs over sentences packed into lanes."""

from collections.abc import Sequence
from functools import partial

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.layers.linear import weight
from hlgen_jax.ops.recurrence import CellWeights, scan_directions, scan_projected


def sigmoid(x: Array) -> Array:
    """The logistic function through tanh, which needs no division."""
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def gru_cell(
    inputs: Float[Array, "*rows gates"],
    recurrent: Float[Array, "*rows gates"],
    state: Float[Array, "*rows hidden"],
) -> Float[Array, "*rows hidden"]:
    """Return the next state, from `inputs = x W + b` and `recurrent = state U`.

    The reset gate is applied after the matmul, as in cuDNN.
    """
    x_reset, x_update, x_candidate = jnp.split(inputs, 3, -1)
    h_reset, h_update, h_candidate = jnp.split(recurrent, 3, -1)
    reset = sigmoid(x_reset + h_reset)
    update = sigmoid(x_update + h_update)
    candidate = jnp.tanh(x_candidate + reset * h_candidate)
    return candidate + update * (state - candidate)


# A GRU whose inputs are projected already. See `scan_projected` for the arguments.
run_packed_gru = partial(scan_projected, gru_cell)


class PackedGRU(nn.Module):
    """One direction of the word encoder (Zhang et al. 2020, "Word encoder")."""

    hidden: int
    dtype: DTypeLike

    @nn.compact
    def get_weights(self, input_size: int) -> CellWeights:
        """Return the parameters, which `init` creates here."""
        gates_size = 3 * self.hidden
        return CellWeights(
            weight(self, "input", input_size, gates_size),
            weight(self, "bias", gates_size),
            weight(self, "recurrent", self.hidden, gates_size),
        )

    def __call__(
        self,
        embeddings: Float[Array, "distinct dim"],
        words: Int[Array, "time lane"],
        starts: Bool[Array, "time lane"],
        step_count: Int[Array, ""],
    ) -> Float[Array, "slot hidden"]:
        """Return the state at each flat index in the lanes."""
        return run_directions([self], embeddings, words[None], starts, step_count)[0]


def run_directions(
    directions: Sequence[PackedGRU],
    embeddings: Float[Array, "distinct dim"],
    words: Int[Array, "direction time lane"],
    starts: Bool[Array, "time lane"],
    step_count: Int[Array, ""],
) -> list[Float[Array, "slot hidden"]]:
    """Return each GRU's state at each flat index in the lanes. They have one size and `dtype`."""
    weights = [gru.get_weights(embeddings.shape[1]) for gru in directions]
    dtype = directions[0].dtype
    return scan_directions(gru_cell, weights, embeddings, words, starts, step_count, dtype)
