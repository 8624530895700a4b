"""A two-dimensional RNN over all sentence pairs at once, along the grid's wavefront.

Each word p of the batch has a lane, and a step moves it one column q along its document. It runs
one step behind the word before it in its sentence, whose state is then the cell above. States are
zeroed at sentence borders, so one grid holds every pair's grid. A scan or a GPU kernel runs it.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int, Shaped

from hlgen_jax.core.errors import UserError
from hlgen_jax.ops.fusion import materialize, transpose_matrix
from hlgen_jax.ops.matmul import dot
from hlgen_jax.ops.wavefront_scan import scan_wavefront
from hlgen_jax.runtime import xla

# The kernel keeps each weight's gradient in one of a thread's 255 registers.
_MAX_WEIGHT_COUNT = 200
# A tile of 128 lanes holds whole sentences, so longer ones would leave most of its lanes unused.
_MAX_SENTENCE_TOKENS = 96
_HOPPER = xla.Target("gpu", 9)


def selects_kernel(weight_count: int, longest_sentence: int) -> bool:
    """Whether to run the kernel: as `HLGEN_WAVEFRONT` says, or else on an H100 or H200."""
    choice = os.environ.get("HLGEN_WAVEFRONT", "")
    if choice not in ("", "scan", "pallas"):
        raise UserError(f"HLGEN_WAVEFRONT must be scan or pallas, got {choice!r}.")
    fits = longest_sentence <= _MAX_SENTENCE_TOKENS
    if choice == "pallas" and not fits:
        raise UserError(
            f"HLGEN_WAVEFRONT=pallas needs text.max_sentence_tokens <= {_MAX_SENTENCE_TOKENS}, "
            f"got {longest_sentence}."
        )
    if choice:
        return choice == "pallas"
    return fits and weight_count <= _MAX_WEIGHT_COUNT and xla.get_target() == _HOPPER


def _gather(x: Array, indices: tuple[Array, Array, Array]) -> Array:
    """`x[indices]`. XLA's GPU backend would store all three indices, where it fuses a flat one."""
    if xla.targets_cpu() or x.size >= 2**31:
        return x.at[indices].get(mode="promise_in_bounds")
    flat_index = (indices[0] * x.shape[1] + indices[1]) * x.shape[2] + indices[2]
    return x.ravel().at[flat_index].get(mode="promise_in_bounds", wrap_negative_indices=False)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def skew(
    grid: Shaped[Array, "batch word word"], offsets: Int[Array, "batch word"], step_count: int
) -> Shaped[Array, "step batch word"]:
    """Return `grid[document, q, p]` at `[q + offsets[document, p], document, p]`.

    The other entries are arbitrary and must get no gradient, so that the gradient is a gather too.
    """
    batch_size, width = offsets.shape
    columns = jnp.clip(jnp.arange(step_count)[:, None, None] - offsets, 0, width - 1)
    indices = jnp.arange(batch_size)[:, None], columns, jnp.arange(width)
    return _gather(grid, indices)


def unskew(
    skewed: Shaped[Array, "step batch word"], offsets: Int[Array, "batch word"]
) -> Shaped[Array, "batch word word"]:
    """The inverse of `skew`."""
    batch_size, width = offsets.shape
    steps = jnp.arange(width)[:, None] + offsets[:, None]
    indices = steps, jnp.arange(batch_size)[:, None, None], jnp.arange(width)
    return _gather(skewed, indices)


def _run_skew_forward(grid: Array, offsets: Array, step_count: int) -> tuple[Array, Any]:
    return skew(grid, offsets, step_count), offsets


skew.defvjp(_run_skew_forward, lambda _, offsets, grad: (unskew(grad, offsets), None))


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _compute_skewed_products(words: Array, offsets: Array, step_count: int, dtype: Any) -> Array:
    """`skew(words @ words.mT)`. By symmetry its gradient is one matmul, and autodiff's is two."""
    words = materialize(words)
    products = dot(words, transpose_matrix(words.astype(dtype)), dtype)
    return skew(products, offsets, step_count)


def _run_products_forward(words: Array, offsets: Array, step_count: int, dtype: Any) -> Any:
    return _compute_skewed_products(words, offsets, step_count, dtype), (words, offsets)


def _run_products_backward(step_count: int, dtype: Any, residuals: Any, grad: Array) -> Any:
    words, offsets = residuals
    grad = materialize(unskew(grad, offsets))
    return dot(grad + transpose_matrix(grad), words, dtype), None


_compute_skewed_products.defvjp(_run_products_forward, _run_products_backward)


def run_wavefront(
    cell: Callable[..., Any],
    weights: tuple[Float[Array, "gates input"], Float[Array, "unit neighbour"]],
    words: Float[Array, "batch word dim"],
    word_inputs: Float[Array, "batch word size"],
    offsets: Int[Array, "batch word"],
    ends: Int[Array, "batch sentence"],
    longest_sentence: int,
    dtype: DTypeLike,
) -> Float[Array, "batch sentence sentence unit"]:
    """Run a two-dimensional RNN over each pair of sentences, and return its last state.

    For the words p and q, `cell` is given the gates
    `weights[0] @ [left, top, diagonal, word_inputs[p], word_inputs[q], words[p] · words[q], 1]`,
    those three neighbouring states, and a function that multiplies three states by `weights[1]`.
    """
    batch_size, width = offsets.shape
    step_count = width + longest_sentence - 1
    word_inputs = word_inputs.reshape(offsets.size, -1).T
    products = _compute_skewed_products(words, offsets, step_count, dtype).reshape(step_count, -1)
    # A pair's last state is in the lane of i's last word, at the step where it meets j's last word.
    corner_steps = jnp.take_along_axis(offsets, ends, 1)[:, :, None] + ends[:, None]
    corner_lanes = (jnp.arange(batch_size)[:, None] * width + ends)[:, :, None]
    if not selects_kernel(sum(matrix.size for matrix in weights), longest_sentence):
        states = scan_wavefront(
            cell, weights, word_inputs, products, offsets, corner_steps.max() + 1
        )
        return states[corner_steps, :, corner_lanes]

    from hlgen_jax.ops.wavefront_kernel import run_wavefront_kernel

    def skew_columns(values: Array) -> Array:
        """Return column q's value at each step and lane."""
        grid = jnp.broadcast_to(values.reshape(batch_size, width, 1), (batch_size, width, width))
        return skew(grid, offsets, step_count).reshape(step_count, -1)

    return run_wavefront_kernel(
        cell,
        weights,
        lane_inputs=word_inputs,
        step_inputs=[*map(skew_columns, word_inputs), products],
        has_left=skew_columns(offsets > 0),
        offsets=offsets,
        corners=(corner_steps, corner_lanes),
        longest_sentence=longest_sentence,
        approximate=dtype != jnp.float32,
    )
