"""`slgen_copy`'s settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from hlgen_jax.config.section import define_number
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.features import Feature
from hlgen_jax.models.base.config import ModelConfig
from hlgen_jax.models.copying.features import SUBWORD_FEATURES, SubwordFeaturizer


@dataclass(frozen=True)
class CopyConfig(ModelConfig):
    """`slgen_copy`'s sizes and ablations."""

    family: str = "copy"
    graph: bool = True
    copy: bool = True
    amr: bool = False
    embedding_size: int = define_number(128, 1)
    hidden_size: int = define_number(256, 2)
    encoder_layers: int = define_number(1, 1, 8)
    gcn_layers: int = define_number(2, 1)
    attention_layers: int = define_number(2, 1, 16)
    dropout: float = define_number(0.15, 0, 0.95)
    piece_dropout: float = define_number(0.1, 0, 0.95)
    label_smoothing: float = define_number(0.1, 0, 0.5)

    featurizer_class: ClassVar = SubwordFeaturizer
    required_text_settings: ClassVar = ("pieces",)
    reranks_by_support: ClassVar = True
    # Assessing the whole beam would add more than half to the time of so fast a search.
    sufficient_support: ClassVar = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden_size % 2:
            raise UserError(
                "model.hidden_size must be even for the bidirectional encoder, "
                f"got {self.hidden_size}."
            )

    def get_model_class(self) -> type:
        from hlgen_jax.models.copying.model import CopyModel

        return CopyModel

    @property
    def features(self) -> tuple[str, ...]:
        return ("pieces", "tree") if self.amr else ("pieces",)

    def define_features(self) -> Mapping[str, Feature]:
        return SUBWORD_FEATURES

    def list_free_settings(self, base: Self) -> tuple[str, ...]:
        return "dropout", "piece_dropout", "label_smoothing", "amr"
