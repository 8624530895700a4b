"""Reductions over a large vocabulary: the softmax's parts, and a search's top tokens."""

from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from hlgen_jax.ops.fusion import concatenate, find_top_k, materialize
from hlgen_jax.runtime import xla

_FOLD_COUNT = 16


def _fold_rows(combine: Any, x: Array) -> Array | None:
    """Combine a long row's equal parts elementwise, and append the remainder.

    XLA's CPU backend vectorises that, and not a reduction. Return None where it would not help.
    """
    width = x.shape[-1] // _FOLD_COUNT
    if width < _FOLD_COUNT or not xla.targets_cpu():
        return None
    *parts, remainder = jnp.split(x, [width * (index + 1) for index in range(_FOLD_COUNT)], -1)
    return concatenate([reduce(combine, parts), remainder], -1)


def reduce_rows(combine: Any, x: Float[Array, "*rows vocab"]) -> Float[Array, "*rows 1"]:
    """`combine.reduce` over the last axis."""
    folded = _fold_rows(combine, x)
    return combine.reduce(x if folded is None else folded, -1, keepdims=True)


def find_top_tokens(
    x: Float[Array, "batch beam vocab"], k: int
) -> tuple[Float[Array, "batch k"], Int[Array, "batch k"], Int[Array, "batch k"]]:
    """Return the `k` largest values in each document, with their beams and their tokens."""
    batch_size, _, vocabulary_size = x.shape
    maxima = _fold_rows(jnp.maximum, x)
    if maxima is None or k > maxima.shape[-1]:
        values, best = find_top_k(x.reshape(batch_size, -1), k)
        return values, *jnp.divmod(best, vocabulary_size)
    # They all lie in the `k` folded columns that have the highest maxima.
    _, top_columns = find_top_k(maxima.reshape(batch_size, -1), k)
    beams, columns = jnp.divmod(top_columns[..., None], maxima.shape[-1])
    width, folds = vocabulary_size // _FOLD_COUNT, jnp.arange(_FOLD_COUNT)
    tokens = columns + width * jnp.where(columns < width, folds, _FOLD_COUNT - 1)
    is_repeat = (columns >= width) & (folds > 0)  # A column of the remainder has one token.
    documents = jnp.arange(batch_size)[:, None]
    candidates = jnp.where(is_repeat, -jnp.inf, x[documents[..., None], beams, tokens])
    values, best = find_top_k(candidates.reshape(batch_size, -1), k)
    best_beams = beams[documents, best // _FOLD_COUNT, 0]
    return values, best_beams, tokens.reshape(batch_size, -1)[documents, best]


def compute_exponentials(logits: Float[Array, "row vocab"]) -> tuple[Array, Array, Array]:
    """Return `exp(logits - maximum)`, its sum in each row, and each row's maximum."""
    maximum = reduce_rows(jnp.maximum, logits)
    values = materialize(jnp.exp(logits - maximum))
    return values, reduce_rows(jnp.add, values), maximum


def logsumexp(logits: Float[Array, "row vocab"]) -> Float[Array, "row 1"]:
    """`jax.nn.logsumexp` of each row."""
    _, total, maximum = compute_exponentials(logits)
    return maximum + jnp.log(total)


@jax.custom_vjp
def select_log_probs(
    logits: Float[Array, "row vocab"], targets: Int[Array, " row"]
) -> Float[Array, " row"]:
    """Return `log_softmax` at `targets`. Autodiff would read the logits twice as often."""
    return _run_forward(logits, targets)[0]


def _run_forward(logits: Array, targets: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    normaliser = logsumexp(logits)[:, 0]
    return logits[jnp.arange(len(targets)), targets] - normaliser, (logits, normaliser, targets)


def _run_backward(residuals: tuple[Array, Array, Array], grad: Array) -> tuple[Array, None]:
    logits, normaliser, targets = residuals
    is_target = targets[:, None] == jnp.arange(logits.shape[1])
    return (is_target - jnp.exp(logits - normaliser[:, None])) * grad[:, None], None


select_log_probs.defvjp(_run_forward, _run_backward)
