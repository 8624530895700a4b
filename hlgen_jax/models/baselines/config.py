"""The settings of the neural baselines."""

from dataclasses import dataclass
from typing import ClassVar

from hlgen_jax.config.section import define_number
from hlgen_jax.models.base.config import ModelConfig


@dataclass(frozen=True)
class HierarchicalConfig(ModelConfig):
    """The hierarchical encoder of Li et al. 2015, at SLGen's sizes."""

    family: str = "hierarchical"
    attention: bool = True
    embedding_size: int = define_number(300, 1)
    hidden_size: int = define_number(300, 1)
    dropout: float = define_number(0.2, 0, 0.95)

    is_scan_bound: ClassVar = True

    def get_model_class(self) -> type:
        from hlgen_jax.models.baselines.hierarchical import Hierarchical

        return Hierarchical


@dataclass(frozen=True)
class GNNConfig(ModelConfig):
    """BiLSTM+GNN (Fernandes et al. 2019). All but its graph network has SLGen's sizes."""

    family: str = "gnn"
    embedding_size: int = define_number(300, 1)
    hidden_size: int = define_number(300, 1)
    graph_size: int = define_number(128, 1)
    graph_steps: int = define_number(4, 1, 64)
    dropout: float = define_number(0.2, 0, 0.95)

    is_scan_bound: ClassVar = True

    def get_model_class(self) -> type:
        from hlgen_jax.models.baselines.gnn import SequenceGNN

        return SequenceGNN

    @property
    def features(self) -> tuple[str, ...]:
        return ("tokens", "mentions")
