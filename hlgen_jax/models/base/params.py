"""Builds a config's model, and its initial, abstract or pretrained parameters."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, PyTree

from hlgen_jax.config import Experiment
from hlgen_jax.data.records.buckets import TOKENS_PER_SENTENCE, Bucket
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.models.base.protocol import HeadlineModel


def build_model(
    config: Experiment, vocabularies: Vocabularies, dtype: DTypeLike = jnp.float32
) -> HeadlineModel:
    """Return the model that `config` describes, with matmuls in `dtype`."""
    model_class = config.model.get_model_class()
    assert issubclass(model_class, HeadlineModel)
    return model_class.from_config(config, vocabularies, dtype)


def initialise_params(model: HeadlineModel, config: Experiment, key: Array) -> PyTree[Array]:
    """Return fresh parameters. Under `jit`, only their initialisers run."""
    bucket = Bucket(1, TOKENS_PER_SENTENCE, config.text.max_sentence_tokens)
    empty = config.build_featurizer().pack_rows([], bucket)
    batch = {name: jnp.asarray(array) for name, array in empty.items()}
    return model.init(key, batch | {"targets": jnp.zeros((1, 1), jnp.int32)})["params"]


def get_abstract_params(
    config: Experiment, vocabularies: Vocabularies, sharding: jax.sharding.Sharding
) -> PyTree[jax.ShapeDtypeStruct]:
    """Return the parameters' shapes, for a checkpoint to be restored into."""
    model = build_model(config, vocabularies)
    shapes = jax.eval_shape(lambda: initialise_params(model, config, jax.random.key(0)))
    return jax.tree.map(lambda x: x.update(sharding=sharding), shapes)


def load_pretrained_params(
    config: Experiment, vocabularies: Vocabularies, sharding: jax.sharding.Sharding
) -> dict[str, PyTree[Array]]:
    """Return the top-level parameters that come from a pretrained model, if there is one."""
    params = build_model(config, vocabularies).read_pretrained_params(vocabularies)
    return jax.make_array_from_process_local_data(sharding, params)
