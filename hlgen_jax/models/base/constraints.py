"""What a headline may contain, and where it may end. The search applies these at every step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from hlgen_jax.config import DecodeConfig
from hlgen_jax.data.text.lexicon import DANGLING_WORDS
from hlgen_jax.data.text.surface import (
    NO_SPACE_AFTER,
    NO_SPACE_BEFORE,
    STANDALONE_SYMBOLS,
    measure_token_lengths,
)
from hlgen_jax.data.text.tokens import is_word_or_mask
from hlgen_jax.data.text.vocabulary import END, PAD, START, Vocabulary

# A word that cannot end the headline must leave this many characters for one that can.
LAST_WORD_CHARS = 5
# The minimum word count, the maximum word count and the maximum character count.
_NO_LIMITS = 1, 2**20, 2**20
_FINAL_MARKS = frozenset([".", "?", "!", "%", "'s"])
# `DecodingConstraints`, or another named tuple that ends with its three limits.
ConstraintTable = Any


class DecodingConstraints(NamedTuple):
    """A table over the vocabulary, and the limits. All are data, so changing them compiles nothing.

    The first seven fields apply to a token that is a complete word or punctuation mark, and the
    next two to any token. Quotation marks and brackets are never allowed: they could not be paired.
    """

    may_follow_word: Bool[Array, " vocab"]
    may_follow_mark: Bool[Array, " vocab"]
    is_word: Bool[Array, " vocab"]
    may_end: Bool[Array, " vocab"]
    is_period: Bool[Array, " vocab"]
    word_counts: Int[Array, " vocab"]
    char_counts: Int[Array, " vocab"]
    ends_word: Bool[Array, " vocab"]
    subword_char_counts: Int[Array, " vocab"]
    min_word_count: Int[Array, ""]
    max_word_count: Int[Array, ""]
    max_char_count: Int[Array, ""]


def build_table(table_class: Any, rows: list[Any]) -> ConstraintTable:
    """Return a `table_class` from one row for each token, with no limits."""
    columns = [*zip(*rows, strict=True), *_NO_LIMITS]
    return jax.device_put(table_class(*map(np.array, columns)))


def build_word_constraints(vocabulary: Vocabulary) -> DecodingConstraints:
    """Return the constraints of `vocabulary`, with no limits."""
    rows = []
    entries, token_lengths = vocabulary.list_entries(), measure_token_lengths(vocabulary)
    for (text, ends_word), lengths in zip(entries, token_lengths, strict=True):
        token = text.lower() if ends_word else ""
        is_word = bool(token) and is_word_or_mask(token)
        may_start = (is_word and token not in NO_SPACE_BEFORE) or token in NO_SPACE_AFTER
        rows.append(
            (
                may_start or token in NO_SPACE_BEFORE | STANDALONE_SYMBOLS,
                may_start,
                is_word,
                (is_word and token not in DANGLING_WORDS) or token in _FINAL_MARKS,
                token == ".",
                *lengths,
                ends_word,
                len(text) + ends_word,
            )
        )
    return build_table(DecodingConstraints, rows)


def apply_limits(table: ConstraintTable, config: DecodeConfig) -> ConstraintTable:
    """Return `table` with the limits of `config`. The first word's length includes a space."""
    return table._replace(
        min_word_count=np.int32(config.min_words),
        max_word_count=np.int32(config.max_words) if config.max_words else table.max_word_count,
        max_char_count=np.int32(config.max_chars + 1) if config.max_chars else table.max_char_count,
    )


def find_word_starts(ends_word: Bool[Array, "*rows position"]) -> Bool[Array, "*rows position"]:
    """Return which tokens start a word, given which end one."""
    return jnp.concatenate([jnp.ones_like(ends_word[..., :1]), ends_word[..., :-1]], -1)


def mask_next_tokens(
    table: DecodingConstraints,
    usable: Bool[Array, "#batch #vocab"],
    continue_word: Callable[..., Array] | None,
    tokens: Int[Array, "batch beam target"],
    length: Int[Array, ""],
) -> Bool[Array, "batch beam vocab"]:
    """Return the tokens that may follow the first `length` of the padded `tokens`.

    A word is one of the `usable` tokens, or is spelled in the ids that `continue_word` returns.
    """
    tokens_left = tokens.shape[-1] - length
    valid_mask = jnp.arange(tokens.shape[-1]) < length
    ends_word = table.ends_word[tokens]
    starts_word = find_word_starts(ends_word)
    is_complete = starts_word & ends_word

    def sum_lengths(word_table: Array, subword_lengths: Array) -> Array:
        lengths = jnp.where(is_complete, word_table[tokens], subword_lengths)
        return jnp.sum(lengths * valid_mask, -1, keepdims=True)

    def get_last(values: Array, default: Array | int) -> Array:
        return jnp.where(length > 0, values[..., length - 1], default)[..., None]

    word_count = sum_lengths(table.word_counts, starts_word)
    words_left, words_needed = table.max_word_count - word_count, table.min_word_count - word_count
    char_count = sum_lengths(table.char_counts, table.subword_char_counts[tokens])
    chars_left = table.max_char_count - char_count
    last_token, at_boundary = get_last(tokens, START), get_last(ends_word, True)
    last_is_subword = get_last(~is_complete, False)
    may_end_now = jnp.where(last_is_subword, at_boundary, table.may_end[last_token])
    # A punctuation mark must follow a word that could end the headline: "of." is not allowed.
    follows_word = (table.is_word[last_token] | last_is_subword) & may_end_now
    needs_successor = ~table.may_end
    allowed = (
        jnp.where(follows_word, table.may_follow_word, table.may_follow_mark)
        & at_boundary
        & usable[:, None]
        & (table.word_counts + needs_successor <= words_left)
        & (table.char_counts + needs_successor * LAST_WORD_CHARS <= chars_left)
        & (1 + needs_successor <= tokens_left)
    )
    # Below the minimum length, a token must leave enough positions for the missing words.
    leaves_enough = words_needed + 1 - table.word_counts <= tokens_left
    allowed &= (words_needed <= 0) | (~table.is_period & leaves_enough)
    repeats = jnp.where(is_complete, tokens, PAD)
    allowed = jnp.put_along_axis(allowed, repeats, False, -1, inplace=False)
    if continue_word is not None:
        unreserved = tokens_left - (words_needed - at_boundary).clip(0)
        subwords_left = jnp.where(words_left >= at_boundary, unreserved, 0)
        subwords = continue_word(tokens, length, ends_word, subwords_left, chars_left)
        allowed = jnp.put_along_axis(allowed, subwords, True, -1, inplace=False)
        allowed = allowed.at[..., PAD].set(False)
    return allowed.at[..., END].set((may_end_now & (words_needed <= 0))[..., 0])
