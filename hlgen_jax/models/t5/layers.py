"""T5's blocks (Raffel et al. 2020), over flat rows, with the gated feed-forward of T5 1.1.

Weights start at zero, since they always come from a pretrained model.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from hlgen_jax.layers.copying import PackingIndices
from hlgen_jax.layers.linear import rms_norm, weight
from hlgen_jax.models.t5.files import T5Architecture
from hlgen_jax.ops.fusion import materialize, permute_axes
from hlgen_jax.ops.matmul import dot, matmul


class Grid(NamedTuple):
    """Replaces `PackingIndices` where every position of the (batch, query) grid has a row."""

    batch: int

    def pack(self, grid: Array) -> Array:
        """(batch, query, dim) to (row, dim)."""
        return grid.reshape(-1, grid.shape[-1])

    def unpack(self, flat: Array) -> Array:
        """(row, dim) to (batch, query, dim)."""
        return flat.reshape(self.batch, -1, flat.shape[-1])


RowIndices = Grid | PackingIndices


class KeyValues(NamedTuple):
    """What an attention reads."""

    keys: Float[Array, "batch head dim position"]
    values: Float[Array, "batch head position dim"]


def compute_position_buckets(length: int, sizes: T5Architecture, causal: bool) -> np.ndarray:
    """Return each query and key's bucket: exact for short distances, logarithmic for others."""
    offsets = np.arange(length) - np.arange(length)[:, None]
    count = sizes.position_buckets if causal else sizes.position_buckets // 2
    distance, exact = np.maximum(-offsets, 0) if causal else np.abs(offsets), count // 2
    log_fraction = np.log2(np.maximum(distance, 1) / exact) / np.log2(sizes.max_distance / exact)
    log_buckets = np.minimum(exact + (log_fraction * (count - exact)).astype(int), count - 1)
    return np.where(distance < exact, distance, log_buckets) + count * (offsets > 0) * (not causal)


class HeadedAttention(nn.Module):
    """Multi-head attention. T5 does not scale its scores."""

    sizes: T5Architecture
    dtype: DTypeLike

    def setup(self) -> None:
        outer, inner = self.sizes.hidden_size, self.sizes.heads * self.sizes.head_size
        self.q, self.k, self.v = (weight(self, name, outer, inner, scale=0) for name in "qkv")
        self.o = weight(self, "o", inner, outer, scale=0)

    def _project_heads(self, x: Array, kernel: Array, indices: RowIndices, *order: int) -> Array:
        grid = indices.unpack(matmul(x, kernel, self.dtype))
        return permute_axes(
            grid.reshape(*grid.shape[:2], self.sizes.heads, -1).astype(self.dtype), order
        )

    def project_key_values(self, x: Float[Array, "row hidden"], indices: RowIndices) -> KeyValues:
        """Return the keys and values of `x`."""
        return KeyValues(
            self._project_heads(x, self.k, indices, 0, 2, 3, 1),
            self._project_heads(x, self.v, indices, 0, 2, 1, 3),
        )

    def __call__(
        self, x: Float[Array, "row hidden"], source: KeyValues, bias: Array, indices: RowIndices
    ) -> tuple[Float[Array, "row hidden"], Float[Array, "batch head query position"]]:
        """`bias` is added to the scores, and masks them too."""
        dtype = source.keys.dtype
        scores = matmul(self._project_heads(x, self.q, indices, 0, 2, 1, 3), source.keys, dtype)
        weights = jax.nn.softmax(scores + bias)
        attended = permute_axes(matmul(weights, source.values, dtype), (0, 2, 1, 3))
        return matmul(
            indices.pack(attended.reshape(*attended.shape[:2], -1)), self.o, self.dtype
        ), weights


class FeedForward(nn.Module):
    """ReLU, or a GELU that gates a second projection."""

    sizes: T5Architecture
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "row hidden"]) -> Float[Array, "row hidden"]:
        shape = self.sizes.hidden_size, self.sizes.feed_forward_size

        def project_input(name: str) -> Array:
            return matmul(x, weight(self, name, *shape, scale=0), self.dtype)

        hidden = (
            nn.gelu(project_input("wi_0")) * project_input("wi_1")
            if self.sizes.gated
            else nn.relu(project_input("wi"))
        )
        return matmul(hidden, weight(self, "wo", *shape[::-1], scale=0), self.dtype)


class Block(nn.Module):
    """Self-attention, in a decoder attention to the article, and a feed-forward layer."""

    sizes: T5Architecture
    decoder: bool
    dtype: DTypeLike

    def setup(self) -> None:
        self.own, self.cross = (HeadedAttention(self.sizes, self.dtype) for _ in range(2))
        self.feed_forward = FeedForward(self.sizes, self.dtype)
        self.norms = weight(self, "norms", 2 + self.decoder, self.sizes.hidden_size, scale=0)

    def __call__(
        self,
        x: Float[Array, "row hidden"],
        indices: RowIndices,
        bias: Array,
        apply_dropout: Callable[[Array], Array],
        article: tuple[KeyValues, Array] | None = None,
        update_cache: Callable[[KeyValues], KeyValues] = lambda keys: keys,
    ) -> Float[Array, "row hidden"]:
        """`update_cache` appends the keys of these rows to those of a search's earlier steps."""
        inputs = rms_norm(x) * self.norms[0]
        key_values = update_cache(self.own.project_key_values(inputs, indices))
        x += apply_dropout(self.own(inputs, key_values, bias, indices)[0])
        if article is not None:
            attended, weights = self.cross(rms_norm(x) * self.norms[1], *article, indices)
            self.sow("intermediates", "words", weights.mean(1))
            x += apply_dropout(attended)
        return x + apply_dropout(self.feed_forward(rms_norm(x) * self.norms[-1]))


class Stack(nn.Module):
    """An encoder's or a decoder's blocks, which share one table of position biases."""

    sizes: T5Architecture
    decoder: bool
    dtype: DTypeLike

    def setup(self) -> None:
        sizes = self.sizes
        count = sizes.decoder_layers if self.decoder else sizes.encoder_layers
        self.blocks = [Block(sizes, self.decoder, self.dtype) for _ in range(count)]
        self.positions = weight(self, "positions", sizes.position_buckets, sizes.heads, scale=0)
        self.norm = weight(self, "norm", sizes.hidden_size, scale=0)

    def compute_position_bias(self, length: int) -> Float[Array, "head query position"]:
        """Return what each head adds to its scores. In a decoder it includes the causal mask."""
        buckets = compute_position_buckets(length, self.sizes, self.decoder).ravel()
        one_hot = jax.nn.one_hot(buckets, len(self.positions), axis=0)
        bias = dot(self.positions.T.astype(jnp.float32), one_hot).reshape(-1, length, length)
        return materialize(
            jnp.where(np.tri(length, dtype=bool), bias, -1e30) if self.decoder else bias
        )
