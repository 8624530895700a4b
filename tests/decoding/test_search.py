"""The plain and the sampling search against enumeration, on a model that is a table."""

from collections import Counter
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from scipy.stats import chisquare

from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.vocabulary import END, PAD, SPECIALS, START, UNK, Vocabulary
from hlgen_jax.decoding.sampling import SamplingSearch, derive_key_data, draw_tokens
from hlgen_jax.decoding.search import PlainSearch
from hlgen_jax.models.base.protocol import EncoderOutput, HeadlineModel
from hlgen_jax.models.base.tokenizer import TokenizerAdapter

# The default search allows none of these tokens at the end of a headline.
VOCABULARY = Vocabulary([*SPECIALS, "of", '"', ","])
OUTPUT_IDS = [UNK, *range(len(SPECIALS), len(VOCABULARY))]
ADAPTER = TokenizerAdapter(TextConfig(), {"headline": VOCABULARY}, "sentence")
TABLE = log_softmax(np.random.default_rng(0).normal(0, 0.7, (len(VOCABULARY),) * 3), -1)


class TrigramModel(HeadlineModel):
    separable = True

    def encode(self, batch, keys=None):
        return EncoderOutput(batch["request_mask"], {}, {})

    def start(self, encoded):
        return jnp.full((len(encoded.content), 1), START)

    def step(self, encoded, state, token):
        return jnp.asarray(TABLE, jnp.float32)[state, token], token


def run_search(search, row_count, **inputs):
    batch = {"request_mask": np.ones(row_count, bool), **inputs}
    return jax.device_get(jax.jit(lambda x: search(TrigramModel(None, {}), {}, x))(batch))


def enumerate_headlines(max_length):
    """Yield every headline with the table's row for each of its steps, and its targets."""
    for length in range(max_length + 1):
        for ids in product(OUTPUT_IDS, repeat=length):
            path = [START, START, *ids, END]
            yield ids, TABLE[path[:-2], path[1:-1]], path[2:]


def strip_padding(row):
    return tuple(row[row != PAD].tolist())


@pytest.mark.parametrize("exponent", [0.0, 1.0])
def test_a_wide_plain_beam_equals_exhaustive_search(exponent):
    expected = {
        ids: rows[np.arange(len(targets)), targets].sum() / len(targets) ** exponent
        for ids, rows, targets in enumerate_headlines(3)
    }
    ranking = sorted(expected, key=expected.get, reverse=True)
    (tokens,), (scores,) = run_search(PlainSearch(exponent, len(expected), 3, ADAPTER), 1)
    assert list(map(strip_padding, tokens)) == ranking
    np.testing.assert_allclose(scores, [expected[ids] for ids in ranking], rtol=1e-5)


def test_samples_follow_the_models_distribution():
    count, expected, log_probs = 8000, {}, {}
    for ids, rows, targets in enumerate_headlines(2):
        steps = np.arange(len(targets))
        log_probs[ids] = rows[steps, targets].sum()
        rows[:, [PAD, START]] = -np.inf
        # After two tokens, the end token is forced.
        expected[ids] = count * softmax(rows, -1)[steps, targets][:2].prod()
    search = SamplingSearch(0.0, 1, 2, ADAPTER, temperature=1.0, top_p=1.0, top_k=None)
    key_data = derive_key_data(0, Document([["Text"]]), count)
    tokens, scores = run_search(search, count, key_data=key_data)
    samples = list(map(strip_padding, tokens[:, 0]))
    counts = Counter(samples)
    assert chisquare([counts[ids] for ids in expected], list(expected.values())).pvalue > 0.001
    np.testing.assert_allclose(scores[:, 0], [log_probs[ids] for ids in samples], rtol=1e-5)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(0.5, 99, 1.0), (1.0, None, 0.6), (2.0, 6, 0.7)]
)
def test_truncation_equals_sorting_the_vocabulary(temperature, top_k, top_p):
    count, log_probs = 8000, log_softmax(np.random.default_rng(1).normal(0, 0.7, 12))
    order = np.argsort(-log_probs)[:top_k]
    probabilities = softmax(log_probs[order] / temperature)
    nucleus = probabilities[probabilities.cumsum() - probabilities < top_p]
    keys, rows = jax.random.split(jax.random.key(0), count), np.tile(log_probs, (count, 1))
    tokens = jax.jit(draw_tokens, static_argnums=3)(keys, rows, temperature, top_k, top_p)
    counts = np.bincount(tokens, minlength=12)[order[: len(nucleus)]]
    assert counts.sum() == count
    assert chisquare(counts, count * nucleus / nucleus.sum()).pvalue > 0.001
