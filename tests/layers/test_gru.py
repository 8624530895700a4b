import jax
import jax.numpy as jnp
import numpy as np

from hlgen_jax.data.records.buckets import Bucket
from hlgen_jax.data.records.lanes import pack_words
from hlgen_jax.layers.gru import PackedGRU, gru_cell, run_packed_gru
from tests import reference
from tests.arrays import (
    apply_module,
    assert_close,
    assert_same_gradients,
    sample_normal,
    sample_params,
    to_float64,
)


def test_packed_gru_equals_a_gru_over_each_sentence():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 9, 30)  # More sentences than lanes, so lanes restart.
    words, table = rng.integers(0, 40, lengths.sum()), sample_normal(rng, 40, 5)
    batch = pack_words([words], [lengths], Bucket(1, 256, 8))
    module = PackedGRU(6, jnp.float32)
    for direction, order in enumerate((1, -1)):
        inputs = table[batch["distinct_words"]], batch["lane_words"][direction]
        inputs += batch["lane_starts"], batch["lane_steps"]
        params = sample_params(module.init, *inputs)
        states = apply_module(module, params, *inputs)
        expected = [
            reference.run_gru(to_float64(params), to_float64(table[sentence][::order]))
            for sentence in np.split(words, np.cumsum(lengths)[:-1])
        ]
        in_text_order = np.concatenate([each[::order] for each in expected])
        assert_close(states[batch["word_slots"][direction, 0, : len(words)]], in_text_order)
        assert_close(states[batch["sentence_slots"][0, :30]], np.array([e[-1] for e in expected]))


def test_loop_gradient_equals_autodiff():
    rng = np.random.default_rng(1)
    words, starts = jnp.array(rng.integers(0, 7, (9, 4))), jnp.array(rng.random((9, 4)) < 0.3)
    starts = starts.at[0].set(True)

    def run_scan(table, kernel):
        def run_step(state, inputs):
            state = state * ~inputs[1][:, None]
            state = gru_cell(table[inputs[0]], state @ kernel, state)
            return state, state

        return jax.lax.scan(run_step, jnp.zeros((4, 5)), (words, starts))[1].at[7:].set(0)

    def run_loop(table, kernel):
        return run_packed_gru(table, kernel, words, starts, jnp.array(7), jnp.float32)

    assert_same_gradients(run_loop, run_scan, sample_normal(rng, 7, 15), sample_normal(rng, 5, 15))
