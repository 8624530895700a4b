"""The search over subwords, against a list of every headline that the constraints allow."""

from functools import partial
from itertools import permutations

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.config import DecodeConfig
from hlgen_jax.data.text.vocabulary import PAD
from hlgen_jax.decoding.beam import DecodingCallbacks, run_beam_search
from hlgen_jax.models.base.constraints import apply_limits, build_word_constraints, mask_next_tokens
from hlgen_jax.models.copying.constraints import find_long_words, find_next_subwords
from hlgen_jax.models.copying.vocabulary import SubwordVocabulary

VOCABULARY = SubwordVocabulary.learn({"oil": 9, "of": 9, "zy": 9, "qelmo": 9}, {}, 400)
# Two long words have one prefix, one ends in a token that dangles alone, and one is in bytes.
ARTICLE = "zyof", "oil", "zyoil", "of", "ł", "zyof"
MAX_TOKENS = 7


@jax.jit
def run_search(constraints, ids, usable):
    ends_word, char_counts = constraints.ends_word[ids], constraints.subword_char_counts[ids]
    allowed = partial(
        mask_next_tokens,
        constraints,
        usable,
        partial(find_next_subwords, find_long_words(ids, ids > 0, ends_word, char_counts)),
    )

    def step(state, token):
        return jnp.full((*token.shape, len(VOCABULARY)), -1.0, jnp.float32), state

    return run_beam_search(
        lambda _: DecodingCallbacks(step, allowed),
        jnp.zeros((1, 1)),
        jnp.ones(1, bool),
        128,
        MAX_TOKENS,
        1.0,
    )


@pytest.mark.parametrize(
    "limits", [{}, {"max_chars": 4}, {"max_chars": 10}, {"max_words": 2}, {"min_words": 3}]
)
def test_the_search_finds_exactly_the_headlines_of_complete_words_that_fit(limits):
    config, split = DecodeConfig(**limits), {word: VOCABULARY.split(word) for word in ARTICLE}
    assert [len(split[word]) for word in ("oil", "of", "zyof", "ł")] == [1, 1, 2, 3]
    usable = np.isin(np.arange(len(VOCABULARY)), split["oil"] + split["of"])
    ids = np.pad([token for word in ARTICLE for token in split[word]], (0, 3))
    hypotheses = run_search(
        apply_limits(build_word_constraints(VOCABULARY), config), jnp.int32([ids]), usable[None]
    )
    rows = np.array(hypotheses.tokens)[np.isfinite(hypotheses.scores)]
    headlines = [" ".join(VOCABULARY.decode_words(row[row != PAD].tolist())) for row in rows]

    def is_within_limits(words):
        # After "of" a word of four letters must still fit.
        lengths = [len(" ".join(words[: i + 1])) + 5 * (w == "of") for i, w in enumerate(words)]
        return (
            words[-1] != "of"
            and sum(len(split[word]) for word in words) <= MAX_TOKENS
            and max(lengths) <= (config.max_chars or 99)
        )

    counts = range(config.min_words, (config.max_words or MAX_TOKENS) + 1)
    expected = [
        " ".join(words)
        for n in counts
        for words in permutations(split, n)
        if is_within_limits(words)
    ]
    assert expected and sorted(headlines) == sorted(expected)
