import jax
import jax.numpy as jnp
import numpy as np

from hlgen_jax.layers.decoder import AttentiveGRU
from hlgen_jax.layers.dropout import dropout
from tests import reference
from tests.arrays import apply_module, assert_close, sample_normal, sample_params, to_float64


def test_decoder_equals_equation_11():
    rng = np.random.default_rng(0)
    state, words, sentences = (
        sample_normal(rng, 2, 1, 6),
        sample_normal(rng, 2, 5, 3),
        sample_normal(rng, 2, 4, 6),
    )
    inputs = state, words, sentences, np.arange(4) < np.array([[4], [2]]), np.array(5)
    module = AttentiveGRU(3, 6, jnp.float32)
    params = sample_params(lambda *a: module.init(*a, method="unroll"), *inputs)
    states = apply_module(module, params, *inputs, method="unroll")
    for row, size in enumerate((4, 2)):
        inputs = to_float64((params, state[row, 0], words[row], sentences[row, :size]))
        assert_close(states[row], reference.run_decoder_step(*inputs))


def test_dropout_depends_on_the_example_alone():
    keys = jax.random.split(jax.random.key(0), 3)
    together = dropout(jnp.ones((3, 200, 51)), 0.2, keys, site=0)
    np.testing.assert_array_equal(
        dropout(jnp.ones((1, 7, 51)), 0.2, keys[2:], site=0)[0], together[2, :7]
    )
    assert abs((together == 0).mean() - 0.2) < 0.01
    assert abs(together.mean() - 1) < 0.02
    assert (together != dropout(jnp.ones((3, 200, 51)), 0.2, keys, site=1)).any()
