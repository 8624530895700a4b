from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.config import DecodeConfig
from hlgen_jax.data.text.surface import render_headline
from hlgen_jax.data.text.vocabulary import END, PAD, SPECIALS, START, UNK, Vocabulary
from hlgen_jax.decoding.beam import DecodingCallbacks, run_beam_search
from hlgen_jax.models.base.constraints import apply_limits, build_word_constraints, mask_next_tokens

WORDS = [*SPECIALS, *"oil prices rise international of the , $ 5 's \" # &".split()]  # noqa: SIM905
VOCABULARY_SIZE = len(WORDS)


def make_table_step(tables):
    """Each document's model is a table over the last two tokens, so the state matters."""
    rows = jnp.arange(len(tables))[:, None]
    return lambda previous, last: (tables[rows, previous, last], last)


@partial(jax.jit, static_argnums=(2, 3))
def _search_tables(tables, constraints, beam, max_tokens, penalty):
    state, valid_mask = jnp.full((len(tables), 1), START), jnp.ones(len(tables), bool)
    usable = jnp.arange(tables.shape[-1])[None] != WORDS.index("#")
    mask_tokens = partial(mask_next_tokens, constraints, usable, None)
    callbacks = DecodingCallbacks(make_table_step(tables), mask_tokens)
    return run_beam_search(lambda _: callbacks, state, valid_mask, beam, max_tokens, penalty)


def search_tables(tables, beam=4, max_tokens=8, penalty=1.0, words=WORDS, **limits):
    """Return each document's hypotheses as (tokens, score), best first."""
    constraints = apply_limits(build_word_constraints(Vocabulary(words)), DecodeConfig(**limits))
    hypotheses = jax.device_get(_search_tables(tables, constraints, beam, max_tokens, penalty))
    return [
        [
            ([token for token in row if token != PAD], score)
            for row, score in zip(rows, scores, strict=True)
            if score > -np.inf
        ]
        for rows, scores in zip(*hypotheses, strict=True)
    ]


def make_random_tables(count, size=VOCABULARY_SIZE, favoured=()):
    logits = np.random.default_rng(0).normal(0, 2, (count, size, size, size))
    logits[..., list(favoured)] += 12
    return np.asarray(jax.nn.log_softmax(logits))


def test_a_beam_of_one_is_greedy():
    tables = make_random_tables(20, 8)
    for table, ((actual, _),) in zip(
        tables, search_tables(tables, 1, words=WORDS[:8]), strict=True
    ):
        path = [START, START]
        while path[-1] != END:
            choices = {*range(4, 8), *[END] * (len(path) > 2)} - set(path)
            path.append(max(choices, key=table[path[-2], path[-1]].__getitem__))
        assert actual == path[2:-1]


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_equals_exhaustive_search(penalty):
    tables = make_random_tables(3, 8)
    for table, hypotheses in zip(
        tables, search_tables(tables, 48, 3, penalty, WORDS[:8]), strict=True
    ):
        expected = []
        for length in (1, 2, 3):
            for tokens in product(range(4, 8), repeat=length):
                path = [START, START, *tokens, END]
                total = sum(table[tuple(path[i : i + 3])] for i in range(length + 1))
                if len(set(tokens)) == length:
                    expected.append((list(tokens), total / (length + 1) ** penalty))
        expected.sort(key=lambda pair: -pair[1])
        assert [tokens for tokens, _ in hypotheses] == [tokens for tokens, _ in expected]
        np.testing.assert_allclose([s for _, s in hypotheses], [s for _, s in expected], rtol=1e-5)


def test_results_do_not_depend_on_the_batch():
    tables = make_random_tables(12)
    assert search_tables(tables) == [search_tables(table[None])[0] for table in tables]


@pytest.mark.parametrize(
    "favoured", ["</s>", "<unk>", "<pad>", "<s>", "oil", "of", ",", "$", '"', "#"]
)
def test_constraints_hold_whichever_token_is_most_probable(favoured):
    for hypotheses in search_tables(make_random_tables(12, favoured=[WORDS.index(favoured)])):
        assert hypotheses
        for tokens, _ in hypotheses:
            words = [WORDS[token] for token in tokens]
            assert words and len(set(words)) == len(words)
            assert min(tokens) >= len(SPECIALS) > UNK
            assert not {'"', "#"} & set(words)
            assert words[0] not in (",", "'s", "&")
            assert words[-1] not in ("of", "the", ",", "$", "&")


@pytest.mark.parametrize(
    "limits", [{"max_chars": n} for n in (3, 9, 17, 40)] + [{"max_words": n} for n in (1, 2, 4)]
)
def test_limits_hold_inside_the_search(limits):
    tables = make_random_tables(12, favoured=range(len(SPECIALS), VOCABULARY_SIZE))
    headlines = [
        render_headline([WORDS[t] for t in hypotheses[0][0]])
        for hypotheses in search_tables(tables, max_tokens=12, **limits)
    ]
    assert not any(headline.lower().split()[-1] in ("of", "the") for headline in headlines)
    if "max_chars" in limits:
        assert limits["max_chars"] - 3 <= max(map(len, headlines)) <= limits["max_chars"]
    else:
        assert max(len(headline.split()) for headline in headlines) == limits["max_words"]


@pytest.mark.parametrize("favoured", ["</s>", ",", "'s"])
def test_min_words_holds_inside_the_search(favoured):
    tables = make_random_tables(12, favoured=[WORDS.index(favoured)])
    for hypotheses in search_tables(tables, max_tokens=5, min_words=5):
        assert len(render_headline([WORDS[t] for t in hypotheses[0][0]]).split()) == 5


@pytest.mark.parametrize("max_tokens", [5, 13])
def test_a_search_in_rounds_has_the_same_result(max_tokens):
    tables = jnp.array(make_random_tables(12, 8))
    valid_mask, state = jnp.arange(12) != 5, jnp.full((12, 1), START)
    min_lengths = jnp.arange(12)[::-1] % max_tokens  # So that they stop in different rounds.

    def make_callbacks(indices):
        def mask_tokens(tokens, length):
            may_end = length >= min_lengths[indices, None, None]
            return jnp.where(jnp.arange(8) == END, may_end, jnp.arange(8) > END)

        return DecodingCallbacks(make_table_step(tables[indices]), mask_tokens)

    run_search = partial(run_beam_search, make_callbacks, state, valid_mask, 3, max_tokens, 0.5)
    expected, actual = (jax.jit(partial(run_search, part_count))() for part_count in (1, 4))
    assert len(set((expected.tokens[:, 0] != PAD).sum(-1).tolist())) >= max_tokens // 2
    assert (actual.scores == expected.scores).all()
    assert (actual.tokens == expected.tokens).all()
