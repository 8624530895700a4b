"""Seeded sampling, as a plain search with one hypothesis whose next token is drawn at random."""

import hashlib
import json
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, Key

from hlgen_jax.core.documents import Document
from hlgen_jax.decoding.beam import DecodingCallbacks
from hlgen_jax.decoding.search import PlainSearch, Step
from hlgen_jax.models.base.protocol import Batch
from hlgen_jax.ops.fusion import find_top_k


def derive_key_data(seed: int, document: Document, sample_count: int) -> np.ndarray:
    """Return two uint32 for each sample, which depend only on `seed`, the text and its index."""
    stream = hashlib.shake_256(json.dumps([seed, document.sentences]).encode())
    return np.frombuffer(stream.digest(8 * sample_count), "<u4").reshape(sample_count, 2)


def draw_tokens(
    keys: Key[Array, " batch"],
    log_probs: Float[Array, "batch vocab"],
    temperature: Float[Array, ""] | float,
    top_k: int | None,
    top_p: Float[Array, ""] | float,
) -> Int[Array, " batch"]:
    """Draw one token per row, after applying `temperature`, then `top_k`, then `top_p`."""
    logits = log_probs / temperature
    if top_k and top_k < logits.shape[-1]:
        logits = jnp.where(logits >= find_top_k(logits, top_k)[0][:, -1:], logits, -jnp.inf)
    probabilities = jax.nn.softmax(logits)
    perturbed = logits + jax.vmap(lambda key: jax.random.gumbel(key, logits.shape[1:]))(keys)

    # The Gumbel-max trick within the nucleus, without sorting the vocabulary. If the maximum lies
    # outside the nucleus, so does every token that is no more probable: retry among the others.
    def draw_among(mask: Array) -> tuple[Array, Array, Array]:
        tokens = jnp.argmax(jnp.where(mask, perturbed, -jnp.inf), -1)
        more_probable = logits > jnp.take_along_axis(logits, tokens[:, None], -1)
        is_rejected = jnp.sum(probabilities, -1, where=more_probable) >= top_p
        return tokens, is_rejected, jnp.where(is_rejected[:, None], more_probable, mask)

    first_draw = draw_among(jnp.ones(logits.shape, bool))
    return jax.lax.while_loop(
        lambda draw: draw[1].any(), lambda draw: draw_among(draw[2]), first_draw
    )[0]


class SamplingSearch(PlainSearch):
    """Needs a `beam_size` of 1, and each row's `key_data` in the batch."""

    temperature: Any
    top_p: Any
    top_k: int | None = struct.field(pytree_node=False)

    def make_callbacks(self, step: Step, batch: Batch, indices: Array | slice) -> DecodingCallbacks:
        keys = jax.random.wrap_key_data(batch["key_data"][indices], impl="threefry2x32")

        def draw_next_tokens(log_probs: Array, length: Array) -> Array:
            step_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, length)
            settings = self.temperature, self.top_k, self.top_p
            return draw_tokens(step_keys, log_probs[:, 0], *settings)[:, None]

        return super().make_callbacks(step, batch, indices)._replace(draw_tokens=draw_next_tokens)
