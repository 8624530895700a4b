"""SLGen: a learned sentence graph, a GCN over it, and an attentive decoder (Zhang et al. 2020)."""

import jax.numpy as jnp
from jaxtyping import Array, Key

from hlgen_jax.layers import graph
from hlgen_jax.layers.dropout import dropout
from hlgen_jax.layers.gru import PackedGRU
from hlgen_jax.layers.linear import weight
from hlgen_jax.layers.matching import MATCHERS, Sentences
from hlgen_jax.models.base.protocol import Batch, EncoderOutput
from hlgen_jax.models.base.recurrent import Encoding, RecurrentModel, encode_words
from hlgen_jax.models.slgen.config import SLGenConfig
from hlgen_jax.ops.fusion import concatenate


class SLGen(RecurrentModel):
    """All of the paper's variants and ablations; `config` chooses among them."""

    config: SLGenConfig

    def setup_encoder(self) -> None:
        config, dtype = self.config, self.dtype
        self.positions = weight(
            self, "position_embeddings", self.text.max_sentences, config.position_size
        )
        self.encoder = [PackedGRU(config.hidden_size, dtype), PackedGRU(config.hidden_size, dtype)]
        deep = config.matcher != "none"
        self.matcher = MATCHERS[config.matcher](config, self.text, dtype) if deep else None
        self.edge_scores = graph.EdgeScores(config.centre_scores, config.score_spread)
        self.gcn = graph.GCN(config.hidden_size, config.gcn_layers, dtype)

    def _build_graph(self, sentences: Sentences, batch: Batch) -> tuple[graph.Pairs, graph.Pairs]:
        """Return A without self-loops, and the edges to log: the matcher's, if there is one."""
        config, wide = self.config, {}
        if config.discourse_scores:
            wide["entity"] = batch["shared_entities"].astype(jnp.float32)
            wide["marker"] = graph.compute_marker_scores(batch["markers"])
        semantic = None if self.matcher is None else self.matcher(sentences)
        pairs = graph.make_pair_mask(sentences.mask)
        top_k = config.top_k if config.activation == "top_k" else None
        edges, learned_edges = (
            graph.select_edges(scores, pairs, top_k)
            for scores in self.edge_scores(semantic, wide, pairs)
        )
        if config.tfidf_graph:
            edges += batch["tfidf_graph"] * (batch["tfidf_graph"] > config.tfidf_threshold)
        if config.discourse_graph:
            edges += batch["adg_graph"]
        if config.graph_builder:
            edges += batch[f"{config.graph_feature}_graph"]
        return edges, edges if semantic is None else learned_edges

    def encode(self, batch: Batch, keys: Key[Array, " batch"] | None = None) -> EncoderOutput:
        config, mask = self.config, batch["sentence_mask"]
        last, words = encode_words(self.encoder, self.words, batch)

        # x_i = [h_i || p_i]
        indices = jnp.minimum(jnp.arange(mask.shape[1]), len(self.positions) - 1)
        positions = jnp.broadcast_to(self.positions[indices], (*mask.shape, config.position_size))
        nodes = concatenate([dropout(last, config.dropout, keys, site=0), positions], -1)

        edges, learned_edges = self._build_graph(
            Sentences(nodes, mask, words, batch["word_offsets"], batch["sentence_ends"]), batch
        )
        sentences = self.gcn(nodes, edges)
        document, inspection = graph.compute_document_vector(edges, sentences, mask)
        return EncoderOutput(
            Encoding(sentences, mask, document),
            inspection=inspection,
            statistics=graph.measure_graph_health(learned_edges, edges, sentences, mask),
        )
