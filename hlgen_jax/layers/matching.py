"""The deep component: a score for every pair of sentences (Zhang et al. 2020, Eq. 1 to 4).

No matcher adds its bias here: `graph.EdgeScores` does, where it is not cancelled.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.config import TextConfig
from hlgen_jax.layers.gru import sigmoid
from hlgen_jax.layers.linear import project, weight
from hlgen_jax.ops.fusion import transpose_matrix
from hlgen_jax.ops.matmul import dot, matmul
from hlgen_jax.ops.wavefront import run_wavefront


class Sentences(NamedTuple):
    """What a matcher may read. A field that it does not read is never computed."""

    vectors: Float[Array, "batch sentence dim"]  # x_i
    mask: Bool[Array, "batch sentence"]
    words: Float[Array, "batch word state"]  # h_it, one sentence after another
    offsets: Int[Array, "batch word"]  # Each word's position in its sentence.
    ends: Int[Array, "batch sentence"]  # Where each sentence's last word is in `words`.


class Bilinear(nn.Module):
    """The representation-focused matcher, x_i W x_j (Eq. 1). `scaled` divides it by √dim."""

    scaled: bool
    dtype: DTypeLike

    @nn.compact
    def __call__(self, sentences: Sentences) -> Float[Array, "batch sentence sentence"]:
        x, dim = sentences.vectors, sentences.vectors.shape[-1]
        left = project(x, weight(self, "kernel", dim, dim), self.dtype)
        return matmul(left, transpose_matrix(x), self.dtype) * (dim**-0.5 if self.scaled else 1)


def spatial_cell[Units: (Array, list[Array])](
    gates: Sequence[Units],
    neighbours: Sequence[Units],
    apply_recurrent: Callable[[list[Units]], Units],
    cache: Callable[[Array], Array] = lambda x: x,
) -> Units:
    """g in Eq. 3, after Wan et al. 2016: a gated sum of the three neighbours and a candidate.

    `gates` are linear in the neighbours and N_pq: three reset gates, four update gates and the
    candidate's input. `Units` is the state of many cells, as a (unit, cell) array or a vector for
    each unit. `cache` is the identity, and marks the values that a CPU should compute only once.
    """
    resets, updates, candidate_input = gates[:3], gates[3:7], gates[7]
    gated = jax.tree.map(lambda r, state: cache(sigmoid(r) * state), list(resets), list(neighbours))
    candidate = jax.tree.map(
        lambda x, u: cache(jnp.tanh(x + u)), candidate_input, apply_recurrent(gated)
    )

    def mix_states(*arrays: Array) -> Array:
        """Average one unit's four states under the softmax of its four update gates."""
        logits, states = arrays[:4], arrays[4:]
        maximum = cache(jax.lax.stop_gradient(reduce(jnp.maximum, logits)))
        z = [cache(jnp.exp(logit - maximum)) for logit in logits]
        total = reduce(jnp.add, map(jnp.multiply, z, states))
        return cache(total * cache(1 / reduce(jnp.add, z)))

    return jax.tree.map(mix_states, *updates, *neighbours, candidate)


class Interaction(nn.Module):
    """The interaction-focused matcher: a spatial GRU over word similarities (Eq. 2 to 4)."""

    importance: int
    units: int
    longest_sentence: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, sentences: Sentences) -> Float[Array, "batch sentence sentence"]:
        words, units = sentences.words, self.units
        input_size = 2 * self.importance + 2  # N_pq = [w_p, w_q, M_pq], and 1 for the bias
        gates = weight(self, "gates", 7 * units, 3 * units + input_size)
        # The candidate reads the neighbours only through the reset gates.
        candidate = jnp.pad(weight(self, "candidate", units, input_size), [(0, 0), (3 * units, 0)])
        compress = weight(self, "compress", words.shape[-1], self.importance)
        recurrent = weight(self, "recurrent", units, 3 * units)

        importance = dot(words.reshape(-1, len(compress)), compress)  # w_p
        # M_pq, the cosine of Eq. 2, is the dot product of two of these.
        directions = words * jax.lax.rsqrt(jnp.sum(words**2, -1, keepdims=True) + 1e-12)
        last_states = run_wavefront(  # Eq. 3
            spatial_cell,
            (jnp.concatenate([gates, candidate]), recurrent),
            directions,
            importance.reshape(*words.shape[:2], -1),
            sentences.offsets,
            sentences.ends,
            self.longest_sentence,
            self.dtype,
        )
        return jnp.sum(last_states * weight(self, "score", units), -1)  # Eq. 4


# By `model.matcher`. Checkpoints store each one's weights under its `name`.
MATCHERS: dict[str, Callable[[Any, TextConfig, DTypeLike], nn.Module]] = {
    "representation": lambda config, text, dtype: Bilinear(
        config.centre_scores, dtype, name="bilinear"
    ),
    "interaction": lambda config, text, dtype: Interaction(
        config.importance_size,
        config.spatial_units,
        text.max_sentence_tokens,
        dtype,
        name="interaction",
    ),
}
