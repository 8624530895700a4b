"""SLGen's settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from hlgen_jax.config.registry import GRAPH_BUILDERS, get_extension
from hlgen_jax.config.section import define_number
from hlgen_jax.data.records.features import Feature, define_graph_feature
from hlgen_jax.models.base.config import ModelConfig

_BUILTIN_MATCHERS = "interaction", "representation", "none"


@dataclass(frozen=True)
class SLGenConfig(ModelConfig):
    """SLGen's sizes and variants."""

    family: str = "slgen"
    matcher: str = "interaction"
    activation: Literal["relu", "top_k"] = "relu"
    top_k: int = define_number(12, 1)
    discourse_scores: bool = True
    centre_scores: bool = True
    score_spread: float = define_number(0.0, 0)
    embedding_size: int = define_number(300, 1)
    position_size: int = define_number(200, 1)
    hidden_size: int = define_number(300, 1)
    gcn_layers: int = define_number(3, 1)
    importance_size: int = define_number(1, 1)
    spatial_units: int = define_number(2, 1)
    dropout: float = define_number(0.2, 0, 0.95)
    tfidf_graph: bool = False
    tfidf_threshold: float = define_number(0.2, 0, 1)
    discourse_graph: bool = False
    graph_builder: str = ""

    is_scan_bound: ClassVar = True
    weight_text_settings: ClassVar = (*ModelConfig.weight_text_settings, "max_sentences")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.matcher not in _BUILTIN_MATCHERS:  # Only then does a config need JAX.
            from hlgen_jax.layers.matching import MATCHERS

            get_extension("model.matcher", self.matcher, MATCHERS, _BUILTIN_MATCHERS)
        self.define_features()

    def get_model_class(self) -> type:
        from hlgen_jax.models.slgen.model import SLGen

        return SLGen

    @property
    def features(self) -> tuple[str, ...]:
        used = {
            "words": True,
            "entities": self.discourse_scores,
            "markers": self.discourse_scores,
            "tfidf": self.tfidf_graph,
            "adg": self.discourse_graph,
            self.graph_feature: bool(self.graph_builder),
        }
        return tuple(name for name in used if used[name])

    @property
    def graph_feature(self) -> str:
        """The name of the feature that `graph_builder` computes."""
        return f"custom_{self.graph_builder}"

    def define_features(self) -> Mapping[str, Feature]:
        if not self.graph_builder:
            return {}
        builder = get_extension("model.graph_builder", self.graph_builder, GRAPH_BUILDERS)
        return {self.graph_feature: define_graph_feature(self.graph_feature, builder)}

    @property
    def has_word_grid(self) -> bool:
        return self.matcher == "interaction"
