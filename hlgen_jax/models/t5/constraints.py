"""T5's search constraints. It can spell any word, whose end is known only at the next token."""

import re
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.data.text.lexicon import DANGLING_WORDS
from hlgen_jax.data.text.vocabulary import END, MARK, PAD, SPECIALS
from hlgen_jax.models.base.constraints import LAST_WORD_CHARS, build_table
from hlgen_jax.models.t5.vocabulary import T5Vocabulary
from hlgen_jax.ops.softmax import reduce_rows

# No quotation mark or bracket, since they could not be paired.
_WRITABLE = re.compile(rf"(?!.*(?:--|\.\.|''|{MARK}'))[\w{MARK}.,:;?!%$£€¥°&/'+–—-]+")


class TextConstraints(NamedTuple):
    """A table over the vocabulary, and the limits."""

    is_writable: Bool[Array, " vocab"]
    starts_with_space: Bool[Array, " vocab"]  # It starts with a space.
    is_space: Bool[Array, " vocab"]  # It is only a space.
    may_start: Bool[Array, " vocab"]  # It can start a word.
    continues_word: Bool[Array, " vocab"]  # It extends the previous word.
    is_dangling_word: Bool[Array, " vocab"]  # As a word, it leaves a headline unfinished.
    may_end: Bool[Array, " vocab"]
    is_final: Bool[Array, " vocab"]  # It is the end token, or final punctuation.
    char_counts: Int[Array, " vocab"]
    min_word_count: Int[Array, ""]
    max_word_count: Int[Array, ""]
    max_char_count: Int[Array, ""]


def build_text_constraints(vocabulary: T5Vocabulary) -> TextConstraints:
    """Return the constraints of `vocabulary`, with no limits."""
    rows = [(*[False] * 7, index == END, 0) for index in range(len(SPECIALS))]
    for token in vocabulary.tokens[len(SPECIALS) :]:
        text, starts_with_space = token.removeprefix(MARK), token[0] == MARK
        rows.append(
            (
                bool(_WRITABLE.fullmatch(token)) and "_" not in token,
                starts_with_space,
                not text,
                not text or text[0].isalnum() or text[0] in "$£€¥",
                not starts_with_space and text[0] not in ",:;?!'",
                text.lower() in DANGLING_WORDS,
                text[-1:].isalnum() or text.endswith((".", "?", "!", "%")),
                token in (".", "?", "!"),
                len(token),
            )
        )
    return build_table(TextConstraints, rows)


def forbid_mid_word_end(
    table: TextConstraints, log_probs: Float[Array, "batch beam vocab"]
) -> Float[Array, "batch beam vocab"]:
    """Forbid ending where the most probable token continues the word, as a limit could force."""
    best_continuation = reduce_rows(
        jnp.maximum, jnp.where(table.continues_word, log_probs, -jnp.inf)
    )
    best = reduce_rows(jnp.maximum, log_probs)
    return jnp.where(
        (best_continuation == best) & table.is_final & (log_probs < best), -jnp.inf, log_probs
    )


def mask_next_subwords(
    table: TextConstraints, tokens: Int[Array, "batch beam target"], length: Int[Array, ""]
) -> Bool[Array, "batch beam vocab"]:
    """Return the tokens that may follow the first `length` of the padded `tokens`."""

    def get_previous(steps: int) -> Array:
        return jnp.where(length >= steps, tokens[..., length - steps], PAD)[..., None]

    def is_dangling(steps: int) -> Array:
        return table.is_dangling_word[get_previous(steps)] & (
            table.starts_with_space[get_previous(steps)] | table.is_space[get_previous(steps + 1)]
        )

    word_count, last = table.starts_with_space[tokens].sum(-1, keepdims=True), get_previous(1)
    chars_left = table.max_char_count - table.char_counts[tokens].sum(-1, keepdims=True)
    needs_successor = table.starts_with_space & table.is_dangling_word
    allowed = (
        table.is_writable
        & jnp.where(
            length == 0, table.starts_with_space & table.may_start, length < tokens.shape[-1]
        )
        # A lone space goes before a word, or between two of them before a dash.
        & (
            ~table.is_space[last]
            | (~table.starts_with_space & (table.may_start | (table.continues_word & (length > 1))))
        )
        & (table.starts_with_space * (1 + needs_successor) <= table.max_word_count - word_count)
        & (table.char_counts + needs_successor * LAST_WORD_CHARS <= chars_left)
    )
    # No word follows the same token twice, which prevents loops.
    following = tokens[..., 1:]
    is_repeat = (
        (tokens[..., :-1] == last) & table.starts_with_space[following] & ~table.is_space[following]
    )
    allowed = jnp.put_along_axis(allowed, following * is_repeat, False, -1, inplace=False)
    # "of." cannot end a headline either.
    may_end_now = table.may_end[last] & ~is_dangling(1)
    may_end_now &= table.may_start[last] | (table.may_end[get_previous(2)] & ~is_dangling(2))
    return allowed.at[..., END].set((may_end_now & (word_count >= table.min_word_count))[..., 0])
