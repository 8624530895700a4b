"""BiLSTM+GNN (Fernandes et al. 2019), a baseline of Zhang et al. 2020."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Key

from hlgen_jax.layers.dropout import dropout
from hlgen_jax.layers.embedding import embed
from hlgen_jax.layers.gated_graph import GatedGraph, build_word_graph
from hlgen_jax.layers.gru import sigmoid
from hlgen_jax.layers.linear import Dense
from hlgen_jax.layers.lstm import BiLSTM
from hlgen_jax.models.base.protocol import Batch, EncoderOutput
from hlgen_jax.models.base.recurrent import Encoding, RecurrentModel
from hlgen_jax.models.baselines.config import GNNConfig
from hlgen_jax.ops.fusion import concatenate


class SequenceGNN(RecurrentModel):
    """A BiLSTM over the article, then a gated graph network. The decoder attends to words."""

    config: GNNConfig

    tables: ClassVar = {"source_embeddings": "tokens", "headline_embeddings": "targets"}

    attends_to: ClassVar = "words"

    def setup_encoder(self) -> None:
        config, dtype = self.config, self.dtype
        self.encoder = BiLSTM(config.hidden_size, dtype)
        self.to_nodes = Dense(config.graph_size, 0.1, dtype)
        self.network = GatedGraph(config.graph_steps, dtype)
        self.readout = Dense(2 * config.graph_size, 0.1, dtype)
        self.to_places = Dense(config.hidden_size, 0.1, dtype)
        self.to_document = Dense(config.hidden_size, 0.1, dtype)

    def encode(self, batch: Batch, keys: Key[Array, " batch"] | None = None) -> EncoderOutput:
        mask = batch["token_mask"]
        words, last = self.encoder(embed(self.words, batch["tokens"]), mask.sum(1))
        graph = build_word_graph(
            mask, batch["group_starts"], batch["group_stops"], batch["antecedents"]
        )
        nodes = self.network(self.to_nodes(words), graph)

        gates, values = jnp.split(self.readout(nodes), 2, -1)
        summary = jnp.sum(sigmoid(gates) * values * graph.mask[..., None], 1)
        # The sum grows with the article, and the initial state must not.
        summary /= jnp.maximum(graph.mask.sum(1, keepdims=True), 1)
        document = jnp.tanh(self.to_document(jnp.concatenate([last, summary], -1)))

        word_states = self.to_places(concatenate([words, nodes[:, : mask.shape[1]]], -1))
        word_states = dropout(word_states, self.config.dropout, keys, site=0)
        return EncoderOutput(
            Encoding(word_states, mask, document[:, None]), inspection={}, statistics={}
        )
