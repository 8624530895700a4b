import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.ops.loops import map_valid_rows, scan_prefix
from hlgen_jax.ops.matmul import matmul
from tests.arrays import assert_same_gradients, sample_normal


@pytest.mark.parametrize("count", [1, 4, 6])
def test_scan_prefix_equals_scan(count):
    rng = np.random.default_rng(0)

    def step(kernel, carry, x):
        carry = jnp.tanh(carry @ kernel + x)
        return carry, carry**2

    assert_same_gradients(
        lambda kernel, carry, xs: scan_prefix(step, kernel, carry, xs, jnp.array(count)),
        lambda kernel, carry, xs: (
            jax.lax.scan(lambda c, x: step(kernel, c, x), carry, xs)[1].at[count:].set(0)
        ),
        sample_normal(rng, 3, 3),
        sample_normal(rng, 3),
        sample_normal(rng, 6, 3),
    )


@pytest.mark.parametrize("count", [1, 8, 11])
def test_map_valid_rows_equals_the_function(count):
    rng = np.random.default_rng(0)
    valid_mask = rng.permutation(11) < count

    def layer(kernel, rows):
        return jnp.tanh(rows @ kernel)

    assert_same_gradients(
        lambda kernel, rows: map_valid_rows(layer, kernel, rows, jnp.array(valid_mask), 4)[
            valid_mask
        ],
        lambda kernel, rows: layer(kernel, rows)[valid_mask],
        sample_normal(rng, 3, 2),
        sample_normal(rng, 11, 3),
    )


def test_matmul_gradient_equals_autodiff():
    rng = np.random.default_rng(0)
    a, b = sample_normal(rng, 2, 9, 10), sample_normal(rng, 2, 10, 11)
    assert_same_gradients(lambda a, b: matmul(a, b, jnp.float32), jnp.matmul, a, b)
