"""The Flax module that the trainer and the search expect of every model family."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from flax import struct
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int, Key, PyTree

from hlgen_jax.config import Experiment
from hlgen_jax.data.text.vocabulary import PAD, START, Vocabularies
from hlgen_jax.models.base.tokenizer import TokenizerAdapter

Batch = Mapping[str, Array]
# The Flax collection in which `step` sows its attention to "words", "sentences" or "nodes", and the
# fraction of each token's probability that is "copied". Only `explain` computes it.
INTERMEDIATES = "intermediates"


@struct.dataclass
class EncoderOutput:
    """An encoded batch. All the beams of a document read the same one."""

    # What the model's decoder reads.
    content: Any
    # Named arrays for `explain` and for a loss term, such as the learned graph.
    inspection: dict[str, Array]
    # Named (sum, count) pairs; training logs each ratio.
    statistics: dict[str, tuple[Array, Array]]


class BeamInvariant(NamedTuple):
    """A part of a state or an encoder output that the search does not reindex."""

    content: Any


def select_rows(tree: PyTree, *index: Array | slice) -> PyTree:
    """Return `tree` with each array indexed by `index`, except the `BeamInvariant`."""

    def is_invariant(x: object) -> bool:
        return isinstance(x, BeamInvariant)

    return jax.tree.map(lambda x: x if is_invariant(x) else x[index], tree, is_leaf=is_invariant)


def shift_targets(targets: Int[Array, "batch target"]) -> Int[Array, "batch target"]:
    """Return the decoder's input at each target position."""
    return jnp.pad(targets[:, :-1], [(0, 0), (1, 0)], constant_values=START)


class HeadlineModel(nn.Module):
    """A pure encoder and decoder. `keys` turn dropout on, with one key for each document."""

    # The family's `ModelConfig`, and the size of each vocabulary.
    config: Any
    sizes: Mapping[str, int]
    dtype: DTypeLike = jnp.float32

    tokenizer_adapter_class: ClassVar[type[TokenizerAdapter]] = TokenizerAdapter
    # For an embedding table that is read through `embed`: the batch array that holds its ids. The
    # trainer then updates only those rows.
    tables: ClassVar[Mapping[str, str]] = {}
    # Whether the encoder's content, except any `BeamInvariant`, leads with the batch axis, and the
    # state has no `BeamInvariant`. A search on a CPU can then drop finished documents.
    separable: ClassVar[bool] = False

    @classmethod
    def from_config(
        cls, config: Experiment, vocabularies: Vocabularies, dtype: DTypeLike, **attributes: Any
    ) -> "HeadlineModel":
        """Return the model of `config`. A subclass that declares more `attributes` passes them."""
        sizes = {name: len(vocabulary) for name, vocabulary in vocabularies.items()}
        return cls(config.model, sizes, dtype, **attributes)

    @nn.nowrap
    def read_pretrained_params(self, vocabularies: Vocabularies) -> dict[str, Any]:
        """Return, on the host, the top-level parameters that replace the initial ones."""
        return {}

    @nn.nowrap
    def cast_params(self, params: PyTree[Array], dtype: DTypeLike) -> PyTree[Array]:
        """Return `params` as a search in `dtype` should receive them."""
        return params

    def encode(self, batch: Batch, keys: Key[Array, " batch"] | None = None) -> EncoderOutput:
        """Read the packed features that the model's config asks for.

        A search adds `limits`, the most words and characters, on which a model may condition.
        Its `targets` are only padding, as long as the longest headline.
        """
        raise NotImplementedError

    def start(self, encoded: EncoderOutput) -> PyTree[Array]:
        """Return the initial state. Its arrays lead with (batch, 1): the second is the beam."""
        raise NotImplementedError

    def step(
        self, encoded: EncoderOutput, state: PyTree[Array], token: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam vocab"], PyTree[Array]]:
        """Return the log-probabilities of the token after `token`, and the next state."""
        raise NotImplementedError

    def score(
        self,
        encoded: EncoderOutput,
        targets: Int[Array, "batch target"],
        keys: Key[Array, " batch"] | None = None,
    ) -> Float[Array, "batch target"]:
        """Return the log-probability of each target given those before it, and 0 at padding.

        The default scans `step`. Override it to apply dropout, or to score all positions at once.
        """

        def score_position(model: HeadlineModel, state: PyTree, pair: Array) -> tuple[Any, Array]:
            log_probs, state = model.step(encoded, state, pair[:, :1])
            return state, jnp.take_along_axis(log_probs[:, 0], pair[:, 1:], 1)[:, 0]

        scan = nn.scan(
            score_position,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=1,
            out_axes=1,
        )
        pairs = jnp.stack([shift_targets(targets), targets], -1)
        _, scores = scan(self, self.start(encoded), pairs)
        return jnp.where(targets != PAD, scores, 0)

    def __call__(
        self, batch: Batch, keys: Key[Array, " batch"] | None = None
    ) -> tuple[Float[Array, "batch target"], EncoderOutput]:
        """Encode, then score `batch["targets"]`."""
        encoded = self.encode(batch, keys)
        return self.score(encoded, batch["targets"], keys), encoded


class PackedModel(HeadlineModel):
    """Its `score` also takes a `capacity` for the batch's unpadded targets, and skips padding."""

    def __call__(
        self, batch: Batch, keys: Key[Array, " batch"] | None = None
    ) -> tuple[Float[Array, "batch target"], EncoderOutput]:
        encoded = self.encode(batch, keys)
        capacity = len(batch["target_room"]) or None
        return self.score(encoded, batch["targets"], keys, capacity), encoded  # type: ignore[call-arg]
