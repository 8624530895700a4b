"""The search programs: a plain beam search, and one under a tokenizer adapter's constraints."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PyTree

from hlgen_jax.config import DecodeConfig
from hlgen_jax.data.text.vocabulary import END, PAD, START
from hlgen_jax.decoding.beam import DecodingCallbacks, Hypotheses, run_beam_search
from hlgen_jax.models.base.protocol import Batch, HeadlineModel, select_rows
from hlgen_jax.models.base.tokenizer import TokenizerAdapter
from hlgen_jax.runtime import xla

Step = Callable[[PyTree, Array], tuple[Array, PyTree]]


class PlainSearch(struct.PyTreeNode):
    """A `runner.Program` that follows the model's distribution. Subclasses change its callbacks."""

    length_exponent: Any
    beam_size: int = struct.field(pytree_node=False)
    max_length: int = struct.field(pytree_node=False)
    adapter: TokenizerAdapter = struct.field(pytree_node=False)

    @classmethod
    def from_config(
        cls, config: DecodeConfig, adapter: TokenizerAdapter, **fields: Any
    ) -> "PlainSearch":
        """Return the search that `config` describes, with a subclass's other `fields`."""
        return cls(float(config.length_penalty), config.beam, config.max_tokens, adapter, **fields)

    def get_limits(self) -> tuple:
        """Return the maximum word and character counts, on which a model may condition."""
        unlimited = self.adapter.constraints
        return unlimited.max_word_count, unlimited.max_char_count

    def make_callbacks(self, step: Step, batch: Batch, indices: Array | slice) -> DecodingCallbacks:
        """Return the callbacks for the rows of `batch` at `indices`, given the model's `step`."""
        token_ids = jnp.arange(len(self.adapter.vocabulary))
        is_output = (token_ids != PAD) & (token_ids != START)

        def mask_tokens(tokens: Array, length: Array) -> Array:
            return jnp.where(length < self.max_length, is_output, token_ids == END)

        return DecodingCallbacks(step, mask_tokens)

    def __call__(self, model: HeadlineModel, params: PyTree, batch: Batch) -> Hypotheses:
        apply: Any = partial(model.apply, {"params": params})
        valid_mask = batch["request_mask"]
        targets = jnp.zeros((len(valid_mask), self.max_length + 1), jnp.int32)
        limits = jnp.array(self.get_limits())
        encoded = apply({**batch, "limits": limits, "targets": targets}, method="encode")

        def make_callbacks(indices: Array | slice) -> DecodingCallbacks:
            selected = encoded.replace(content=select_rows(encoded.content, indices))
            return self.make_callbacks(partial(apply, selected, method="step"), batch, indices)

        return run_beam_search(
            make_callbacks,
            apply(encoded, method="start"),
            valid_mask,
            self.beam_size,
            self.max_length,
            self.length_exponent,
            xla.count_search_parts(len(valid_mask)) if model.separable else 1,
        )


class ConstrainedSearch(PlainSearch):
    """The default search. The batch has each row's `usable` tokens and log-probability `bias`."""

    constraints: Any

    def get_limits(self) -> tuple:
        return self.constraints.max_word_count, self.constraints.max_char_count

    def make_callbacks(self, step: Step, batch: Batch, indices: Array | slice) -> DecodingCallbacks:
        mask_inputs = {name: batch[name][indices] for name in self.adapter.mask_inputs}
        bias = batch["bias"][indices][:, None]

        def run_biased_step(state: PyTree, tokens: Array) -> tuple[Array, PyTree]:
            log_probs, state = step(state, tokens)
            return self.adapter.filter_log_probs(self.constraints, log_probs) + bias, state

        mask_tokens = self.adapter.make_token_mask(self.constraints, mask_inputs)
        return DecodingCallbacks(run_biased_step, mask_tokens)
