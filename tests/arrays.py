"""Random weights, and comparisons of values and gradients."""

import jax
import jax.numpy as jnp
import numpy as np

from hlgen_jax.data.text.vocabulary import START
from hlgen_jax.runtime import xla


def sample_normal(rng, *shape, scale=0.5):
    return rng.normal(0, scale, shape).astype(np.float32)


def sample_params(init, *arguments, seed=0):
    """Weights large enough that no gate is nearly linear."""
    rng = np.random.default_rng(seed)
    shapes = jax.eval_shape(init, jax.random.key(0), *arguments)["params"]
    return jax.tree.map(lambda x: sample_normal(rng, *x.shape), shapes)


def apply_module(module, params, *arguments, method=None):
    """`module.apply`, compiled as the product compiles it."""
    return xla.jit(lambda p, *a: module.apply({"params": p}, *a, method=method))(params, *arguments)


def to_float64(tree):
    return jax.tree.map(lambda x: np.asarray(x, np.float64), tree)


def assert_close(actual, expected, tolerance=2e-5):
    jax.tree.map(
        lambda a, e: np.testing.assert_allclose(a, e, rtol=tolerance, atol=tolerance),
        actual,
        expected,
    )


def assert_same_gradients(custom, plain, *arguments):
    """Values agree, and so do the gradients of a random projection of them."""
    direction = sample_normal(np.random.default_rng(7), *jax.eval_shape(plain, *arguments).shape)

    def run_with_gradients(function):
        def run(direction, *arguments):
            value, pull = jax.vjp(function, *arguments)
            return value, pull(direction)

        return xla.jit(run)(direction, *arguments)

    expected = run_with_gradients(plain)
    assert all(np.any(leaf) for leaf in jax.tree.leaves(expected))
    assert_close(run_with_gradients(custom), expected, 1e-4)


def score_both_ways(model, batch):
    """The targets' scores by `step`, and by `score`."""
    encoded, targets = model.encode(batch), batch["targets"]
    state, token, scores = model.start(encoded), jnp.full((len(targets), 1), START), []
    for position in range(targets.shape[1]):
        log_probs, state = model.step(encoded, state, token)
        token = targets[:, position : position + 1]
        scores.append(jnp.take_along_axis(log_probs[:, 0], token, 1))
    return jnp.concatenate(scores, 1) * (targets != 0), model.score(encoded, targets)


def assert_gradients_are_slopes(gradients, function, params, tolerance=5e-3):
    """Along a random direction in each array, against central differences of float64 `function`."""
    rng = np.random.default_rng(0)
    leaves, tree = jax.tree.flatten(to_float64(params))
    for index, gradient in enumerate(jax.tree.leaves(gradients)):
        direction = rng.normal(size=gradient.shape)
        above, below = (
            function(tree.unflatten([*leaves[:index], leaves[index] + d, *leaves[index + 1 :]]))
            for d in (1e-7 * direction, -1e-7 * direction)
        )
        assert_close(np.sum(gradient * direction), (above - below) / 2e-7, tolerance)
