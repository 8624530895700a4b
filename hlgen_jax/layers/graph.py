"""From pair scores to a sentence graph, and the GCN over it (Zhang et al. 2020, Eq. 5 to 10)."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from hlgen_jax.layers.decoder import pool_values
from hlgen_jax.layers.linear import project, weight
from hlgen_jax.ops.fusion import find_top_k
from hlgen_jax.ops.matmul import matmul

Pairs = Float[Array, "batch sentence sentence"]
PairMask = Bool[Array, "batch sentence sentence"]


def make_pair_mask(mask: Bool[Array, "batch sentence"]) -> PairMask:
    """The pairs of two different unpadded sentences."""
    return mask[:, :, None] & mask[:, None] & ~jnp.eye(mask.shape[1], dtype=bool)


def compute_marker_scores(markers: Bool[Array, "batch sentence"]) -> Pairs:
    """M(s_i, s_j): 1 for neighbours where a marker in the later one connects them."""
    backward = markers[:, :, None] * jnp.eye(markers.shape[1], k=-1)
    return backward + backward.mT


class EdgeScores(nn.Module):
    """The correlation matrix C (Eq. 5), and its semantic term alone, which is 0 without a matcher.

    Departure: `centred` subtracts the document's mean semantic score in place of adding a bias.
    Otherwise the scores all turn negative early in training, and ReLU lets none come back. A
    `spread` above 0 also sets their root mean square, for a matcher whose scores would stay near 0.
    """

    centred: bool
    spread: float = 0.0

    @nn.compact
    def __call__(
        self, semantic: Pairs | None, wide: dict[str, Pairs], pairs: PairMask
    ) -> tuple[Pairs, Pairs]:
        deep = jnp.zeros(pairs.shape) if semantic is None else self._scale_semantic(semantic, pairs)
        correlation = deep
        # A random λ would decide by its sign whether shared entities join sentences or part them.
        for name, scores in wide.items():
            correlation += scores * self.param(name, nn.initializers.constant(0.1), ())
        return correlation, deep

    def _scale_semantic(self, semantic: Pairs, pairs: PairMask) -> Pairs:
        def average_pairs(scores: Array) -> Array:
            count = jnp.maximum(pairs.sum((1, 2), keepdims=True), 1)
            return jnp.where(pairs, scores, 0).sum((1, 2), keepdims=True) / count

        semantic += -average_pairs(semantic) if self.centred else weight(self, "bias")
        if self.spread:
            semantic *= self.spread * jax.lax.rsqrt(average_pairs(semantic**2) + 1e-8)
        return semantic * self.param("semantic", nn.initializers.ones, ())


def select_edges(correlation: Pairs, pairs: PairMask, top_k: int | None) -> Pairs:
    """A without self-loops: each row's `top_k` entries, or with None its ReLU, made symmetric."""
    if top_k is None:
        kept = correlation > 0
    else:
        ranked = jnp.where(pairs, jax.lax.stop_gradient(correlation), -jnp.inf)
        _, best = find_top_k(ranked, min(top_k, pairs.shape[1]))
        kept = jnp.put_along_axis(jnp.zeros_like(pairs), best, True, -1, inplace=False)
    edges = jnp.where(kept & pairs, correlation, 0)
    return (edges + edges.mT) / 2


def normalise_adjacency(edges: Pairs) -> Pairs:
    """Ã = D^-½ A D^-½ with self-loops (Eq. 6). Top-k can keep negative weights, so D sums |A|."""
    scale = jax.lax.rsqrt(1 + jnp.abs(edges).sum(-1))
    return (edges + jnp.eye(edges.shape[1])) * scale[:, :, None] * scale[:, None]


class GCN(nn.Module):
    """Layers of Ã X W, with ReLU between them and none after the last (Eq. 7 and 8)."""

    features: int
    layers: int
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self, nodes: Float[Array, "batch sentence dim"], edges: Pairs
    ) -> Float[Array, "batch sentence features"]:
        adjacency = normalise_adjacency(edges)
        for layer in range(self.layers):
            kernel = weight(self, f"kernel_{layer}", nodes.shape[-1], self.features)
            # Projecting first is cheaper, since the first layer narrows 800 to 300.
            projected = project(nn.relu(nodes) if layer else nodes, kernel, self.dtype)
            nodes = matmul(adjacency, projected, self.dtype)
        return nodes


def compute_document_vector(
    edges: Pairs, sentences: Float[Array, "batch sentence dim"], mask: Bool[Array, "batch sentence"]
) -> tuple[Float[Array, "batch 1 dim"], dict[str, Array]]:
    """c = Σ α_i s_i, where α is the softmax of the degrees (Eq. 9 and 10), and a graph to show."""
    document, centrality = pool_values(edges.sum(-1)[:, None], sentences, mask)
    return document, {"edges": edges, "centrality": centrality[:, 0]}


def measure_graph_health(
    learned_edges: Pairs,
    edges: Pairs,
    nodes: Float[Array, "batch sentence dim"],
    mask: Bool[Array, "batch sentence"],
) -> dict[str, tuple[Array, Array]]:
    """Sums and counts that show whether the graph has died, or has made all sentences alike.

    edge_density     the fraction of pairs that `learned_edges` join
    edge_weight      the mean size of those edges, where a self-loop has 1
    neighbour_share  how much of a sentence's degree is not its self-loop
    sentence_spread  the fraction of a document's squared sentence vectors that is not their mean
    """
    count = mask.sum(1)
    has_pairs = count > 1
    nodes = jnp.where(mask[..., None], nodes, 0)
    mean_fraction = jnp.sum(nodes.sum(1) ** 2, -1) / (count * jnp.sum(nodes**2, (1, 2)) + 1e-20)
    degree, edge_count = jnp.abs(edges).sum(-1), jnp.count_nonzero(learned_edges)
    return {
        "edge_density": (edge_count, jnp.sum(count * (count - 1))),
        "edge_weight": (jnp.abs(learned_edges).sum(), edge_count),
        "neighbour_share": (jnp.sum(degree / (1 + degree)), jnp.sum(count * has_pairs)),
        "sentence_spread": (jnp.sum((1 - mean_fraction) * has_pairs), has_pairs.sum()),
    }
