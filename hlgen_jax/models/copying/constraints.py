"""Words of several subwords. The search may only copy one from the article, and in full."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt

from hlgen_jax.models.base.constraints import find_word_starts
from hlgen_jax.models.copying.vocabulary import LONGEST_WORD

_MULTIPLIERS = np.random.default_rng(0).integers(2**32, size=LONGEST_WORD, dtype=np.uint32) | 1


class LongWords(NamedTuple):
    """For each subword of an article: its word's hashes, and what remains of that word.

    The remaining counts include the subword itself.
    """

    ids: Int[Array, "batch word"]
    is_copyable: Bool[Array, "batch word"]
    prefix_hash: UInt[Array, "batch word"]
    word_hash: UInt[Array, "batch word"]
    remaining_subwords: Int[Array, "batch word"]
    remaining_chars: Int[Array, "batch word"]


def hash_word_prefixes(
    ids: Int[Array, "*rows position"], ends_word: Bool[Array, "*rows position"]
) -> tuple[UInt[Array, "*rows position"], UInt[Array, "*rows position"]]:
    """Hash each subword's word up to it, exclusive and inclusive. An empty prefix hashes to 0."""
    positions = jnp.arange(ids.shape[-1])
    starts = jax.lax.cummax(jnp.where(find_word_starts(ends_word), positions, 0), ids.ndim - 1)
    terms = (ids.astype(jnp.uint32) + 1) * jnp.asarray(_MULTIPLIERS)[positions - starts]
    exclusive_sums = terms.cumsum(-1) - terms
    prefix_hash = exclusive_sums - jnp.take_along_axis(exclusive_sums, starts, -1)
    return prefix_hash, prefix_hash + terms


def find_long_words(
    ids: Int[Array, "batch word"],
    copyable: Bool[Array, "batch word"],
    ends_word: Bool[Array, "batch word"],
    char_counts: Int[Array, "batch word"],
) -> LongWords:
    """Return the `LongWords` of a batch of articles."""
    positions = jnp.arange(ids.shape[1])
    ends = jax.lax.cummin(jnp.where(ends_word, positions, positions[-1]), 1, reverse=True)
    prefix_hash, inclusive_hash = hash_word_prefixes(ids, ends_word)
    offsets = char_counts.cumsum(1)
    word_hash, end_offsets, is_terminated = (
        jnp.take_along_axis(x, ends, 1) for x in (inclusive_hash, offsets, ends_word)
    )
    is_single_token = ends_word & find_word_starts(ends_word)
    return LongWords(
        ids,
        is_copyable=copyable & is_terminated & ~is_single_token,
        prefix_hash=prefix_hash,
        word_hash=word_hash,
        remaining_subwords=ends - positions + 1,
        remaining_chars=end_offsets - offsets + char_counts,
    )


def find_next_subwords(
    words: LongWords,
    tokens: Int[Array, "batch beam target"],
    length: Int[Array, ""],
    ends_word: Bool[Array, "batch beam target"],
    subwords_left: Int[Array, "batch beam 1"],
    chars_left: Int[Array, "batch beam 1"],
) -> Int[Array, "batch beam word"]:
    """Return the ids that extend `tokens` towards a new word that fits the limits, and else 0."""
    hashes = hash_word_prefixes(tokens, ends_word)[1]
    is_inside_word = (length > 0) & ~ends_word[..., length - 1]
    prefix_hash = (hashes[..., length - 1] * is_inside_word)[..., None]
    written_hashes = hashes * (ends_word & (jnp.arange(tokens.shape[-1]) < length))
    words = LongWords(*(array[:, None] for array in words))
    fits = (words.remaining_subwords <= subwords_left) & (words.remaining_chars <= chars_left)
    is_new = jnp.all(words.word_hash[:, :, None] != written_hashes[..., None], 2)
    is_next = words.is_copyable & fits & is_new & (words.prefix_hash == prefix_hash)
    return jnp.where(is_next, words.ids, 0)
