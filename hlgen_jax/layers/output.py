"""A softmax over a sum of linear terms (Takase et al. 2016, Eq. 3), for a large vocabulary."""

from collections.abc import Sequence
from typing import NamedTuple

from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.ops.matmul import matmul
from hlgen_jax.ops.softmax import logsumexp, select_log_probs


class Term(NamedTuple):
    """`inputs @ kernel + bias`, in the rows where it is `present`."""

    inputs: Float[Array, "row dim"]
    kernel: Float[Array, "dim vocab"]
    bias: Float[Array, " vocab"]
    present: Bool[Array, " row"] | None = None


def compute_logits(terms: Sequence[Term], dtype: DTypeLike) -> Float[Array, "row vocab"]:
    """The sum of the terms."""
    values = []
    for inputs, kernel, bias, present in terms:
        weight = 1 if present is None else present[:, None]
        values.append(matmul(inputs * weight, kernel, dtype) + bias * weight)
    return sum(values[1:], values[0])


def compute_log_probs(terms: Sequence[Term], dtype: DTypeLike) -> Float[Array, "row vocab"]:
    """The log-softmax of the terms' sum, for a search."""
    logits = compute_logits(terms, dtype)
    return logits - logsumexp(logits)


def compute_log_likelihoods(
    terms: Sequence[Term], targets: Int[Array, " row"], dtype: DTypeLike
) -> Float[Array, " row"]:
    """The log-probability of each row's target."""
    return select_log_probs(compute_logits(terms, dtype), targets)
