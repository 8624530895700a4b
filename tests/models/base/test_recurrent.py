"""SLGen, its ablations and its neural baselines."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax.data.records.buckets import Bucket, pad_rows
from hlgen_jax.data.records.features import FEATURES
from hlgen_jax.data.text.vocabulary import END, Vocabulary
from hlgen_jax.models.base.params import build_model
from hlgen_jax.runtime import xla
from tests import reference, reference_baselines
from tests.arrays import (
    apply_module,
    assert_close,
    assert_gradients_are_slopes,
    sample_params,
    score_both_ways,
    to_float64,
)
from tests.tiny import list_family_configs, load_tiny_config

LITERAL = "model.centre_scores=false", "model.discourse_scores=false"
REFERENCES = {
    "slgen": reference.score_slgen,
    "hierarchical": reference_baselines.score_hierarchical,
    "gnn": reference_baselines.score_gnn,
}
MODELS = {
    load_tiny_config(name).model: (name,) for name in reversed(list_family_configs(*REFERENCES))
}
VARIANTS = [*MODELS.values(), ("slgen_rep_relu", *LITERAL)]


@dataclass
class Example:
    sentences: list
    entities: list
    markers: np.ndarray
    target: np.ndarray
    tfidf: np.ndarray
    adg: np.ndarray
    mentions: list

    @classmethod
    def sample(cls, seed, lengths):
        rng = np.random.default_rng(seed)

        def make_graph():
            upper = np.triu(rng.choice([0, 0.15, 0.25, 0.9], (len(lengths),) * 2), 1)
            return upper + upper.T

        spans = [(0, 2, -1), (5, 6, 0), (6, 9, -1), (11, 13, 0)]
        return cls(
            [rng.integers(4, 30, length) for length in lengths],
            [set(rng.integers(0, 4, 2).tolist()) for _ in lengths],
            rng.random(len(lengths)) < 0.5,
            np.append(rng.integers(4, 17, 2 + seed), [END]),
            make_graph(),
            make_graph(),
            [span for span in spans if span[1] <= sum(lengths)],
        )

    def to_row(self):
        mentions = np.array([(i, e) for i, entities in enumerate(self.entities) for e in entities])
        return {
            "words": np.concatenate(self.sentences),
            "sentence_lengths": np.array([len(s) for s in self.sentences]),
            "mention_sentences": mentions[:, 0],
            "mention_entities": mentions[:, 1],
            "markers": self.markers,
            **dict(
                zip(
                    FEATURES["mentions"].columns,
                    np.int16(self.mentions).reshape(-1, 3).T,
                    strict=True,
                )
            ),
        } | {
            f"{name}_{part}": values
            for name, make_graph in (("tfidf", np.triu(self.tfidf)), ("adg", np.triu(self.adg)))
            for part, values in (
                ("pairs", np.flatnonzero(make_graph)),
                ("weights", make_graph[make_graph > 0]),
            )
        }


EXAMPLES = [
    Example.sample(0, [4, 1, 6, 3, 2]),
    Example.sample(1, [1]),
    Example.sample(2, [3, 8, 2]),
]


class ModelCase:
    def __init__(self, name, *settings, dtype=jnp.float32):
        settings += ("model.top_k=2",) * name.startswith("slgen")
        self.config = load_tiny_config(name, "text.max_sentence_tokens=8", *settings)
        vocabularies = {"source": Vocabulary("x" * 30), "headline": Vocabulary("x" * 17)}
        self.model = build_model(self.config, vocabularies, dtype)
        self.batch = self.pack_batch(EXAMPLES, Bucket(4, 64, 8, 6))
        self.params = sample_params(self.model.init, self.batch)

    def pack_batch(self, examples, bucket):
        featurizer = self.config.build_featurizer()
        shape = bucket.document_count, bucket.target_tokens
        targets = pad_rows([example.target for example in examples], shape, np.int32)
        return featurizer.pack_rows([e.to_row() for e in examples], bucket) | {"targets": targets}

    def compute_reference(self, params):
        model = self.config.model
        return [REFERENCES[model.family](params, model, example) for example in EXAMPLES]

    def compute_gradients(self, batch):
        def sum_scores(params, batch):
            return self.model.apply({"params": params}, batch)[0].sum()

        return xla.jit(jax.grad(sum_scores))(self.params, batch)


@pytest.fixture(scope="module", params=VARIANTS, ids="-".join)
def case(request):
    return ModelCase(*request.param)


def test_model_equals_the_papers_equations(case):
    scores, encoded = apply_module(case.model, case.params, case.batch)
    for row, (edges, expected) in enumerate(case.compute_reference(to_float64(case.params))):
        if edges is not None:
            assert_close(encoded.inspection["edges"][row], np.pad(edges, (0, 8 - len(edges))), 1e-4)
        assert_close(scores[row], np.pad(expected, (0, 6 - len(expected))), 1e-4)
    assert not scores[3].any()


def test_gradients_equal_finite_differences_of_the_reference(case):
    def sum_scores(params):
        return sum(scores.sum() for _, scores in case.compute_reference(params))

    assert_gradients_are_slopes(case.compute_gradients(case.batch), sum_scores, case.params)


def test_scores_do_not_depend_on_padding_or_other_articles(case):
    keys = jax.random.split(jax.random.key(0), 4)
    batched, _ = apply_module(case.model, case.params, case.batch, keys)
    single, _ = apply_module(
        case.model, case.params, case.pack_batch(EXAMPLES[2:], Bucket(1, 32, 8, 5)), keys[2:3]
    )
    assert_close(single[0], batched[2, :5])


def test_step_agrees_with_score(case):
    assert_close(*apply_module(case.model, case.params, case.batch, method=score_both_ways))


@pytest.mark.parametrize("name", ["slgen", "slgen_rep_max", "bilstm_gnn"])
@pytest.mark.parametrize("bucket", [Bucket(1, 64, 8, 6), Bucket(9, 128, 8, 9)], ids=["one", "nine"])
def test_bfloat16_gradients_are_close_to_float32(name, bucket):
    flat = []
    for dtype in (jnp.float32, jnp.bfloat16):
        case = ModelCase(name, dtype=dtype)
        case.params = jax.tree.map(lambda x: x / 2, case.params)
        gradients = case.compute_gradients(
            case.pack_batch(EXAMPLES[: bucket.document_count], bucket)
        )
        flat.append(np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(gradients)]))
    assert 0 < np.linalg.norm(flat[0] - flat[1]) < 0.1 * np.linalg.norm(flat[0])
