"""Frozen dataclass configs: what they hold, and how they are loaded, overridden and stored."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from hlgen_jax.config.decoding import DecodeConfig
from hlgen_jax.config.loading import apply_overrides, from_dict, load_config, load_extensions
from hlgen_jax.config.registry import BUILTIN_FAMILIES, FAMILIES, GRAPH_BUILDERS, LOSS_TERMS
from hlgen_jax.config.schema import DataConfig, Experiment, TextConfig, TrainConfig
from hlgen_jax.config.section import define_number

if TYPE_CHECKING:
    from hlgen_jax.models.abs.config import ABSConfig
    from hlgen_jax.models.base.config import ModelConfig
    from hlgen_jax.models.baselines.config import GNNConfig, HierarchicalConfig
    from hlgen_jax.models.copying.config import CopyConfig
    from hlgen_jax.models.slgen.config import SLGenConfig
    from hlgen_jax.models.t5.config import T5Config

__all__ = [
    "FAMILIES",
    "GRAPH_BUILDERS",
    "LOSS_TERMS",
    "ABSConfig",
    "CopyConfig",
    "DataConfig",
    "DecodeConfig",
    "Experiment",
    "GNNConfig",
    "HierarchicalConfig",
    "ModelConfig",
    "SLGenConfig",
    "T5Config",
    "TextConfig",
    "TrainConfig",
    "apply_overrides",
    "define_number",
    "from_dict",
    "load_config",
    "load_extensions",
]


def __getattr__(name: str) -> type:
    """Import a model's config class on first use, since its package imports this one."""
    for reference in ("hlgen_jax.models.base.config:ModelConfig", *BUILTIN_FAMILIES.values()):
        if reference.endswith(f":{name}"):
            return resolve_name(reference)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
