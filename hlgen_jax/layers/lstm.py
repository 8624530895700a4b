"""A bidirectional LSTM over whole documents."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from hlgen_jax.layers.gru import sigmoid
from hlgen_jax.layers.linear import project, weight
from hlgen_jax.ops.fusion import concatenate, gather
from hlgen_jax.ops.lstm_scan import scan_lstm


def lstm_cell(gates: Array, memory: Array) -> tuple[Array, Array]:
    """Return the next state and memory. The forget gate's bias starts 1 above the others'."""
    input_gate, forget_gate, output_gate, candidate = jnp.split(gates, 4, -1)
    memory = sigmoid(forget_gate + 1) * memory + sigmoid(input_gate) * jnp.tanh(candidate)
    return sigmoid(output_gate) * jnp.tanh(memory), memory


class BiLSTM(nn.Module):
    """One layer in each direction."""

    hidden: int
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self, words: Float[Array, "batch word dim"], lengths: Int[Array, " batch"]
    ) -> tuple[Float[Array, "batch word state"], Float[Array, "batch state"]]:
        """Both directions' states at each word, and their last states."""
        (batch, width, dim), gates = words.shape, 4 * self.hidden
        rows, positions = jnp.arange(batch), jnp.arange(width)[:, None]
        # Each order is its own inverse, and leaves the padding at the end.
        orders = {"forward": positions, "backward": (lengths - 1 - positions) % width}
        states, last_states = [], []
        for name, order in orders.items():
            kernel = weight(self, f"{name}_input", dim, gates)
            inputs = project(gather(words, (rows, order)), kernel, self.dtype)
            recurrent = weight(self, f"{name}_recurrent", self.hidden, gates)
            bias = weight(self, f"{name}_bias", gates)
            outputs = scan_lstm(lstm_cell, inputs + bias, recurrent, lengths.max(), self.dtype)
            states.append(outputs[order.T, rows[:, None]])
            last_states.append(outputs[lengths - 1, rows])
        return concatenate(states, -1), concatenate(last_states, -1)
