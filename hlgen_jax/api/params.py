"""`load_params`: a model's parameters as arrays."""

import jax
import numpy as np
from jaxtyping import PyTree

from hlgen_jax.api.conventions import PathLike, use_library_conventions
from hlgen_jax.core.errors import UserError
from hlgen_jax.decoding.generator import HeadlineGenerator
from hlgen_jax.decoding.neural import NeuralBackend


@use_library_conventions()
def load_params(model: PathLike) -> PyTree[np.ndarray]:
    """Return the parameters of a run's best checkpoint, or of a pretrained T5.

    They are nested dicts of NumPy arrays, keyed as in the Flax module's `params` collection.
    """
    backend = HeadlineGenerator.load(model).backend
    if not isinstance(backend, NeuralBackend):
        raise UserError(
            f"{model} is an extractive method with no parameters: give a run directory."
        )
    return jax.tree.map(np.array, backend.params)
