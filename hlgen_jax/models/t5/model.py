"""T5 and Flan-T5, alone or with one of the papers' structure encoders."""

from collections.abc import Callable
from itertools import count
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int, Key, PyTree

from hlgen_jax.data.text.vocabulary import PAD, START, Vocabularies
from hlgen_jax.layers.copying import PackingIndices, Source
from hlgen_jax.layers.dropout import dropout
from hlgen_jax.layers.linear import rms_norm, weight
from hlgen_jax.layers.output import Term, compute_log_likelihoods, compute_log_probs
from hlgen_jax.models.base.protocol import (
    Batch,
    BeamInvariant,
    EncoderOutput,
    PackedModel,
    shift_targets,
)
from hlgen_jax.models.base.structure import GatedRead, SentenceNodes, TreeNodes
from hlgen_jax.models.t5.config import T5Config
from hlgen_jax.models.t5.layers import Grid, KeyValues, Stack
from hlgen_jax.models.t5.tokenizer import T5TokenizerAdapter
from hlgen_jax.models.t5.vocabulary import T5Vocabulary
from hlgen_jax.models.t5.weights import read_t5
from hlgen_jax.ops.fusion import gather, materialize

# The parameters under these names are the operands of large matmuls.
_KERNEL_PARENTS = frozenset(["head", "own", "cross", "feed_forward"])


class Encoding(NamedTuple):
    """What the decoder reads. `positions` covers the longest headline."""

    layers: list[KeyValues]
    padding: Float[Array, "batch 1 1 word"]
    nodes: Source | None
    positions: Float[Array, "head target target"]


class State(NamedTuple):
    """The keys of all the beams' steps, and at each step the beam that a hypothesis was then in.

    So a search reorders only `ancestors`, and the cache is written once and never copied.
    """

    cache: BeamInvariant
    ancestors: Int[Array, "batch beam target"]


