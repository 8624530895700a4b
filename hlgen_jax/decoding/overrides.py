"""A generator whose default decode options are overridden, as by `--set`."""

from collections.abc import Iterable

from hlgen_jax.config import apply_overrides
from hlgen_jax.decoding.generator import HeadlineGenerator


def load_generator(model: str, overrides: Iterable[str]) -> HeadlineGenerator:
    """Load `model`, and apply the `decode.KEY=VALUE` `overrides`, which may also remove a limit."""
    generator = HeadlineGenerator.load(model)
    generator.config = apply_overrides(generator.config, overrides)
    return generator
