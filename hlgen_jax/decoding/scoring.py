"""The log-probability of each token of a given headline, by teacher forcing."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from flax import struct
from jaxtyping import Array, Float, PyTree

from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.buckets import pad_rows
from hlgen_jax.data.text.vocabulary import END, PAD, START
from hlgen_jax.models.base.protocol import Batch, HeadlineModel
from hlgen_jax.models.base.tokenizer import TokenizerAdapter

# Padded target lengths, with the end token. The last fits the longest headline of any search.
_TARGET_LENGTHS = 33, 65, 257


class TeacherForcing(struct.PyTreeNode):
    """A `runner.Program` that returns the log-probability of each of the batch's `targets`."""

    def __call__(
        self, model: HeadlineModel, params: PyTree, batch: Batch
    ) -> Float[Array, "batch target"]:
        apply: Any = partial(model.apply, {"params": params})
        return apply(apply(batch, method="encode"), batch["targets"], method="score")


def encode_target(adapter: TokenizerAdapter, headline: object) -> list[int]:
    """Return the ids of a headline's text or of its token strings, followed by the end token."""
    if isinstance(headline, str):
        ids = adapter.encode_headline(headline)
    elif isinstance(headline, Sequence) and all(isinstance(token, str) for token in headline):
        ids = [adapter.token_ids.get(token, PAD) for token in headline]
        for token, token_id in zip(headline, ids, strict=True):
            if token_id in (PAD, START, END):
                raise UserError(f"the token {token!r} is not in the model's output vocabulary")
    else:
        raise UserError("the headline is neither a string nor a sequence of token strings")
    if len(ids) >= _TARGET_LENGTHS[-1]:
        raise UserError(f"the headline has {len(ids)} tokens, above {_TARGET_LENGTHS[-1] - 1}")
    return [*ids, END]


def pad_targets(targets: Sequence[Sequence[int]]) -> np.ndarray:
    """Return `targets` as a matrix with one of a few widths, so that few programs compile."""
    width = _TARGET_LENGTHS[np.searchsorted(_TARGET_LENGTHS, max(map(len, targets)))]
    return pad_rows(list(map(np.array, targets)), (len(targets), width), np.int32)
