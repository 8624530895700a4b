"""Attention that can follow a copied phrase along, and the mixture of writing and copying."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.layers.linear import Dense
from hlgen_jax.ops.fusion import gather, shift, transpose_matrix
from hlgen_jax.ops.matmul import matmul


class PackingIndices(NamedTuple):
    """Positions of a (batch, query) grid as flat rows, so that dense layers skip the padding."""

    positions: Int[Array, " row"]
    rows: Int[Array, "batch query"]

    @classmethod
    def from_mask(
        cls, valid_mask: Bool[Array, "batch query"], capacity: int | None = None
    ) -> "PackingIndices":
        """The positions in `valid_mask`, then others up to `capacity`."""
        positions = jnp.argsort(~valid_mask.ravel(), stable=True)[:capacity]
        rows = jnp.zeros(valid_mask.size, jnp.int32).at[positions].set(jnp.arange(len(positions)))
        return cls(positions, rows.reshape(valid_mask.shape))

    @classmethod
    def from_grid(cls, grid: Int[Array, "batch query"]) -> "PackingIndices":
        """All the positions of such a grid."""
        rows = jnp.arange(grid.size)
        return cls(rows, rows.reshape(grid.shape))

    def pack(self, grid: Array) -> Array:
        """(batch, query, ...) to (row, ...)."""
        return gather(grid.reshape(self.rows.size, *grid.shape[2:]), self.positions)

    def unpack(self, flat: Array) -> Array:
        """The reverse. The positions that have no row are arbitrary."""
        return gather(flat, self.rows)

    def repeat_by_document(self, documents: Array) -> Array:
        """(batch, ...) to (row, ...)."""
        return gather(documents, self.positions // self.rows.shape[1])


class Source(NamedTuple):
    """What an attention reads. `keys` are the `values`, transposed once for all the steps."""

    keys: Float[Array, "batch dim position"]
    values: Float[Array, "batch position dim"]
    mask: Bool[Array, "batch position"]

    @classmethod
    def from_values(cls, values: Array, mask: Array) -> "Source":
        """The positions of `values` where `mask` is true."""
        return cls(transpose_matrix(values), values, mask)

    def read(
        self, weights: Float[Array, "row position"], packing: PackingIndices, dtype: DTypeLike
    ) -> Array:
        """Each row's sum of its document's values."""
        return packing.pack(matmul(packing.unpack(weights), self.values, dtype))


def shift_marks(
    marks: Bool[Array, "*rows position"], distance: int
) -> Bool[Array, "*rows position"]:
    """The positions `distance` past each of the `marks`."""
    return shift(marks, distance, axis=-1)


def compute_copy_cues(
    last: Bool[Array, "row position"],
    before: Bool[Array, "row position"],
    ever: Bool[Array, "row position"],
) -> list[Array]:
    """Return four masks, from where the article has the last token, the one before, and any so far.

    They mark the positions that follow the last token, that follow the last two, that follow the
    last after a gap of up to three, and that have been written already.
    """
    follows = shift_marks(last, 1)
    gap = shift_marks(last, 2) | shift_marks(last, 3) | shift_marks(last, 4)
    return [follows, follows & shift_marks(before, 2), gap, ever]


class Attention(nn.Module):
    """Scaled dot-product attention, in which the query also says how much each cue counts."""

    dtype: DTypeLike

    @nn.compact
    def __call__(
        self,
        states: Float[Array, "row hidden"],
        source: Source,
        cues: list[Array],
        packing: PackingIndices,
    ) -> tuple[Float[Array, "row dim"], Float[Array, "row position"]]:
        dim = source.values.shape[-1]
        query = Dense(dim + len(cues), None, self.dtype, name="query")(states)
        scores = packing.pack(
            matmul(packing.unpack(query[:, :dim] * dim**-0.5), source.keys, self.dtype)
        )
        for index, cue in enumerate(cues, dim):
            scores += cue * query[:, index, None]
        weights = jax.nn.softmax(jnp.where(packing.repeat_by_document(source.mask), scores, -1e30))
        return source.read(weights, packing, self.dtype), weights


def mix_log_probs(gate: Array, written: Array, copied: Array) -> Array:
    """log(σ(gate) · exp(written) + σ(-gate) · copied), which is finite with nothing to copy."""
    copying = jax.nn.log_sigmoid(-gate) + jnp.log(copied + 1e-30)
    return jnp.logaddexp(jax.nn.log_sigmoid(gate) + written, copying)
