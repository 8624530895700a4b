"""The attentive GRU decoder and its output layer (Zhang et al. 2020, Eq. 11)."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.layers.gru import gru_cell
from hlgen_jax.layers.linear import project, weight
from hlgen_jax.layers.output import Term, compute_log_likelihoods, compute_log_probs
from hlgen_jax.ops.fusion import materialize
from hlgen_jax.ops.loops import map_valid_rows, scan_prefix
from hlgen_jax.ops.matmul import dot


def pool_values(
    scores: Float[Array, "batch query sentence"],
    values: Float[Array, "batch sentence dim"],
    mask: Bool[Array, "batch sentence"],
) -> tuple[Float[Array, "batch query dim"], Float[Array, "batch query sentence"]]:
    """`values` summed under a softmax of `scores`, and the weights. Finite with no sentences."""
    weights = jax.nn.softmax(jnp.where(mask[:, None], scores, -1e30))
    return dot(weights, values), weights


class AttentiveGRU(nn.Module):
    """h_t = GRU(h_t-1, [y_t-1, c_t]), where h_t-1 attends to the sentences for c_t (Eq. 11)."""

    embedding: int
    hidden: int
    dtype: DTypeLike

    def setup(self) -> None:
        gates = 3 * self.hidden
        self.word_kernel = weight(self, "word", self.embedding, gates)
        self.bias = weight(self, "bias", gates)
        self.kernels = tuple(weight(self, n, self.hidden, gates) for n in ("context", "recurrent"))

    def _project_words(self, words: Array) -> Array:
        return project(words, self.word_kernel, self.dtype) + self.bias

    @nn.nowrap
    def _advance(self, shared: Any, state: Array, inputs: Array) -> tuple[Array, Array]:
        (context_kernel, recurrent_kernel), sentences, mask = shared
        context, attention = pool_values(dot(state, sentences.mT), sentences, mask)
        inputs = materialize(inputs + project(context, context_kernel, self.dtype))
        return gru_cell(inputs, project(state, recurrent_kernel, self.dtype), state), attention

    def step(
        self,
        state: Float[Array, "batch beam hidden"],
        words: Float[Array, "batch beam embedding"],
        sentences: Float[Array, "batch sentence hidden"],
        mask: Bool[Array, "batch sentence"],
    ) -> tuple[Float[Array, "batch beam hidden"], Float[Array, "batch beam sentence"]]:
        """The next states and the attention that made them."""
        return self._advance((self.kernels, sentences, mask), state, self._project_words(words))

    def unroll(
        self,
        state: Float[Array, "batch 1 hidden"],
        words: Float[Array, "batch target embedding"],
        sentences: Float[Array, "batch sentence hidden"],
        mask: Bool[Array, "batch sentence"],
        steps: Int[Array, ""],
    ) -> Float[Array, "batch target hidden"]:
        """The states after each of the first `steps` given words."""

        def run_step(shared: Any, state: Array, inputs: Array) -> tuple[Array, Array]:
            state, _ = self._advance(shared, state, inputs[:, None])
            return state, state[:, 0]

        inputs = self._project_words(words.swapaxes(0, 1))
        states = scan_prefix(run_step, (self.kernels, sentences, mask), state, inputs, steps)
        return states.swapaxes(0, 1)


class Softmax(nn.Module):
    """The distribution of the next word, from the decoder's state."""

    hidden: int
    vocabulary: int
    dtype: DTypeLike

    def setup(self) -> None:
        self.weights = (
            weight(self, "kernel", self.hidden, self.vocabulary),
            weight(self, "bias", self.vocabulary),
        )

    def __call__(self, states: Float[Array, "*rows hidden"]) -> Float[Array, "*rows vocab"]:
        """Log-probabilities of every word."""
        term = Term(states.reshape(-1, self.hidden), *self.weights)
        return compute_log_probs([term], self.dtype).reshape(*states.shape[:-1], -1)

    def score(
        self,
        states: Float[Array, "batch target hidden"],
        targets: Int[Array, "batch target"],
        mask: Bool[Array, "batch target"],
    ) -> Float[Array, "batch target"]:
        """Log-probabilities of `targets`, and 0 at padding."""

        def score_rows(weights: Any, rows: Any) -> Array:
            return compute_log_likelihoods([Term(rows[0], *weights)], rows[1], self.dtype)

        rows = states.reshape(mask.size, -1), targets.ravel()
        scores = map_valid_rows(score_rows, self.weights, rows, mask.ravel(), chunk=128)
        return jnp.where(mask, scores.reshape(mask.shape), 0)
