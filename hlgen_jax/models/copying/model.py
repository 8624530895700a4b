"""`slgen_copy`: SLGen's sentence graph, under a decoder that reads subwords and can copy them."""

from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int, Key

from hlgen_jax.config import Experiment
from hlgen_jax.data.text.surface import measure_token_lengths
from hlgen_jax.data.text.vocabulary import PAD, Vocabularies
from hlgen_jax.layers import graph
from hlgen_jax.layers.copying import (
    Attention,
    PackingIndices,
    Source,
    compute_copy_cues,
    mix_log_probs,
    shift_marks,
)
from hlgen_jax.layers.dropout import dropout
from hlgen_jax.layers.gru import PackedGRU, gru_cell, run_packed_gru
from hlgen_jax.layers.length import UNLIMITED, RemainingLength, draw_limits
from hlgen_jax.layers.linear import Dense, rms_norm, weight
from hlgen_jax.layers.matching import Bilinear
from hlgen_jax.layers.output import (
    Term,
    compute_log_likelihoods,
    compute_logits,
)
from hlgen_jax.layers.tree_lstm import TreeLSTM
from hlgen_jax.models.base.protocol import (
    INTERMEDIATES,
    Batch,
    BeamInvariant,
    EncoderOutput,
    HeadlineModel,
    PackedModel,
    shift_targets,
)
from hlgen_jax.models.base.recurrent import encode_words
from hlgen_jax.models.base.structure import (
    POSITIONS,
    ROLE_SIZE,
    bucket_positions,
    encode_tree_nodes,
    learn_edges,
)
from hlgen_jax.models.copying.config import CopyConfig
from hlgen_jax.models.copying.features import TOKEN_FEATURE_COUNT
from hlgen_jax.models.copying.tokenizer import SubwordTokenizerAdapter
from hlgen_jax.ops.fusion import concatenate, gather, transpose_matrix
from hlgen_jax.ops.matmul import matmul
from hlgen_jax.ops.softmax import compute_exponentials


class Encoding(NamedTuple):
    """What the decoder reads. `kernel` is the embeddings, transposed for the output layer."""

    ids: Int[Array, "batch word"]
    words: Source
    nodes: Source | None
    document: Float[Array, "batch hidden"]
    limits: Int[Array, "batch 2"]
    kernel: BeamInvariant


class State(NamedTuple):
    """The GRU state, where the last and any written token occur in the article, and the length."""

    hidden: Float[Array, "batch beam hidden"]
    last: Bool[Array, "batch beam word"]
    ever_matched: Bool[Array, "batch beam word"]
    lengths_used: Int[Array, "batch beam 2"]


