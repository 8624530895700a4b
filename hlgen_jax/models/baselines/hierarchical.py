"""Seq2Seq_hie and Seq2Seq_hie+att (Li et al. 2015), baselines of Zhang et al. 2020."""

import jax.numpy as jnp
from jaxtyping import Array, Key

from hlgen_jax.layers.dropout import dropout
from hlgen_jax.layers.gru import PackedGRU
from hlgen_jax.models.base.protocol import Batch, EncoderOutput
from hlgen_jax.models.base.recurrent import Encoding, RecurrentModel, encode_words
from hlgen_jax.models.baselines.config import HierarchicalConfig


class Hierarchical(RecurrentModel):
    """A GRU encodes each sentence, and a second GRU encodes their sequence."""

    config: HierarchicalConfig

    def setup_encoder(self) -> None:
        hidden, dtype = self.config.hidden_size, self.dtype
        self.encoder = [PackedGRU(hidden, dtype), PackedGRU(hidden, dtype)]
        self.sentence_encoder = PackedGRU(hidden, dtype)

    def encode(self, batch: Batch, keys: Key[Array, " batch"] | None = None) -> EncoderOutput:
        mask = batch["sentence_mask"]
        vectors, _ = encode_words(self.encoder, self.words, batch)
        vectors = dropout(vectors, self.config.dropout, keys, site=0)

        # Each document is a lane, and its sentences are the words of that lane.
        counts, slots = mask.sum(1), jnp.arange(mask.size).reshape(mask.T.shape)
        flat, steps = vectors.swapaxes(0, 1).reshape(mask.size, -1), counts.max()
        states = self.sentence_encoder(flat, slots, slots < len(mask), steps)
        sentences = states[slots.T]
        document = jnp.take_along_axis(sentences, jnp.maximum(counts - 1, 0)[:, None, None], 1)
        if not self.config.attention:
            sentences, mask = document, mask[:, :1]  # Every c_t is then the document vector.
        return EncoderOutput(Encoding(sentences, mask, document), inspection={}, statistics={})
