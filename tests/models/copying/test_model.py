"""`slgen_copy` and its ablations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.data.records.buckets import Bucket, pad_rows
from hlgen_jax.data.text.vocabulary import END
from hlgen_jax.layers.copying import mix_log_probs
from hlgen_jax.layers.length import UNLIMITED, draw_limits
from hlgen_jax.models.copying.features import TOKEN_FEATURE_COUNT
from hlgen_jax.models.copying.model import CopyModel
from hlgen_jax.runtime import xla
from tests.arrays import (
    apply_module,
    assert_close,
    assert_gradients_are_slopes,
    sample_params,
    score_both_ways,
    to_float64,
)
from tests.reference_abs import sample_tree
from tests.reference_copy import score_copying
from tests.tiny import load_tiny_config

SIZES = {"pieces": 14, "concept": 9, "role": 6}
TOKEN_LENGTHS = np.int32([(0, 0)] * 4 + [(token % 2, token) for token in range(4, 14)])
LIMITS = np.int32([[3, 2**20], [2**20, 2**20], [31, 127], [1, 1]])


def make_row(seed, lengths, nodes):
    """Use few distinct tokens, so that all cues occur, and a target that copies a span."""
    rng = np.random.default_rng(seed)
    ids = rng.integers(4, 11, sum(lengths))
    target = np.concatenate([[12], ids[:3], rng.integers(4, 14, seed)])
    return sample_tree(rng, nodes, 2, SIZES["concept"], SIZES["role"]) | {
        "pieces": ids,
        "piece_traits": rng.integers(0, TOKEN_FEATURE_COUNT, len(ids)),
        "piece_lengths": np.array(lengths),
        "target": target,
        "terminated_target": np.append(target, [END]),
    }


ROWS = [make_row(0, [4, 1, 6, 3], 5), make_row(1, [1], 0), make_row(2, [3, 8, 2], 2)]
VARIANTS = [
    ("slgen_copy",),
    ("slgen_copy_amr", "model.encoder_layers=2"),
    ("slgen_copy", "model.graph=false", "model.copy=false", "model.attention_layers=1"),
]


class ModelCase:
    def __init__(self, *settings):
        self.config = load_tiny_config(*settings)
        self.model = CopyModel(self.config.model, SIZES, token_lengths=TOKEN_LENGTHS)
        self.batch = self.pack_batch(ROWS, Bucket(4, 32, 8, 14)) | {"limits": LIMITS}
        self.params = sample_params(self.model.init, self.batch)

    def pack_batch(self, rows, bucket):
        packed = self.config.build_featurizer().pack_rows(rows, bucket)
        shape = bucket.document_count, bucket.target_tokens
        return packed | {
            "targets": pad_rows([row["terminated_target"] for row in rows], shape, np.int32)
        }

    def compute_reference(self, params):
        pairs = zip(LIMITS, ROWS, strict=False)
        return [score_copying(params, self.config.model, TOKEN_LENGTHS, *pair) for pair in pairs]


@pytest.fixture(scope="module", params=VARIANTS, ids="-".join)
def case(request):
    return ModelCase(*request.param)


def test_scores_and_gradients_equal_the_references(case):
    def sum_scores(params, batch):
        scores, _ = case.model.apply({"params": params}, batch)
        return scores.sum(), scores

    gradients, scores = xla.jit(jax.grad(sum_scores, has_aux=True))(case.params, case.batch)
    assert_close(
        scores, pad_rows(case.compute_reference(to_float64(case.params)), (4, 14), float), 1e-4
    )
    assert_gradients_are_slopes(
        gradients, lambda params: sum(map(sum, case.compute_reference(params))), case.params
    )


def test_step_agrees_with_score(case):
    assert_close(*apply_module(case.model, case.params, case.batch, method=score_both_ways), 1e-4)


def test_training_applies_label_smoothing():
    case = ModelCase("slgen_copy", "model.dropout=0.0", "model.piece_dropout=0.0")
    case.params["room_left"]["marks"] *= 0  # Training draws random limits.
    scores, _ = apply_module(
        case.model, case.params, case.batch, jax.random.split(jax.random.key(0), 4)
    )
    params, model = to_float64(case.params), case.config.model
    expected = score_copying(params, model, TOKEN_LENGTHS, LIMITS[0], ROWS[0], smoothing=0.1)
    assert_close(scores[0, :5], expected, 1e-4)


def test_dropout_does_not_depend_on_padding_or_other_articles():
    case, keys = ModelCase("slgen_copy"), jax.random.split(jax.random.key(0), 4)
    batched, _ = apply_module(case.model, case.params, case.batch, keys)
    batch = case.pack_batch(ROWS[2:], Bucket(1, 64, 8, 7))
    assert_close(
        apply_module(case.model, case.params, batch, keys[2:3])[0][0], batched[2, :7], 1e-4
    )


@pytest.mark.parametrize("gate", [-1e4, 1e4])
def test_a_saturated_gate_leaves_the_loss_finite(gate):
    value, gradients = jax.value_and_grad(mix_log_probs, (0, 1, 2))(*jnp.float32([gate, -5, 0]))
    assert np.isfinite([value, *gradients]).all()


def test_a_drawn_limit_is_at_least_the_headlines_length():
    lengths = jnp.tile(jnp.int32([7, 40]), (4000, 1))
    limits = np.array(draw_limits(lengths, jax.random.split(jax.random.key(0), 4000)))
    assert (limits >= lengths).all() and (limits == lengths).any(0).all()
    assert_close((limits < UNLIMITED).mean(0), np.array([0.25, 0.25]), 0.04)
