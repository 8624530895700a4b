"""T5's cache and its structure encoders. `test_parity` checks T5 itself."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.data.records.buckets import Bucket, pad_rows
from hlgen_jax.data.text.vocabulary import END, PAD
from hlgen_jax.decoding.beam import DecodingCallbacks, run_beam_search
from hlgen_jax.models.base.params import initialise_params
from hlgen_jax.models.t5.model import T5
from hlgen_jax.runtime import xla
from tests.arrays import apply_module, assert_close, sample_params, score_both_ways
from tests.reference_abs import sample_tree
from tests.tiny import list_family_configs, load_tiny_config

SIZES = {"t5": 14, "concept": 9, "role": 6}


def make_row(seed, lengths, nodes):
    rng = np.random.default_rng(seed)
    words, target = rng.integers(4, 14, sum(lengths)), rng.integers(4, 14, 2 + 2 * seed)
    return sample_tree(rng, nodes, 2, SIZES["concept"], SIZES["role"]) | {
        "words": words,
        "sentence_lengths": np.array(lengths),
        "lead": np.append(words[:6], [END]),
        "target": target,
    }


ROWS = [make_row(0, [4, 1, 6, 3], 5), make_row(1, [1], 0), make_row(2, [3, 8, 2], 2)]


class ModelCase:
    def __init__(self, *settings):
        self.config = load_tiny_config(*settings).resolve_model()
        self.model, self.batch = T5(self.config.model, SIZES), self.pack_batch(ROWS)
        self.params = jax.tree.map(lambda x: x / 2, sample_params(self.model.init, self.batch))

    def pack_batch(self, rows, bucket=Bucket(4, 32, 8, 9)):
        packed = self.config.build_featurizer().pack_rows(rows, bucket)
        targets = [np.append(row["target"], [END]) for row in rows]
        shape = bucket.document_count, bucket.target_tokens
        return packed | {"targets": pad_rows(targets, shape, np.int32)}

    def compute_scores(self, rows=ROWS, params=None):
        return np.array(apply_module(self.model, params or self.params, self.pack_batch(rows))[0])


@pytest.fixture(scope="module", params=list_family_configs("t5"))
def case(request):
    return ModelCase(request.param)


def test_step_agrees_with_score(case):
    assert_close(*apply_module(case.model, case.params, case.batch, method=score_both_ways), 1e-4)


def test_each_beam_reads_its_ancestors_from_the_cache():
    case = ModelCase("t5")

    def run_search(params, batch):
        call = partial(case.model.apply, {"params": params})
        encoded = call(batch, method="encode")
        step, state = partial(call, encoded, method="step"), call(encoded, method="start")

        def mask_tokens(tokens, length):
            return jnp.where(length < 6, jnp.arange(14) > END, jnp.arange(14) == END)

        hypotheses = run_beam_search(
            lambda _: DecodingCallbacks(step, mask_tokens), state, jnp.ones(4, bool), 3, 8, 0.0
        )
        sequences = hypotheses.tokens.at[..., 6].set(END).swapaxes(0, 1)
        rescored = [call(encoded, sequence, method="score").sum(1) for sequence in sequences]
        return hypotheses, jnp.stack(rescored, 1)

    hypotheses, rescored = xla.jit(run_search)(case.params, case.batch)
    assert_close(hypotheses.scores, rescored, 1e-4)
    assert (hypotheses.tokens[..., :6] != PAD).all()


@pytest.mark.parametrize("name", ["t5_slgen", "t5_amr"])
def test_a_structure_encoder_starts_as_exactly_t5_and_its_gate_can_open(name):
    plain, case = ModelCase("t5"), ModelCase(name)
    fresh = xla.jit(partial(initialise_params, case.model, case.config))(jax.random.key(0))
    params, read = fresh | plain.params, f"{case.config.model.structure}_read"
    assert (case.compute_scores(params=params) == plain.compute_scores()).all()
    sum_scores = jax.grad(lambda p, batch: case.model.apply({"params": p}, batch)[0].sum())
    assert np.abs(xla.jit(sum_scores)(params, case.batch)[read]["gate"]).min() > 0


def test_the_last_sentence_informs_only_t5_slgen(case):
    changed = ROWS[0] | {"words": np.append(ROWS[0]["words"][:-3], [4, 4, 4])}
    differs = (case.compute_scores([changed]) != case.compute_scores(ROWS[:1])).any()
    assert differs == (case.config.model.structure == "slgen")


def test_an_article_with_no_graph_is_read_by_t5_alone():
    case, plain = ModelCase("t5_amr"), ModelCase("t5")
    actual, expected = (
        case.compute_scores(),
        plain.compute_scores(params={k: case.params[k] for k in plain.params}),
    )
    assert (actual[1] == expected[1]).all() and (actual[0] != expected[0]).any()


def test_dropout_does_not_depend_on_padding_or_other_articles():
    case, keys = ModelCase("t5_slgen", "model.dropout=0.2"), jax.random.split(jax.random.key(0), 4)
    batched, _ = apply_module(case.model, case.params, case.batch, keys)
    batch = case.pack_batch(ROWS[2:], Bucket(1, 64, 8, 7))
    assert_close(
        apply_module(case.model, case.params, batch, keys[2:3])[0][0], batched[2, :7], 1e-4
    )
    assert (batched[2, :7] != case.compute_scores()[2, :7]).all()
