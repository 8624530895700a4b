import numpy as np
import pytest

from hlgen_jax.evaluation.intervals import run_paired_bootstrap, run_paired_t_test


def test_the_bootstrap_agrees_with_the_t_test_and_uses_the_pairing():
    rng = np.random.default_rng(0)
    baseline = rng.normal(0, 30, (400, 6))
    system = baseline + rng.normal(np.linspace(0, 0.2, 6), 1, baseline.shape)
    np.testing.assert_allclose(
        run_paired_bootstrap(system, baseline), run_paired_t_test(system, baseline), atol=0.04
    )
    assert (
        run_paired_bootstrap(system, baseline)[-1]
        == run_paired_bootstrap(baseline, system)[-1]
        < 0.01
    )


@pytest.mark.parametrize("compute_p_values", [run_paired_bootstrap, run_paired_t_test])
def test_p_value_is_one_for_equal_scores_or_one_item(compute_p_values):
    scores = np.arange(12.0).reshape(6, 2)
    assert (
        compute_p_values(scores, scores).tolist()
        == compute_p_values(scores[:1], scores[1:2]).tolist()
        == [1, 1]
    )
