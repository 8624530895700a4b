"""The papers' structure encoders, as nodes that another model's decoder can attend to."""

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from hlgen_jax.layers import graph
from hlgen_jax.layers.copying import Attention, PackingIndices, Source
from hlgen_jax.layers.gru import PackedGRU
from hlgen_jax.layers.linear import Dense, rms_norm, weight
from hlgen_jax.layers.matching import Bilinear, Sentences
from hlgen_jax.layers.tree_lstm import TreeLSTM
from hlgen_jax.models.base.protocol import INTERMEDIATES, Batch, EncoderOutput
from hlgen_jax.models.base.recurrent import encode_words
from hlgen_jax.ops.fusion import concatenate, gather

POSITIONS, ROLE_SIZE = 48, 32


def bucket_positions(count: int) -> np.ndarray:
    """Return a bucket below `POSITIONS` for each position: four for each doubling."""
    return np.minimum(4 * np.log2(np.arange(count) + 1), POSITIONS - 1).astype(int)


def learn_edges(
    matcher: Bilinear, scores: graph.EdgeScores, nodes: Array, words: Array, batch: Batch
) -> graph.Pairs:
    """Return Rep+ReLU's graph over sentence vectors, with no wide component."""
    mask = batch["sentence_mask"]
    sentences = Sentences(nodes, mask, words, batch["word_offsets"], batch["sentence_ends"])
    pairs = graph.make_pair_mask(mask)
    return graph.select_edges(scores(matcher(sentences), {}, pairs)[0], pairs, None)


def encode_tree_nodes(tree: TreeLSTM, concepts: Array, roles: Array, batch: Batch) -> Source:
    """Return the Tree-LSTM's node states, given the embedding tables of the labels."""
    labels = [concepts[batch["frontier_concepts"]], roles[batch["frontier_roles"]]]
    states = tree(concatenate(labels, -1), batch["frontier_parents"], batch["frontier_count"])
    nodes = gather(states.reshape(-1, states.shape[-1]), batch["node_slots"])
    return Source.from_values(nodes * batch["node_mask"][..., None], batch["node_mask"])


class SentenceNodes(nn.Module):
    """SLGen's encoder over all of the article. Only its small graph is quadratic in the length."""

    size: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, embeddings: Float[Array, "vocab dim"], batch: Batch) -> EncoderOutput:
        size, dtype, mask = self.size, self.dtype, batch["sentence_mask"]
        directions = [PackedGRU(size, dtype) for _ in range(2)]
        distinct = rms_norm(gather(embeddings, batch["distinct_words"]).astype(jnp.float32)) / 4
        reindexed = {**batch, "distinct_words": jnp.arange(len(distinct))}
        last, words = encode_words(directions, distinct, reindexed)
        nodes = (
            last + weight(self, "positions", POSITIONS, 2 * size)[bucket_positions(mask.shape[1])]
        )
        edges = learn_edges(Bilinear(True, dtype), graph.EdgeScores(True), nodes, words, batch)
        sentences = rms_norm(nodes + graph.GCN(2 * size, 2, dtype)(nodes, edges))
        document, inspection = graph.compute_document_vector(edges, sentences, mask)
        return EncoderOutput(
            Source.from_values((sentences + document) * mask[..., None], mask),
            inspection=inspection,
            statistics=graph.measure_graph_health(edges, edges, sentences, mask),
        )


class TreeNodes(nn.Module):
    """The AMR encoder of Takase et al. 2016."""

    size: int
    concepts: int
    roles: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, embeddings: Float[Array, "vocab dim"], batch: Batch) -> EncoderOutput:
        concepts = weight(self, "concepts", self.concepts, self.size)
        roles = weight(self, "roles", self.roles, ROLE_SIZE)
        return EncoderOutput(
            encode_tree_nodes(TreeLSTM(self.size, self.dtype), concepts, roles, batch), {}, {}
        )


class GatedRead(nn.Module):
    """Attention over the nodes, through a gate that starts at zero. Without nodes it gives 0."""

    attention_name: str
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self, states: Float[Array, "row hidden"], nodes: Source, indices: PackingIndices
    ) -> Float[Array, "row hidden"]:
        size = states.shape[-1]
        attended, weights = Attention(self.dtype)(states, nodes, [], indices)
        self.sow(INTERMEDIATES, self.attention_name, weights)
        inner = nn.relu(Dense(size, None, self.dtype)(concatenate([states, attended], -1)))
        gate = (
            weight(self, "gate", size, scale=0)
            * indices.repeat_by_document(nodes.mask.any(-1))[:, None]
        )
        return gate * Dense(size, None, self.dtype)(concatenate([inner, attended], -1))
