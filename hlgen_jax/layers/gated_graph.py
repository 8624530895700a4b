"""Gated message passing among words, sentences and mentions (Fernandes et al. 2019)."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.layers.gru import gru_cell
from hlgen_jax.layers.linear import project, weight
from hlgen_jax.ops.fusion import concatenate, shift, transpose_matrix
from hlgen_jax.ops.loops import repeat_with_remat
from hlgen_jax.ops.matmul import matmul

EDGES = ("next", "next_reversed", "in", "in_reversed", "ref", "ref_reversed")


class WordGraph(NamedTuple):
    """The nodes are words, then sentences, then mentions. NEXT edges just join neighbours.

    `members` are the IN edges. `refers[i, j]` is 1 where mention i refers back to mention j.
    """

    mask: Bool[Array, "batch node"]
    members: Float[Array, "batch group word"]
    refers: Float[Array, "batch mention mention"]


def build_word_graph(
    word_mask: Bool[Array, "batch word"],
    starts: Int[Array, "batch group"],
    stops: Int[Array, "batch group"],
    antecedents: Int[Array, "batch mention"],
) -> WordGraph:
    """The graph of `records.links.pack_mentions`' arrays."""
    positions = jnp.arange(word_mask.shape[1])
    members = (starts[..., None] <= positions) & (positions < stops[..., None])
    refers = antecedents[..., None] == jnp.arange(1, antecedents.shape[1] + 1)
    mask = jnp.concatenate([word_mask, stops > starts], 1)
    return WordGraph(mask, members.astype(jnp.float32), refers.astype(jnp.float32))


class GatedGraph(nn.Module):
    """At each step a GRU reads a node's messages: one linear map for each kind of edge.

    A sentence or a mention receives the mean of its words, which is also how it starts.
    """

    steps: int
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self, words: Float[Array, "batch word dim"], graph: WordGraph
    ) -> Float[Array, "batch node dim"]:
        dtype, (_, width, dim) = self.dtype, words.shape
        kernels = {edge: weight(self, edge, dim, dim) for edge in EDGES}
        input_kernel = weight(self, "input", dim, 3 * dim)
        recurrent = weight(self, "recurrent", dim, 3 * dim)
        bias, mask = weight(self, "bias", 3 * dim), graph.mask[..., None]
        sizes = jnp.maximum(graph.members.sum(-1, keepdims=True), 1)
        containers, referrers = transpose_matrix(graph.members), transpose_matrix(graph.refers)

        def compute_messages(nodes: Array, edge: str) -> Array:
            return project(nodes, kernels[edge], dtype)

        def exchange_with_neighbours(chain: Array) -> Array:
            from_previous = shift(compute_messages(chain, "next"), 1, axis=1)
            return from_previous + shift(compute_messages(chain, "next_reversed"), -1, axis=1)

        def average_members(words: Array) -> Array:
            return matmul(graph.members, words, dtype) / sizes

        def run_step(nodes: Array) -> Array:
            words, groups = jnp.split(nodes, [width], 1)
            sentences, mentions = jnp.split(groups, [groups.shape[1] - referrers.shape[1]], 1)
            to_words = exchange_with_neighbours(words)
            to_words += matmul(containers, compute_messages(groups, "in_reversed"), dtype)
            to_mentions = matmul(referrers, compute_messages(mentions, "ref"), dtype)
            to_mentions += matmul(graph.refers, compute_messages(mentions, "ref_reversed"), dtype)
            to_groups = concatenate([exchange_with_neighbours(sentences), to_mentions], 1)
            to_groups += compute_messages(average_members(words), "in")
            inputs = project(concatenate([to_words, to_groups], 1), input_kernel, dtype) + bias
            return gru_cell(inputs, project(nodes, recurrent, dtype), nodes) * mask

        nodes = concatenate([words, average_members(words)], 1) * mask
        return repeat_with_remat(run_step, nodes, self.steps)