class T5(PackedModel):
    """Its ids are those of `T5Vocabulary`, and its output matrix is never tied."""

    config: T5Config

    tokenizer_adapter_class: ClassVar = T5TokenizerAdapter

    @nn.nowrap
    def read_pretrained_params(self, vocabularies: Vocabularies) -> dict[str, Any]:
        subwords = vocabularies["t5"]
        assert isinstance(subwords, T5Vocabulary)
        return read_t5(self.config, subwords)

    @nn.nowrap
    def cast_params(self, params: PyTree[Array], dtype: DTypeLike) -> PyTree[Array]:
        """Cast the kernels once, so that the search does not cast them at every step."""

        def cast_kernel(path: tuple, x: Array) -> Array:
            return x.astype(dtype) if any(entry.key in _KERNEL_PARENTS for entry in path) else x

        return jax.tree.map_with_path(cast_kernel, params)

    def setup(self) -> None:
        config, sizes, dtype = self.config, self.sizes, self.dtype
        shape = sizes["t5"], config.architecture.hidden_size
        self.embeddings = weight(self, "embeddings", *shape, scale=0)
        self.head = weight(self, "head", *shape[::-1], scale=0)
        self.encoder = Stack(config.architecture, False, dtype)
        self.decoder = Stack(config.architecture, True, dtype)
        if config.structure != "off":
            size, name = config.structure_size, config.structure
            self.structure = (
                SentenceNodes(size, dtype, name=name)
                if name == "slgen"
                else TreeNodes(size, sizes["concept"], sizes["role"], dtype, name=name)
            )
            self.read_nodes = GatedRead(
                "sentences" if name == "slgen" else "nodes", dtype, name=f"{name}_read"
            )

    def _embed_tokens(self, ids: Int[Array, " row"]) -> Float[Array, "row hidden"]:
        return gather(self.embeddings, ids).astype(jnp.float32)

    def _make_dropout(
        self,
        indices: Grid | PackingIndices,
        shape: tuple[int, ...],
        keys: Array | None,
        first_site: int,
    ) -> Callable[[Array], Array]:
        """Return dropout for flat rows, which uses a new site at each call."""
        sites, rate = count(first_site), self.config.dropout
        if keys is None or not rate:
            return lambda x: x
        return lambda x: (
            x * indices.pack(dropout(jnp.ones((*shape, x.shape[1])), rate, keys, next(sites)))
        )

    def encode(self, batch: Batch, keys: Key[Array, " batch"] | None = None) -> EncoderOutput:
        lead = batch["lead"]
        indices, padding = Grid(len(lead)), jnp.where(lead == PAD, -1e30, 0.0)[:, None, None]
        bias = self.encoder.compute_position_bias(lead.shape[1])
        apply_dropout = self._make_dropout(indices, lead.shape, keys, 0)
        x = self._embed_tokens(lead.ravel())
        for block in self.encoder.blocks:
            x = block(x, indices, bias + padding, apply_dropout)
        x = rms_norm(x) * self.encoder.norm
        layers = [block.cross.project_key_values(x, indices) for block in self.decoder.blocks]
        positions = self.decoder.compute_position_bias(batch["targets"].shape[1])
        nodes = EncoderOutput(None, {}, {})
        if self.config.structure != "off":
            nodes = self.structure(self.embeddings, batch)
        return EncoderOutput(
            Encoding(layers, padding, nodes.content, positions), nodes.inspection, nodes.statistics
        )

    def _compute_output_term(
        self, x: Float[Array, "row hidden"], article: Encoding, indices: PackingIndices
    ) -> Term:
        state = rms_norm(x)
        if article.nodes is not None:
            state += self.read_nodes(state, article.nodes, indices)
        state *= self.decoder.norm * (x.shape[1] ** -0.5 if self.config.architecture.scaled else 1)
        # Both ids map to T5's padding token, which is never written.
        logit_bias = jnp.zeros(self.head.shape[1]).at[jnp.array([PAD, START])].set(-1e9)
        return Term(state, self.head, logit_bias)

    def start(self, encoded: EncoderOutput) -> State:
        article = encoded.content
        batch, heads, dim, _ = article.layers[0].keys.shape
        capacity = article.positions.shape[-1]
        # In float32, since XLA's CPU backend would copy all of a bfloat16 array to update it.
        empty = jnp.zeros((batch, 1, heads * dim * capacity))
        cache = [(empty, empty) for _ in article.layers]
        return State(BeamInvariant(cache), jnp.full((batch, 1, capacity), -1))

    def step(
        self, encoded: EncoderOutput, state: State, token: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam vocab"], State]:
        article, (batch, beam) = encoded.content, token.shape
        step_index, beams = jnp.sum(state.ancestors[0, 0] >= 0), jnp.arange(beam)
        ancestors = state.ancestors.at[:, :, step_index].set(beams)
        # The cache has an entry for each step and beam, and a hypothesis sees its ancestors'.
        is_ancestor = (ancestors[..., None] == beams).reshape(batch, 1, beam, -1)
        bias = materialize(
            jnp.where(
                is_ancestor, jnp.repeat(article.positions[:, step_index, None], beam, -1), -1e30
            )
        )
        cache: list[tuple[Array, Array]] = []

        def update_cache(new: KeyValues) -> KeyValues:
            def write_entries(flat: Array, part: Array, axis: int) -> Array:
                entries = flat.reshape(*part.shape[:axis], -1, *part.shape[axis + 1 :])
                update = jax.lax.dynamic_update_slice_in_dim
                return update(entries, part.astype(flat.dtype), step_index * beam, axis)

            keys, values = state.cache.content[len(cache)]
            cached = KeyValues(
                write_entries(keys, new.keys, 3), write_entries(values, new.values, 2)
            )
            cache.append((cached.keys.reshape(keys.shape), cached.values.reshape(keys.shape)))
            return cached

        x = self._embed_tokens(token.ravel())
        for block, source in zip(self.decoder.blocks, article.layers, strict=True):
            x = block(x, Grid(batch), bias, lambda x: x, (source, article.padding), update_cache)
        term = self._compute_output_term(x, article, PackingIndices.from_grid(token))
        log_probs = compute_log_probs([term], self.dtype)
        return log_probs.reshape(batch, beam, -1), State(BeamInvariant(cache), ancestors)

    def force_targets(
        self,
        encoded: EncoderOutput,
        targets: Int[Array, "batch target"],
        keys: Key[Array, " batch"] | None = None,
        capacity: int | None = None,
    ) -> tuple[Term, PackingIndices]:
        """Return the output term of each target. Given a `capacity`, it skips the padding."""
        article, length = encoded.content, targets.shape[1]
        indices = PackingIndices.from_mask(targets != PAD, capacity)
        previous = shift_targets(targets)
        x, apply_dropout = (
            self._embed_tokens(indices.pack(previous)),
            self._make_dropout(indices, targets.shape, keys, 1000),
        )
        bias = article.positions[:, :length, :length]
        for block, source in zip(self.decoder.blocks, article.layers, strict=True):
            x = block(x, indices, bias, apply_dropout, (source, article.padding))
        return self._compute_output_term(x, article, indices), indices

    def score(
        self,
        encoded: EncoderOutput,
        targets: Int[Array, "batch target"],
        keys: Key[Array, " batch"] | None = None,
        capacity: int | None = None,
    ) -> Float[Array, "batch target"]:
        term, indices = self.force_targets(encoded, targets, keys, capacity)
        scores = compute_log_likelihoods([term], indices.pack(targets), self.dtype)
        return jnp.where(targets != PAD, indices.unpack(scores), 0)
