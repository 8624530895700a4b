"""The settings of `HeadlineGenerator.sample_headlines`."""

from dataclasses import dataclass

from hlgen_jax.config.section import Section, define_number


@dataclass(frozen=True)
class SamplingConfig(Section):
    """docs/research.md describes each setting."""

    sample_count: int = define_number(1, 1, 10_000)
    seed: int = define_number(0, 0)
    temperature: float = define_number(1.0, 0.001, 100)
    top_k: int | None = define_number(None, 1)
    top_p: float = define_number(1.0, 0.001, 1)