class CopyModel(PackedModel):
    """With or without the graph, copying and the AMR encoder; `config` chooses."""

    config: CopyConfig
    # The words and characters that each token adds to a headline.
    token_lengths: np.ndarray = field(kw_only=True)

    separable: ClassVar = True
    tokenizer_adapter_class: ClassVar = SubwordTokenizerAdapter

    @classmethod
    def from_config(
        cls, config: Experiment, vocabularies: Vocabularies, dtype: DTypeLike, **attributes: Any
    ) -> HeadlineModel:
        lengths = measure_token_lengths(vocabularies["pieces"])
        return super().from_config(config, vocabularies, dtype, token_lengths=lengths, **attributes)

    def setup(self) -> None:
        config, dtype = self.config, self.dtype
        e, h = config.embedding_size, config.hidden_size
        self.embeddings = weight(self, "embeddings", self.sizes["pieces"], e)
        self.token_features = weight(self, "trait_embeddings", TOKEN_FEATURE_COUNT, e)
        self.positions = weight(self, "position_embeddings", POSITIONS, e, scale=0.03)
        self.encoder = [
            [PackedGRU(h // 2, dtype), PackedGRU(h // 2, dtype)]
            for _ in range(config.encoder_layers)
        ]
        self.sentence_positions = weight(self, "sentence_embeddings", POSITIONS, h)
        self.matcher, self.edge_scores = Bilinear(True, dtype), graph.EdgeScores(centred=True)
        self.gcn = graph.GCN(h, config.gcn_layers, dtype)
        self.room_left, self.inputs = RemainingLength(e), Dense(3 * h, None, dtype)
        self.recurrent = weight(self, "recurrent", h, 3 * h)
        layers = range(config.attention_layers)
        self.attention = [Attention(dtype) for _ in layers]
        self.expand = [Dense(2 * h, None, dtype) for _ in layers]
        self.contract = [Dense(h, None, dtype) for _ in layers]
        self.output = Dense(e + 1, None, dtype)
        self.output_bias = weight(self, "output_bias", self.sizes["pieces"], scale=0)
        if config.amr:
            self.concepts = weight(self, "amr_concepts", self.sizes["concept"], e)
            self.roles = weight(self, "amr_roles", self.sizes["role"], ROLE_SIZE)
            self.amr_tree, self.amr_attention = TreeLSTM(e, dtype), Attention(dtype)
            self.amr_output = Dense(h, 0.0, dtype)  # At zero, so that it starts as `slgen_copy`.

    def encode(self, batch: Batch, keys: Key[Array, " batch"] | None = None) -> EncoderOutput:
        config, ids, mask = self.config, batch["pieces"], batch["sentence_mask"]

        # Dropping token embeddings teaches it to copy a name from its position and case alone.
        keep_mask = dropout(jnp.ones((*ids.shape, 1)), config.piece_dropout, keys, site=0) > 0
        words = gather(self.embeddings, ids) * keep_mask
        words += gather(self.token_features, batch["piece_traits"])
        words = rms_norm(words + self.positions[bucket_positions(ids.shape[1])])
        for layer, directions in enumerate(self.encoder):
            words = dropout(words, config.dropout, keys, site=10 + layer)
            last, words = encode_words(directions, words.reshape(ids.size, -1), batch)

        nodes = last + self.sentence_positions[bucket_positions(mask.shape[1])]
        edges = jnp.zeros((*mask.shape, mask.shape[1]))
        if config.graph:
            edges = learn_edges(self.matcher, self.edge_scores, nodes, words, batch)
        sentences = nodes + self.gcn(nodes, edges)  # Without the residual they converge.
        document, inspection = graph.compute_document_vector(edges, sentences, mask)

        # Adding its sentence's vector to a word's key multiplies their two weights.
        membership = jax.nn.one_hot(batch["piece_sentences"], mask.shape[1])
        words = rms_norm(words + matmul(membership, sentences, self.dtype))
        encoding = Encoding(
            ids,
            Source.from_values(dropout(words, config.dropout, keys, site=1), ids != PAD),
            encode_tree_nodes(self.amr_tree, self.concepts, self.roles, batch)
            if config.amr
            else None,
            document[:, 0],
            jnp.broadcast_to(batch.get("limits", UNLIMITED), (len(ids), 2)),
            BeamInvariant(transpose_matrix(self.embeddings)),
        )
        health = graph.measure_graph_health(edges, edges, sentences, mask) if config.graph else {}
        return EncoderOutput(encoding, inspection, health)

    def _compute_outputs(
        self,
        article: Encoding,
        indices: PackingIndices,
        previous: Int[Array, "batch query"],
        history: tuple[Array, Array, Array, Array],
        run_gru: Callable[[Array], Array],
        apply_dropout: Callable[[Array, int], Array] = lambda x, site: x,
    ) -> tuple[Term, Float[Array, " row"], Float[Array, "row word"]]:
        """Return the output term, the gate and the copy weights of the token after `previous`.

        `history` holds the arguments of `compute_copy_cues`, and then the length so far.
        """
        last, before, ever_matched, lengths_used = map(indices.pack, history)
        # The GRU reads the positions of the last token, preferring those that match two tokens.
        origin = last * (1 + 8.0 * shift_marks(before, 1)) / (8.0 + jnp.arange(last.shape[1]))
        origin /= origin.sum(-1, keepdims=True) + 1e-9
        limits = indices.repeat_by_document(article.limits)
        embedded = self.embeddings[indices.pack(previous)] + self.room_left(limits, lengths_used)
        document = indices.repeat_by_document(article.document)
        context = article.words.read(origin, indices, self.dtype) + document
        state = rms_norm(
            run_gru(self.inputs(concatenate([apply_dropout(rms_norm(embedded), 2), context], -1)))
        )
        if article.nodes is not None:
            attended, weights = self.amr_attention(state, article.nodes, [], indices)
            self.sow(INTERMEDIATES, "nodes", weights)
            state += self.amr_output(attended)

        cues = compute_copy_cues(last, before, ever_matched)
        for layer, attend in enumerate(self.attention):
            attended, weights = attend(rms_norm(state), article.words, cues, indices)
            inner = jax.nn.relu(self.expand[layer](concatenate([rms_norm(state), attended], -1)))
            state += apply_dropout(self.contract[layer](inner) + attended, 20 + layer)
        output = self.output(apply_dropout(rms_norm(state), 3))
        gate = output[:, -1] if self.config.copy else jnp.full(len(output), 1e4)
        return Term(output[:, :-1], article.kernel.content, self.output_bias), gate, weights

    def start(self, encoded: EncoderOutput) -> State:
        article = encoded.content
        no_matches = jnp.zeros(article.ids[:, None].shape, bool)
        hidden = jnp.zeros_like(article.document[:, None])
        return State(hidden, no_matches, no_matches, jnp.zeros_like(article.limits[:, None]))

    def step(
        self, encoded: EncoderOutput, state: State, token: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam vocab"], State]:
        article, rows = encoded.content, jnp.arange(token.size)
        indices, hidden = PackingIndices.from_grid(token), state.hidden.reshape(token.size, -1)
        last = token[..., None] == article.ids[:, None]
        ever_matched, lengths_used = (
            state.ever_matched | last,
            state.lengths_used + jnp.asarray(self.token_lengths)[token],
        )

        def run_gru(inputs: Array) -> Array:
            nonlocal hidden
            hidden = gru_cell(inputs, matmul(hidden, self.recurrent, self.dtype), hidden)
            return hidden

        history = last, state.last, ever_matched, lengths_used
        term, gate, weights = self._compute_outputs(article, indices, token, history, run_gru)
        # `mix_log_probs`, with one logarithm for each token and not three.
        written, total, _ = compute_exponentials(compute_logits([term], self.dtype))
        source_entries = rows[:, None], indices.repeat_by_document(article.ids)
        copied = jax.nn.sigmoid(-gate[:, None]) * weights
        mixed = (
            (written * (jax.nn.sigmoid(gate[:, None]) / total) + 1e-30)
            .at[source_entries]
            .add(copied)
        )
        log_probs = jnp.log(mixed)
        self.sow(INTERMEDIATES, "words", weights)
        self.sow(
            INTERMEDIATES,
            "copied",
            jnp.zeros_like(mixed).at[source_entries].add(copied) / mixed,
        )
        next_state = State(hidden.reshape(state.hidden.shape), last, ever_matched, lengths_used)
        return log_probs.reshape(*token.shape, -1), next_state

    def score(
        self,
        encoded: EncoderOutput,
        targets: Int[Array, "batch target"],
        keys: Key[Array, " batch"] | None = None,
        capacity: int | None = None,
    ) -> Float[Array, "batch target"]:
        """With `keys`, it applies label smoothing. Given a `capacity`, it skips the padding."""
        article, valid_mask = encoded.content, targets != PAD
        indices, token_lengths = (
            PackingIndices.from_mask(valid_mask, capacity),
            jnp.asarray(self.token_lengths),
        )
        previous = shift_targets(targets)
        if keys is not None:
            article = article._replace(limits=draw_limits(token_lengths[targets].sum(1), keys))
        last = previous[..., None] == article.ids[:, None]
        steps = jnp.arange(targets.shape[1])[:, None]
        ever_matched = steps >= jnp.where(last, steps, len(steps)).min(1, keepdims=True)
        before = jnp.pad(last[:, :-1], [(0, 0), (1, 0), (0, 0)])

        def run_gru(inputs: Array) -> Array:
            starts, count = (
                jnp.broadcast_to(steps == 0, valid_mask.T.shape),
                valid_mask.sum(1).max(),
            )
            states = run_packed_gru(
                inputs, self.recurrent, indices.rows.T, starts, count, self.dtype
            )
            document, step = jnp.divmod(indices.positions, len(steps))
            return gather(states, (step, document))

        def apply_dropout(x: Array, site: int) -> Array:
            keep_mask = dropout(
                jnp.ones((*valid_mask.shape, x.shape[-1])), self.config.dropout, keys, site
            )
            return x if keys is None else x * indices.pack(keep_mask)

        history = last, before, ever_matched, token_lengths[previous].cumsum(1)
        term, gate, weights = self._compute_outputs(
            article, indices, previous, history, run_gru, apply_dropout
        )
        target_ids = indices.pack(targets)
        copied = jnp.sum(
            weights * (indices.repeat_by_document(article.ids) == target_ids[:, None]), -1
        )
        written = compute_log_likelihoods([term], target_ids, self.dtype)
        scores = mix_log_probs(gate, written, copied)
        if keys is not None and (smoothing := self.config.label_smoothing):
            # The vocabulary's mean log-probability, derived from the target's with no second pass.
            table, bias = self.embeddings, self.output_bias
            gap = jnp.sum(term.inputs * (table.mean(0) - table[target_ids]), -1)
            mean = jax.nn.log_sigmoid(gate) + written + gap + bias.mean() - bias[target_ids]
            scores += smoothing * (mean - scores)
        return jnp.where(valid_mask, indices.unpack(scores), 0)
