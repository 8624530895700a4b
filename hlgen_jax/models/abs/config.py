"""ABS's settings, and the two phases of ABS+AMR (Takase et al. 2016, Section 4)."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from hlgen_jax.config import TrainConfig
from hlgen_jax.config.section import define_number
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.store import Split
from hlgen_jax.models.base.config import ModelConfig, PhasePlan


def _is_amr_parameter(name: str) -> bool:
    return name.startswith("amr_")


def _select_records_with_trees(split: Split) -> np.ndarray:
    """`prepare` gives trees to at most `data.amr_pairs`, and other records have no gradient."""
    indices = np.flatnonzero(split.get_lengths("parents"))
    if not len(indices):
        raise UserError(
            "No training article has a usable AMR graph: fix the graphs, or remove them and let "
            "text.amr_parser make them."
        )
    return indices


@dataclass(frozen=True)
class ABSConfig(ModelConfig):
    """ABS and its AMR encoder, with the sizes D, H, C, Q, N and E of Takase et al. 2016."""

    family: str = "abs"
    amr: Literal["off", "attention", "root"] = "off"
    embedding_size: int = define_number(200, 1)
    hidden_size: int = define_number(400, 1)
    context: int = define_number(5, 1, 64)
    window: int = define_number(2, 0, 64)
    node_size: int = define_number(200, 1)
    edge_size: int = define_number(50, 1)

    def get_model_class(self) -> type:
        from hlgen_jax.models.abs.model import ABS

        return ABS

    @property
    def features(self) -> tuple[str, ...]:
        return ("sequence",) if self.amr == "off" else ("sequence", "tree")

    def plan_phases(self, train: TrainConfig) -> list[PhasePlan]:
        if self.amr == "off":
            return super().plan_phases(train)
        rate = train.learning_rate
        amr_rate = rate if train.amr_learning_rate is None else train.amr_learning_rate
        return [
            PhasePlan(replace(self, amr="off"), rate, lambda name: not _is_amr_parameter(name)),
            PhasePlan(self, amr_rate, _is_amr_parameter, _select_records_with_trees),
        ]

    def list_free_settings(self, base: Self) -> tuple[str, ...]:
        return "amr", "node_size", "edge_size"
