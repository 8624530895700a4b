import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.data.records.buckets import Bucket, pad_rows
from hlgen_jax.data.text.vocabulary import END
from hlgen_jax.models.abs.model import ABS
from hlgen_jax.runtime import xla
from tests.arrays import (
    apply_module,
    assert_close,
    assert_gradients_are_slopes,
    sample_params,
    score_both_ways,
    to_float64,
)
from tests.reference_abs import sample_tree, score_abs
from tests.tiny import list_family_configs, load_tiny_config

SIZES = {"source": 30, "headline": 17, "concept": 20, "role": 6}


def make_row(seed, words, nodes, targets):
    rng = np.random.default_rng(seed)
    target = rng.integers(4, 17, targets)
    row = {
        "words": rng.integers(4, 30, words),
        "target": target,
        "terminated_target": np.append(target, END),
    }
    return row | sample_tree(rng, nodes, 3)


# The second has no tree, as after a damaged graph.
ROWS = [make_row(0, 9, 12, 8), make_row(1, 4, 0, 2), make_row(2, 1, 1, 1), make_row(3, 32, 20, 3)]


class ModelCase:
    def __init__(self, name, dtype=jnp.float32):
        self.config = load_tiny_config(name)
        self.model = ABS(self.config.model, SIZES, dtype)
        # More positions for targets than `target_room`, so that padding is skipped.
        self.batch = self.pack_batch(ROWS, Bucket(5, 32, 8, 15))
        self.params = sample_params(self.model.init, self.batch)

    def pack_batch(self, rows, bucket):
        shape = bucket.document_count, bucket.target_tokens
        targets = pad_rows([row["terminated_target"] for row in rows], shape, np.int32)
        featurizer = self.config.build_featurizer()
        return featurizer.pack_rows(rows, bucket) | {"targets": targets}

    def compute_reference(self, params):
        return [score_abs(params, self.config.model, row) for row in ROWS]

    def compute_gradients(self):
        def sum_scores(params, batch):
            return self.model.apply({"params": params}, batch)[0].sum()

        return xla.jit(jax.grad(sum_scores))(self.params, self.batch)


@pytest.fixture(scope="module", params=list_family_configs("abs"))
def case(request):
    return ModelCase(request.param)


def test_model_equals_the_papers_equations(case):
    scores, _ = apply_module(case.model, case.params, case.batch)
    assert_close(
        scores, pad_rows(case.compute_reference(to_float64(case.params)), (5, 15), float), 1e-4
    )


def test_gradients_equal_finite_differences_of_the_reference(case):
    def sum_scores(params):
        return sum(scores.sum() for scores in case.compute_reference(params))

    assert_gradients_are_slopes(case.compute_gradients(), sum_scores, case.params)


def test_scores_do_not_depend_on_padding_or_other_articles(case):
    batched, _ = apply_module(case.model, case.params, case.batch)
    single, _ = apply_module(
        case.model, case.params, case.pack_batch(ROWS[3:], Bucket(1, 64, 8, 4))
    )
    assert_close(single[0], batched[3, :4])


def test_step_agrees_with_score(case):
    assert_close(*apply_module(case.model, case.params, case.batch, method=score_both_ways))


def test_bfloat16_gradients_are_close_to_float32():
    flat = []
    for dtype in (jnp.float32, jnp.bfloat16):
        gradients = ModelCase("abs_amr", dtype).compute_gradients()
        flat.append(np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(gradients)]))
    assert 0 < np.linalg.norm(flat[0] - flat[1]) < 0.1 * np.linalg.norm(flat[0])
