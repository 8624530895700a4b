"""The child-sum Tree-LSTM with edge labels (Takase et al. 2016, Eq. 7-13)."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from hlgen_jax.layers.linear import weight
from hlgen_jax.ops.loops import scan_prefix
from hlgen_jax.ops.matmul import dot, matmul

# Labels are short vectors. This gives their gates a spread of about 1, so that nodes differ from
# the start; with less, the layer that reads them has nothing to learn from.
_LABEL_SCALE = 2.5


class TreeLSTM(nn.Module):
    """A scan from the leaves up, in which a frontier's children are all in the frontier before."""

    hidden: int
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self,
        labels: Float[Array, "frontier slot label"],
        parents: Int[Array, "frontier slot"],
        count: Int[Array, ""],
    ) -> Float[Array, "frontier slot hidden"]:
        """a_j for the first `count` frontiers, from [n_j, e_j] and `records.frontiers`' parents."""
        hidden, dtype, width = self.hidden, self.dtype, labels.shape[1]
        weights = (
            weight(self, "labels", labels.shape[-1], 4 * hidden, scale=_LABEL_SCALE),
            weight(self, "bias", 4 * hidden, scale=0),
            weight(self, "summed", hidden, 3 * hidden),
            weight(self, "forget", hidden, hidden),
        )

        def run_step(weights: Any, carry: Any, frontier: Any) -> tuple[Any, Array]:
            (label_kernel, bias, summed_kernel, forget_kernel), (a_k, c_k) = weights, carry
            labels, parent_of = frontier
            # children[j, k] is 1 where k is in B(j), so that sums over children are products.
            children = (parent_of == jnp.arange(1, width + 1)[:, None]).astype(jnp.float32)
            label_gates, label_forget = jnp.split(
                matmul(labels, label_kernel, dtype) + bias, [3 * hidden], -1
            )
            summed = dot(children, a_k)  # Eq. 7
            i, o, u = jnp.split(
                label_gates + matmul(summed, summed_kernel, dtype), 3, -1
            )  # Eq. 8, 10, 11
            f = dot(children.T, label_forget) + matmul(a_k, forget_kernel, dtype)  # Eq. 9
            retained = dot(children, jax.nn.sigmoid(f) * c_k)
            c = jax.nn.sigmoid(i) * jnp.tanh(u) + retained  # Eq. 12
            a = jax.nn.sigmoid(o) * jnp.tanh(c)  # Eq. 13
            return (a, c), a

        zeros = jnp.zeros((width, hidden), jnp.float32)
        child_parents = jnp.pad(parents[:-1], [(1, 0), (0, 0)])
        return scan_prefix(run_step, weights, (zeros, zeros), (labels, child_parents), count)
