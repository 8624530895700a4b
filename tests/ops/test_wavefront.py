import jax.numpy as jnp
import numpy as np
import pytest

from hlgen_jax import UserError
from hlgen_jax.data.records.buckets import Bucket
from hlgen_jax.data.records.lanes import pack_words
from hlgen_jax.layers.matching import Interaction, Sentences
from hlgen_jax.ops import wavefront, wavefront_kernel
from hlgen_jax.ops.wavefront import selects_kernel
from hlgen_jax.runtime import xla
from tests.arrays import assert_same_gradients, sample_normal, sample_params


def test_interpreted_kernel_equals_the_scan_forward_and_backward(monkeypatch):
    monkeypatch.setattr(wavefront_kernel, "TILE", 8)
    # Sentences end on and across tile borders. One document fills its row, and one is empty.
    lengths = [np.array([4, 4, 3, 3, 2]), np.array([1, 3])]
    batch = pack_words([np.zeros(n.sum(), int) for n in lengths], lengths, Bucket(3, 40, 4))
    offsets, ends = jnp.array(batch["word_offsets"][:, :16]), jnp.array(batch["sentence_ends"])
    valid_mask = batch["sentence_mask"][:, None] & batch["sentence_mask"][:, :, None]
    module, words = (
        Interaction(1, 1, 4, jnp.float32),
        sample_normal(np.random.default_rng(0), 3, 16, 6),
    )
    params = sample_params(module.init, Sentences(None, None, words, offsets, ends))

    def make_scorer(engine):
        def compute_scores(params, words):
            monkeypatch.setenv("HLGEN_WAVEFRONT", engine)
            sentences = Sentences(None, None, words, offsets, ends)
            return module.apply({"params": params}, sentences) * valid_mask

        return compute_scores

    assert_same_gradients(make_scorer("pallas"), make_scorer("scan"), params, words)


def test_kernel_is_the_default_only_on_hopper_at_sizes_that_fit():
    with xla.use_target(xla.Target("gpu", 9)):
        assert selects_kernel(weight_count=172, longest_sentence=64)
        assert not selects_kernel(weight_count=560, longest_sentence=64)
        assert not selects_kernel(weight_count=172, longest_sentence=128)
    for target in xla.Target("gpu", 8), xla.Target("tpu"), xla.Target("cpu"):
        with xla.use_target(target):
            assert not selects_kernel(weight_count=172, longest_sentence=64)


@pytest.mark.parametrize(
    ("engine", "message"), [("fast", "scan or pallas"), ("pallas", "max_sentence_tokens")]
)
def test_unusable_wavefront_choice_is_refused(monkeypatch, engine, message):
    monkeypatch.setenv("HLGEN_WAVEFRONT", engine)
    with pytest.raises(UserError, match=message):
        selects_kernel(weight_count=172, longest_sentence=128)


def test_skewed_products_gradient_equals_autodiff():
    offsets = jnp.array([[0, 1, 2, 0, 1], [0, 0, 1, 2, 3]])
    document, p, q = np.indices((2, 5, 5))

    def compute_products(words):
        skewed = wavefront._compute_skewed_products(words, offsets, 8, jnp.float32)
        return skewed[q + offsets[:, :, None], document, p]

    words = sample_normal(np.random.default_rng(0), 2, 5, 4)
    assert_same_gradients(compute_products, lambda words: words @ words.mT, words)
