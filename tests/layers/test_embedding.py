import jax.numpy as jnp
import numpy as np

from hlgen_jax.layers.embedding import embed, take_rows


def test_rows_give_the_table_for_taken_ids_and_nan_for_others():
    table = jnp.arange(20.0).reshape(10, 2)
    vectors = embed(take_rows(table, jnp.array([7, 3, 7])), jnp.array([3, 7, 0, 9]))
    np.testing.assert_array_equal(vectors[:2], table[jnp.array([3, 7])])
    assert np.isnan(vectors[2:]).all()
