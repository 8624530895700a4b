import jax
import numpy as np
import pytest

from hlgen_jax.ops.softmax import find_top_tokens


# With no folds; with folds alone; with a remainder; and with more to find than a row has folds.
@pytest.mark.parametrize(("size", "k"), [(40, 4), (256, 4), (301, 7), (260, 30)])
def test_find_top_tokens_equals_a_sort(size, k):
    x = np.random.default_rng(0).normal(size=(5, 3, size)).astype(np.float32)
    x[1, 2, 3 :: size // 16] += 9  # One fold has them all.
    x[2, :, -3:] += 9  # The remainder has the best.
    x[3, :, 1:] = -np.inf  # There are too few, and none may come twice.
    values, beams, tokens = map(np.asarray, jax.jit(find_top_tokens, static_argnums=1)(x, k))
    assert (values == -np.sort(-x.reshape(5, -1))[:, :k]).all()
    is_finite = np.isfinite(values)
    assert (x[np.arange(5)[:, None], beams, tokens] == values)[is_finite].all()
