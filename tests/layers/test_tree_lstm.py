import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.data.records.buckets import Bucket
from hlgen_jax.data.records.frontiers import pack_trees
from hlgen_jax.layers.tree_lstm import TreeLSTM
from hlgen_jax.runtime import xla
from tests.arrays import (
    assert_close,
    assert_gradients_are_slopes,
    sample_normal,
    sample_params,
    to_float64,
)
from tests.reference_abs import run_tree_lstm, sample_tree

LAYER, BUCKET = TreeLSTM(5, jnp.float32), Bucket(12, 40, 8)


def build_forest(seed):
    """Random trees, with no tree, a lone node, a star and a chain among them."""
    rng = np.random.default_rng(seed)
    trees = [sample_tree(rng, int(rng.integers(2, 41)), int(rng.integers(2, 5))) for _ in range(7)]
    chain = sample_tree(rng, 40, 1) | {
        "parents": np.arange(-1, 39),
        "level_sizes": np.ones(40, int),
    }
    star = sample_tree(rng, 40, 1) | {"parents": np.arange(-1, 39).clip(max=0)}
    star["level_sizes"] = np.array([1, 39])
    trees += [sample_tree(rng, 0, 1), sample_tree(rng, 1, 1), star, chain]
    return [trees[index] for index in rng.permutation(len(trees))]


def run_scan(params, batch):
    labels = params["table"][batch["frontier_concepts"]]
    states = LAYER.apply(
        {"params": params["layer"]}, labels, batch["frontier_parents"], batch["frontier_count"]
    )
    return states.reshape(-1, 5)[batch["node_slots"]] * batch["node_mask"][..., None]


def run_recursively(params, trees):
    states = np.zeros((BUCKET.document_count, BUCKET.token_count, 5))
    for into, tree in zip(states, trees, strict=False):
        labels = params["table"][tree["concepts"]]
        into[: len(labels)] = run_tree_lstm(params["layer"], labels, tree["parents"])
    return states


@xla.jit
def values_and_gradients(params, batch, direction):
    states, pull = jax.vjp(lambda params: run_scan(params, batch), params)
    return states, pull(direction)[0]


@pytest.mark.parametrize("seed", range(4))
def test_the_scan_equals_recursion_in_values_and_gradients(seed):
    rng, trees = np.random.default_rng(seed), build_forest(seed)
    empty = jnp.zeros((2, 3, 4)), jnp.zeros((2, 3), int), jnp.array(0)
    params = {
        "layer": sample_params(LAYER.init, *empty, seed=seed),
        "table": sample_normal(rng, 20, 4),
    }
    direction = sample_normal(rng, BUCKET.document_count, BUCKET.token_count, 5)
    states, gradients = values_and_gradients(params, pack_trees(trees, BUCKET), direction)
    assert_close(states, run_recursively(to_float64(params), trees))
    assert_gradients_are_slopes(
        gradients, lambda params: np.sum(run_recursively(params, trees) * direction), params, 1e-3
    )


def test_frontiers_hold_little_padding():
    rng = np.random.default_rng(0)
    batch = pack_trees([sample_tree(rng, 24, 1) for _ in range(64)], Bucket(64, 32, 8))
    assert batch["frontier_count"] * batch["frontier_parents"].shape[1] < 1.5 * 64 * 24
