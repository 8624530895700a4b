import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.data.records.buckets import Bucket
from hlgen_jax.data.records.lanes import pack_words
from hlgen_jax.layers.matching import Bilinear, Interaction, Sentences
from tests import reference
from tests.arrays import apply_module, assert_close, sample_normal, sample_params, to_float64


def test_bilinear_equals_equation_1():
    x, module = sample_normal(np.random.default_rng(0), 2, 4, 9), Bilinear(False, jnp.float32)
    sentences = Sentences(x, None, None, None, None)
    params = sample_params(module.init, sentences)
    expected = [
        reference.score_bilinear(to_float64(params), to_float64(document)) for document in x
    ]
    assert_close(apply_module(module, params, sentences), np.array(expected))


@pytest.mark.parametrize(("importance", "units"), [(1, 2), (3, 1), (2, 4)])
def test_wavefront_equals_a_cell_by_cell_spatial_gru(importance, units):
    # The first document fills its row, and ends with a sentence of the greatest length.
    lengths = [np.array([7, 1, 12, 12]), np.array([1]), np.array([3, 5])]
    batch = pack_words([np.zeros(n.sum(), int) for n in lengths], lengths, Bucket(3, 32, 12))
    words = sample_normal(np.random.default_rng(0), 3, 32, 6)
    inputs = Sentences(None, None, words, batch["word_offsets"], batch["sentence_ends"])
    module = Interaction(importance, units, 12, jnp.float32)
    params = sample_params(module.init, inputs)
    for scores, sentence_lengths, states in zip(
        apply_module(module, params, inputs), lengths, words, strict=True
    ):
        sentences = np.split(to_float64(states), np.cumsum(sentence_lengths))[:-1]
        expected = [
            [reference.run_spatial_gru(to_float64(params), a, b) for b in sentences]
            for a in sentences
        ]
        assert_close(scores[: len(sentence_lengths), : len(sentence_lengths)], np.array(expected))
