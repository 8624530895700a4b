"""ABS (Rush et al. 2015) and its attention-based AMR encoder (Takase et al. 2016)."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Key

from hlgen_jax.data.text.vocabulary import PAD, START
from hlgen_jax.layers.copying import PackingIndices
from hlgen_jax.layers.decoder import pool_values
from hlgen_jax.layers.embedding import TableRows, embed
from hlgen_jax.layers.linear import Dense, weight
from hlgen_jax.layers.output import Term, compute_log_likelihoods, compute_log_probs
from hlgen_jax.layers.tree_lstm import TreeLSTM
from hlgen_jax.models.abs.config import ABSConfig
from hlgen_jax.models.base.protocol import INTERMEDIATES, Batch, EncoderOutput, PackedModel
from hlgen_jax.ops.fusion import concatenate, gather, materialize
from hlgen_jax.ops.matmul import dot

# The papers do not say how weights start. Embeddings have a norm of 1 at most and are averaged,
# so unless O' starts large, SGD learns the language model and almost nothing about the source.
_DEFAULT_SCALE, _QUERY_SCALE, _SOURCE_OUTPUT_SCALE = 0.03, 0.1, 5.0


class Source(NamedTuple):
    """What one attention reads: X̃ and X̄ for the words, and A twice for the nodes."""

    keys: Float[Array, "batch position dim"]
    values: Float[Array, "batch position dim"]
    mask: Bool[Array, "batch position"]


def average_window(
    words: Float[Array, "batch word dim"], window: int
) -> Float[Array, "batch word dim"]:
    """x̄_i, the mean of 2Q+1 zero-padded positions. The paper divides their sum by Q."""
    padded = materialize(jnp.pad(words, [(0, 0), (window, window), (0, 0)]))
    shifted = [padded[:, q : q + words.shape[1]] for q in range(2 * window + 1)]
    return sum(shifted[1:], shifted[0]) / len(shifted)


class ABS(PackedModel):
    """ABS, ABS+AMR and ABS+AMR(w/o attn); `config.amr` chooses among them."""

    config: ABSConfig

    separable: ClassVar = True
    tables: ClassVar = {
        "source_embeddings": "tokens",
        "context_embeddings": "targets",
        "query_embeddings": "targets",
        "amr_concepts": "frontier_concepts",
        "amr_roles": "frontier_roles",
    }

    def setup(self) -> None:
        config, dtype, vocabulary = self.config, self.dtype, self.sizes["headline"]
        d, h = config.embedding_size, config.hidden_size
        self.words = weight(self, "source_embeddings", self.sizes["source"], d)  # F
        self.context_words = weight(self, "context_embeddings", vocabulary, d)  # E
        self.query_words = weight(self, "query_embeddings", vocabulary, d)  # E'
        self.hidden, self.query = (
            Dense(h, _DEFAULT_SCALE, dtype),
            Dense(d, _QUERY_SCALE, dtype),
        )  # U and P
        scales = np.repeat([_DEFAULT_SCALE, _SOURCE_OUTPUT_SCALE], [h, d])[:, None]
        self.output = (
            weight(self, "output_kernel", h + d, vocabulary, scale=scales),  # O and O'
            weight(self, "output_bias", vocabulary, scale=0),
        )
        if config.amr != "off":  # Phase two trains the parameters whose names start with "amr_".
            self.concepts = weight(self, "amr_concepts", self.sizes["concept"], config.node_size)
            self.roles = weight(self, "amr_roles", self.sizes["role"], config.edge_size)
            self.amr_tree, self.amr_query = (
                TreeLSTM(d, dtype),
                Dense(d, _QUERY_SCALE, dtype),
            )  # W and S
            # O'' starts at zero, so that ABS+AMR starts as ABS.
            self.node_output = (
                weight(self, "amr_output_kernel", d, vocabulary, scale=0),
                weight(self, "amr_output_bias", vocabulary, scale=0),
            )

    def encode(self, batch: Batch, keys: Key[Array, " batch"] | None = None) -> EncoderOutput:
        mask = batch["token_mask"]
        words = materialize(embed(self.words, batch["tokens"])) * mask[..., None]
        sources = {"words": Source(words, average_window(words, self.config.window), mask)}
        if self.config.amr != "off":
            concepts = embed(self.concepts, batch["frontier_concepts"])
            labels = concatenate([concepts, embed(self.roles, batch["frontier_roles"])], -1)
            states = self.amr_tree(labels, batch["frontier_parents"], batch["frontier_count"])
            selected = slice(1 if self.config.amr == "root" else None)
            nodes = gather(states.reshape(-1, states.shape[-1]), batch["node_slots"][:, selected])
            sources["nodes"] = Source(nodes, nodes, batch["node_mask"][:, selected])
        return EncoderOutput(sources, inspection={}, statistics={})

    def _compute_terms(
        self,
        encoded: EncoderOutput,
        contexts: Int[Array, "batch query context"],
        indices: PackingIndices,
    ) -> list[Term]:
        """Return the terms of Eq. 3 for the contexts at `indices`."""

        def embed_context(table: Array | TableRows) -> Array:
            return materialize(embed(table, indices.pack(contexts))).reshape(
                len(indices.positions), -1
            )

        def attend(name: str, queries: Array) -> Array:
            keys, values, mask = encoded.content[name]
            scores = dot(indices.unpack(queries), keys.mT)
            attended, weights = pool_values(scores, values, mask)
            self.sow(INTERMEDIATES, name, weights)
            return indices.pack(attended)

        previous = embed_context(self.query_words)  # ỹ'_c
        hidden = jnp.tanh(self.hidden(embed_context(self.context_words)))  # Eq. 4
        attended = attend("words", self.query(previous))  # Eq. 5 and 6
        terms = [Term(concatenate([hidden, attended], -1), *self.output)]
        if self.config.amr != "off":
            nodes, _, mask = encoded.content["nodes"]
            if self.config.amr == "attention":
                attended = attend("nodes", self.amr_query(previous))  # Eq. 14 and 15
            else:
                attended = indices.repeat_by_document(nodes[:, 0])
            # A document with no tree gets no term, and so is scored by ABS alone.
            terms.append(
                Term(attended, *self.node_output, present=indices.repeat_by_document(mask[:, 0]))
            )
        return terms

    def start(self, encoded: EncoderOutput) -> Int[Array, "batch 1 context"]:
        return jnp.full((len(encoded.content["words"].mask), 1, self.config.context), START)

    def step(
        self,
        encoded: EncoderOutput,
        state: Int[Array, "batch beam context"],
        token: Int[Array, "batch beam"],
    ) -> tuple[Float[Array, "batch beam vocab"], Int[Array, "batch beam context"]]:
        context = jnp.concatenate([state[..., 1:], token[..., None]], -1)
        terms = self._compute_terms(encoded, context, PackingIndices.from_grid(token))
        return compute_log_probs(terms, self.dtype).reshape(*token.shape, -1), context

    def score(
        self,
        encoded: EncoderOutput,
        targets: Int[Array, "batch target"],
        keys: Key[Array, " batch"] | None = None,
        capacity: int | None = None,
    ) -> Float[Array, "batch target"]:
        """Given a `capacity` for the unpadded targets, it skips the padding."""
        valid_mask, size = targets != PAD, self.config.context
        padded = jnp.pad(targets, [(0, 0), (size, 0)], constant_values=START)
        contexts = jnp.stack([padded[:, i : i + targets.shape[1]] for i in range(size)], -1)
        indices = PackingIndices.from_mask(valid_mask, capacity)
        scores = compute_log_likelihoods(
            self._compute_terms(encoded, contexts, indices), indices.pack(targets), self.dtype
        )
        return jnp.where(valid_mask, indices.unpack(scores), 0)
