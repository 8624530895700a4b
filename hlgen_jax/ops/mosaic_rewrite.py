"""Lets a Mosaic GPU kernel call ordinary JAX code and its autodiff gradient."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Literal

# By name, the primitives that Mosaic GPU cannot lower, and an equivalent of each that it can.
_REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "add_any": lambda x, y: x + y,
    "stop_gradient": lambda x: x,
    "integer_pow": lambda x, y: x**y if y > 0 else (1 / x) ** -y,
}


def call_rewritten(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, traced with `_REPLACEMENTS`."""
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    variables = [*traced.jaxpr.constvars, *traced.jaxpr.invars]
    values = dict(zip(variables, [*traced.consts, *jax.tree.leaves(arguments)], strict=True))

    def get_value(atom: Any) -> Any:
        return atom.val if isinstance(atom, Literal) else values[atom]

    for equation in traced.jaxpr.eqns:
        primitive = equation.primitive
        apply = _REPLACEMENTS.get(primitive.name, primitive.bind)
        result = apply(*map(get_value, equation.invars), **equation.params)
        results = result if primitive.multiple_results else [result]
        values.update(zip(equation.outvars, results, strict=True))
    return jax.tree.unflatten(jax.tree.structure(shapes), map(get_value, traced.jaxpr.outvars))
