"""SLGen's decoder (Zhang et al. 2020, Eq. 11) and word encoder, which other families reuse."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int, Key

from hlgen_jax.config import Experiment, TextConfig
from hlgen_jax.data.text.vocabulary import PAD, Vocabularies
from hlgen_jax.layers.decoder import AttentiveGRU, Softmax
from hlgen_jax.layers.dropout import dropout
from hlgen_jax.layers.embedding import TableRows, embed
from hlgen_jax.layers.gru import PackedGRU, run_directions
from hlgen_jax.layers.linear import weight
from hlgen_jax.models.base.protocol import (
    INTERMEDIATES,
    Batch,
    EncoderOutput,
    HeadlineModel,
    shift_targets,
)
from hlgen_jax.ops.fusion import concatenate


class Encoding(NamedTuple):
    """What the decoder attends to (SLGen's s_i^g), and the document vector c that starts it."""

    values: Float[Array, "batch position hidden"]
    mask: Bool[Array, "batch position"]
    document: Float[Array, "batch 1 hidden"]


def encode_words(
    encoder: Sequence[PackedGRU], table: Array | TableRows, batch: Batch
) -> tuple[Float[Array, "batch sentence dim"], Float[Array, "batch word dim"]]:
    """Return h_i for each sentence and h_it for each word, from a forward and a backward GRU."""
    embeddings = embed(table, batch["distinct_words"])
    lanes = batch["lane_words"], batch["lane_starts"], batch["lane_steps"]
    states = run_directions(encoder, embeddings, *lanes)
    words = [direction[slots] for direction, slots in zip(states, batch["word_slots"], strict=True)]
    last = [direction[batch["sentence_slots"]] for direction in states]
    return concatenate(last, -1), concatenate(words, -1)


class RecurrentModel(HeadlineModel):
    """An attentive GRU decoder. A subclass's `encode` gives it an `Encoding`.

    Its config has `embedding_size`, `hidden_size` and `dropout`.
    """

    text: TextConfig = TextConfig()

    tables: ClassVar = {"source_embeddings": "distinct_words", "headline_embeddings": "targets"}

    separable: ClassVar = True
    attends_to: ClassVar = "sentences"

    @classmethod
    def from_config(
        cls, config: Experiment, vocabularies: Vocabularies, dtype: DTypeLike, **attributes: Any
    ) -> HeadlineModel:
        return super().from_config(config, vocabularies, dtype, text=config.text, **attributes)

    def setup_encoder(self) -> None:
        """Create the layers of `encode`."""
        raise NotImplementedError

    def setup(self) -> None:
        hidden, embedding = self.config.hidden_size, self.config.embedding_size
        self.words = weight(self, "source_embeddings", self.sizes["source"], embedding)
        self.setup_encoder()
        self.outputs = weight(self, "headline_embeddings", self.sizes["headline"], embedding)
        self.decoder = AttentiveGRU(embedding, hidden, self.dtype)
        self.softmax = Softmax(hidden, self.sizes["headline"], self.dtype)

    def start(self, encoded: EncoderOutput) -> Float[Array, "batch 1 hidden"]:
        return encoded.content.document

    def step(
        self,
        encoded: EncoderOutput,
        state: Float[Array, "batch beam hidden"],
        token: Int[Array, "batch beam"],
    ) -> tuple[Float[Array, "batch beam vocab"], Float[Array, "batch beam hidden"]]:
        values, mask, _ = encoded.content
        state, attention = self.decoder.step(state, self.outputs[token], values, mask)
        if values.shape[1] > 1:
            self.sow(INTERMEDIATES, self.attends_to, attention)
        return self.softmax(state), state

    def score(
        self,
        encoded: EncoderOutput,
        targets: Int[Array, "batch target"],
        keys: Key[Array, " batch"] | None = None,
    ) -> Float[Array, "batch target"]:
        values, mask, document = encoded.content
        valid_mask, rate = targets != PAD, self.config.dropout
        previous = shift_targets(targets)
        words = dropout(embed(self.outputs, previous), rate, keys, site=1)
        states = self.decoder.unroll(document, words, values, mask, valid_mask.sum(1).max())
        return self.softmax.score(dropout(states, rate, keys, site=2), targets, valid_mask)
