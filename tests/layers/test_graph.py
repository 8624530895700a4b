import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.layers import graph
from tests import reference
from tests.arrays import apply_module, assert_close, sample_normal, sample_params, to_float64

SIZES = 6, 3, 1
MASK = jnp.arange(6) < jnp.array(SIZES)[:, None]


@pytest.mark.parametrize("top_k", [None, 2, 12])
def test_edges_and_gcn_equal_their_equations(top_k):
    rng = np.random.default_rng(0)
    correlation, nodes = sample_normal(rng, 3, 6, 6), sample_normal(rng, 3, 6, 5)
    edges = graph.select_edges(jnp.array(correlation), graph.make_pair_mask(MASK), top_k)
    module = graph.GCN(4, 3, jnp.float32)
    params = sample_params(module.init, nodes, edges)
    output = apply_module(module, params, nodes, edges)
    for row, size in enumerate(SIZES):
        expected = reference.build_edges(to_float64(correlation[row, :size, :size]), top_k)
        assert_close(edges[row], np.pad(expected, (0, 6 - size)))
        assert_close(
            output[row, :size], reference.run_gcn(to_float64(params), nodes[row, :size], expected)
        )


def test_centring_keeps_edges_when_every_score_is_negative():
    scores, pairs = (
        jnp.array(sample_normal(np.random.default_rng(0), 3, 6, 6) - 10),
        graph.make_pair_mask(MASK),
    )
    alive = {}
    for centred in (True, False):
        (correlation, _), _ = graph.EdgeScores(centred).init_with_output(
            jnp.zeros(2, jnp.uint32), scores, {}, pairs
        )
        alive[centred] = (graph.select_edges(correlation, pairs, None) > 0).sum() / pairs.sum()
    assert alive[False] == 0
    assert alive[True] > 0.4


def test_health_sees_a_dead_graph_and_alike_sentences():
    def compute_health(edges, nodes):
        return {
            k: a / b
            for k, (a, b) in graph.measure_graph_health(edges, edges, nodes, MASK).items()
            if b
        }

    full, apart = graph.make_pair_mask(MASK).astype(jnp.float32), jnp.tile(jnp.eye(6), (3, 1, 1))
    assert_close(
        compute_health(0 * full, apart),
        {"edge_density": 0, "neighbour_share": 0, "sentence_spread": (5 / 6 + 2 / 3) / 2},
    )
    assert_close(
        compute_health(full, jnp.ones((3, 6, 4))),
        {"edge_density": 1, "edge_weight": 1, "neighbour_share": (5 + 2) / 9, "sentence_spread": 0},
    )
