"""ROUGE as typed objects, which convert to and from the JSON that the commands print."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from hlgen_jax.evaluation.rouge import METRICS

# A value for each metric and measure, as in `scores["rouge1"]["f1"]`.
type ScoreTable[T] = dict[str, dict[str, T]]


@dataclass(frozen=True)
class Score:
    """One metric's means over items, from 0 to 100."""

    recall: float
    precision: float
    f1: float


@dataclass(frozen=True, kw_only=True)
class RougeScores:
    """The result of `compute_rouge`. `intervals` has each score's 95% bootstrap interval."""

    protocol: str
    count: int
    rouge1: Score
    rouge2: Score
    rougeL: Score
    intervals: ScoreTable[list[float]]
    mean_words: float
    non_ascii_items: int | None = None

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        return cls(**{**values, **{metric: Score(**values[metric]) for metric in METRICS}})

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that are not None, as JSON values."""
        return {name: value for name, value in asdict(self).items() if value is not None}
