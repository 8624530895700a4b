"""T5 against transformers. The two pretrained models are downloaded."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
import pytest

from hlgen_jax.config import load_config
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.buckets import pad_rows
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.vocabulary import END, PAD, UNK
from hlgen_jax.decoding.beam import DecodingCallbacks, run_beam_search
from hlgen_jax.layers.output import compute_logits
from hlgen_jax.models.base.params import build_model
from hlgen_jax.models.t5.layers import compute_position_buckets
from hlgen_jax.models.t5.weights import read_t5
from hlgen_jax.runtime import xla
from hlgen_jax.storage.runs import Run
from tests.arrays import apply_module
from tests.tiny_t5 import tiny_t5

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

ARTICLES = sample_articles(3, seed=4)
TEXTS = [ARTICLES[0].text, ARTICLES[1].text[:200], "Sales rose 4.2% at Acme Corp. on Friday."]
TOKENS = 20


class ModelPair:
    def __init__(self, name):
        self.run = run = Run.from_pretrained(name)
        self.vocabulary, self.model = (
            run.vocabularies["t5"],
            build_model(run.config, run.vocabularies),
        )
        self.params = read_t5(run.config.model, self.vocabulary)
        self.reference_model = transformers.T5ForConditionalGeneration.from_pretrained(name).eval()
        documents = [analyse_text(text, run.config.text) for text in TEXTS]
        records = pa.record_batch(run.config.build_featurizer().extract_features(documents))
        leads = (
            run.config.build_featurizer()
            .encode_tokens(records, run.vocabularies)["lead"]
            .to_pylist()
        )
        targets = [[*self.vocabulary.split(a.headline)[: TOKENS - 1], END] for a in ARTICLES]
        self.batch = {
            "lead": pad_rows(leads, (3, run.config.text.max_pieces), np.int32),
            "targets": pad_rows(targets, (3, TOKENS + 1), np.int32),
        }
        self.ids = np.array(self.vocabulary.original_ids)
        lead = torch.tensor(self.ids[self.batch["lead"]])
        self.inputs = {"input_ids": lead, "attention_mask": lead != 0}


@pytest.fixture(scope="module", params=["tiny", "google-t5/t5-small", "google/flan-t5-small"])
def pair(request):
    return ModelPair(str(tiny_t5()) if request.param == "tiny" else request.param)


def test_logits_equal_transformers(pair):
    def force_logits(model, batch):
        term, at = model.force_targets(model.encode(batch), batch["targets"])
        return at.unpack(compute_logits([term], jnp.float32))

    actual = apply_module(pair.model, pair.params, pair.batch, method=force_logits)
    valid_mask = pair.batch["targets"] != PAD
    with torch.no_grad():
        labels = torch.tensor(pair.ids[pair.batch["targets"]])
        expected = pair.reference_model(**pair.inputs, labels=labels).logits.numpy()[..., pair.ids]
    written = np.r_[UNK, END : len(pair.ids)]
    assert np.abs(actual - expected)[valid_mask][:, written].max() < 1e-4


def test_greedy_outputs_equal_transformers(pair):
    def run_search(params, batch):
        call = partial(pair.model.apply, {"params": params})
        encoded = call(batch, method="encode")
        step, state = partial(call, encoded, method="step"), call(encoded, method="start")

        def mask_tokens(tokens, length):
            return (length < TOKENS) | (jnp.arange(len(pair.ids)) == END)

        return run_beam_search(
            lambda _: DecodingCallbacks(step, mask_tokens), state, jnp.ones(3, bool), 1, TOKENS, 1.0
        ).tokens[:, 0]

    expected = pair.reference_model.generate(
        **pair.inputs,
        max_new_tokens=TOKENS,
        num_beams=1,
        use_cache=False,
        suppress_tokens=[0, *range(len(pair.ids) - 1, pair.reference_model.config.vocab_size)],
    )
    actual = pair.ids[xla.jit(run_search)(pair.params, pair.batch)]
    assert [[i for i in row if i > 1] for row in actual] == [
        [i for i in row if i > 1] for row in expected.tolist()
    ]


def test_the_prompt_is_tokenised_as_transformers_does():
    run = Run.from_pretrained("google/flan-t5-small")
    vocabulary = run.vocabularies["t5"]
    tokenizer = transformers.AutoTokenizer.from_pretrained("google/flan-t5-small")
    text = "Gov. Lee's café won't pay $1,000.50, he said."
    assert [vocabulary.original_ids[i] for i in (*vocabulary.split(text), END)] == tokenizer(
        text
    ).input_ids


def test_gradients_equal_transformers():
    pair = ModelPair(str(tiny_t5()))
    labels = torch.tensor(pair.ids[pair.batch["targets"]])
    scores = pair.reference_model(**pair.inputs, labels=labels).logits[..., 1 : len(pair.ids) - 1]
    targets = (labels - 1).flatten()
    torch.nn.functional.cross_entropy(
        scores.flatten(0, 1), targets, ignore_index=-1, reduction="sum"
    ).backward()

    def compute_loss(params, batch):
        return -pair.model.apply({"params": params}, batch)[0].sum()

    batch = pair.batch | {"target_room": np.zeros(int((labels > 0).sum()), bool)}
    actual = xla.jit(jax.grad(compute_loss))(pair.params, batch)
    block = pair.reference_model.encoder.block[0].layer[0]
    for gradient, layer in (
        (actual["encoder"]["blocks_0"]["own"]["k"].T, block.SelfAttention.k),
        (actual["encoder"]["positions"], block.SelfAttention.relative_attention_bias),
        (actual["decoder"]["norm"], pair.reference_model.decoder.final_layer_norm),
    ):
        np.testing.assert_allclose(gradient, layer.weight.grad, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("causal", [False, True])
def test_every_distance_has_transformers_bucket(causal):
    from transformers.models.t5.modeling_t5 import T5Attention

    ahead = torch.arange(300) - torch.arange(300)[:, None]
    actual = compute_position_buckets(300, load_config("t5").model.architecture, causal)
    assert (actual == T5Attention._relative_position_bucket(ahead, not causal).numpy()).all()
