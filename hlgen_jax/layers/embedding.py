"""Embedding tables, complete or reduced to the rows that one step reads."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int


class TableRows(NamedTuple):
    """Stands in for a table, so that its gradient is as small as the batch."""

    # For each id, its row of `values`, or `len(values)` if it was not taken.
    indices: Int[Array, " vocab"]
    values: Float[Array, "row dim"]


def take_rows(table: Float[Array, "vocab dim"], ids: Int[Array, " row"]) -> TableRows:
    """The rows `ids`. A repeated id is read from one of its copies, and the rest go unused."""
    indices = jnp.full(len(table), -1, jnp.int32).at[ids].max(jnp.arange(len(ids)))
    return TableRows(jnp.where(indices < 0, len(ids), indices), table[ids])


def embed(table: Array | TableRows, ids: Int[Array, "*shape"]) -> Float[Array, "*shape dim"]:
    """Return each id's vector. One that `TableRows` lacks is NaN, which stops training."""
    if not isinstance(table, TableRows):
        return table[ids]
    return table.values.at[table.indices[ids]].get(mode="fill", fill_value=jnp.nan)


def renormalise_rows(table: Float[Array, "vocab dim"], limit: float) -> Float[Array, "vocab dim"]:
    """`table` with any row longer than `limit` scaled to it (Hinton et al. 2012)."""
    return table / jnp.maximum(1, jnp.linalg.norm(table, axis=-1, keepdims=True) / limit)
