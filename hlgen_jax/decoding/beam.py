"""Batched beam search over a step function and an opaque state."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

from hlgen_jax.data.text.vocabulary import END, PAD, START
from hlgen_jax.models.base.protocol import select_rows
from hlgen_jax.ops.fusion import find_top_k, materialize
from hlgen_jax.ops.softmax import find_top_tokens

# Few searches finish within the first round's steps. After that, some finish in every round.
_FIRST_ROUND_STEPS, _ROUND_STEPS = 8, 2


class Hypotheses(NamedTuple):
    """Padded tokens without the end token, best first. A score of -inf marks an empty slot."""

    tokens: Int[Array, "batch beam target"]
    scores: Float[Array, "batch beam"]


class DecodingCallbacks(NamedTuple):
    """The model and the token masks for a set of documents."""

    # `step(state, last_tokens)` returns log-probabilities and the next state.
    step: Callable[[PyTree, Array], tuple[Array, PyTree]]
    # `mask_tokens(tokens, length)` returns the mask of the tokens that may come next.
    mask_tokens: Callable[[Array, Array], Array]
    # `draw_tokens(masked_log_probs, length)` returns the only token that may come next.
    draw_tokens: Callable[[Array, Array], Array] | None = None


class _SearchState(NamedTuple):
    model_state: PyTree
    alive: Hypotheses
    finished: Hypotheses
    is_active: Array


def _advance_search(
    search: _SearchState,
    length: Array,
    callbacks: DecodingCallbacks,
    length_exponent: Array | float,
) -> _SearchState:
    """Extend the alive hypotheses, which have `length` tokens, by one token."""
    state, alive, finished, is_active = search
    rows = jnp.arange(len(is_active))[:, None]
    beam_size = alive.scores.shape[1]
    last_tokens = jnp.where(length > 0, alive.tokens[..., length - 1], START)
    log_probs, state = callbacks.step(state, last_tokens)
    token_ids = jnp.arange(log_probs.shape[-1])
    mask = jnp.broadcast_to(callbacks.mask_tokens(alive.tokens, length), log_probs.shape)
    if callbacks.draw_tokens:
        drawn_tokens = callbacks.draw_tokens(jnp.where(mask, log_probs, -jnp.inf), length)
        mask = token_ids == drawn_tokens[..., None]
    divisor = (length + 1.0) ** length_exponent

    may_end = is_active[:, None] & mask[..., END]
    end_scores = jnp.where(may_end, (alive.scores + log_probs[..., END]) / divisor, -jnp.inf)
    ended = Hypotheses(alive.tokens, end_scores)
    pool = jax.tree.map(lambda *arrays: jnp.concatenate(arrays, 1), finished, ended)
    # A greedy search keeps its latest finished hypothesis, in case a limit allows no later one.
    priorities = pool.scores if beam_size > 1 else jnp.isfinite(pool.scores) * jnp.array([1.0, 2.0])
    finished = select_rows(pool, rows, find_top_k(priorities, beam_size)[1])

    may_continue = mask & (token_ids != END)
    totals = materialize(jnp.where(may_continue, alive.scores[..., None] + log_probs, -jnp.inf))
    scores, parents, next_tokens = find_top_tokens(totals, beam_size)
    tokens, state = select_rows((alive.tokens, state), rows, parents)
    alive = Hypotheses(tokens.at[..., length].set(next_tokens, mode="drop"), scores)
    thresholds = (finished.scores if beam_size > 1 else end_scores)[:, -1]
    is_active &= scores[:, 0] / divisor > thresholds
    return _SearchState(state, alive, finished, is_active)


def _loop_while_active(
    body: Callable[[Array, _SearchState], tuple[Array, _SearchState]],
    search: _SearchState,
    start_length: Array | int,
    stop_length: Array | int,
) -> _SearchState:
    """Repeat `body(length, search)` until no document is active or `length` is `stop_length`."""
    return jax.lax.while_loop(
        lambda carry: carry[1].is_active.any() & (carry[0] < stop_length),
        lambda carry: body(*carry),
        (jnp.int32(start_length), search),
    )[1]


def run_beam_search(
    make_callbacks: Callable[[Array | slice], DecodingCallbacks],
    state: PyTree,
    valid_mask: Bool[Array, " batch"],
    beam_size: int,
    max_length: int,
    length_exponent: Float[Array, ""] | float,
    part_count: int = 1,
) -> Hypotheses:
    """Return the best hypotheses, by log-probability / (token count + 1) ** `length_exponent`.

    A document stops, independently of the others, once its best alive hypothesis scores below all
    of its finished ones. A `beam_size` of 1 is greedy: it stops when END is the likeliest token.

    With a `part_count` above 1 the search runs in rounds, with the same result. Each round gathers
    the active documents into as few parts as possible, and passes each part's document indices to
    `make_callbacks`.
    """

    def run_steps(
        search: _SearchState, indices: Array | slice, start: Array | int, stop: Array | int
    ) -> _SearchState:
        callbacks = make_callbacks(indices)

        def run_step(length: Array, search: _SearchState) -> tuple[Array, _SearchState]:
            return length + 1, _advance_search(search, length, callbacks, length_exponent)

        return _loop_while_active(run_step, search, start, stop)

    def run_round(length: Array, search: _SearchState) -> tuple[Array, _SearchState]:
        parts = jnp.argsort(~search.is_active, stable=True).reshape(part_count, -1)
        stop = jnp.minimum(jnp.maximum(length + _ROUND_STEPS, _FIRST_ROUND_STEPS), max_length + 1)

        def run_part(part_index: Array, search: _SearchState) -> _SearchState:
            indices = parts[part_index]
            updates = run_steps(select_rows(search, indices), indices, length, stop)
            return jax.tree.map(lambda array, rows: array.at[indices].set(rows), search, updates)

        active_part_count = -(-search.is_active.sum() // parts.shape[1])
        return stop, jax.lax.fori_loop(0, active_part_count, run_part, search)

    shape = len(valid_mask), beam_size
    empty = Hypotheses(jnp.full((*shape, max_length), PAD), jnp.full(shape, -jnp.inf, jnp.float32))
    initial = _SearchState(
        model_state=jax.tree.map(lambda x: jnp.repeat(x, beam_size, 1), state),
        alive=empty._replace(scores=empty.scores.at[:, 0].set(0)),
        finished=empty,
        is_active=valid_mask,
    )
    if part_count == 1:
        return run_steps(initial, slice(None), 0, max_length + 1).finished
    return _loop_while_active(run_round, initial, 0, max_length + 1).finished
