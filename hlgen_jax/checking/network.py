"""The classifier: an ensemble of one-layer perceptrons that give each word a fault logit."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

Params = dict[str, np.ndarray]

# Scores are clipped to this range. Beyond it, they tell more about the writer than the headline.
_SCORE_RANGE = (-0.9, -0.55)


def encode_features(rows: Sequence[Mapping[str, float]], columns: Mapping[str, int]) -> np.ndarray:
    """Return sparse `rows` as a [word, feature] matrix, without the features not in `columns`."""
    matrix = np.zeros((len(rows), len(columns) + 1), np.float32)
    for vector, row in zip(matrix, rows, strict=True):
        vector[[columns.get(name, -1) for name in row]] = list(row.values())
    return matrix[:, :-1]


def compute_hidden_units(params: Params, inputs: Any) -> np.ndarray:
    """Return the [word, member, unit] activations of dense or sparse [word, feature] `inputs`."""
    hidden = np.maximum(inputs @ params["hidden_kernel"] + params["hidden_bias"], 0)
    return hidden.reshape(-1, *params["output_kernel"].shape)


def compute_word_logits(params: Params, inputs: Any, hidden: np.ndarray) -> np.ndarray:
    """Return the [word, member] fault logits of `inputs`, whose activations are `hidden`."""
    output = np.einsum("wmu,mu->wm", hidden, params["output_kernel"])
    return output + inputs @ params["linear_kernel"]


def build_calibration_inputs(fault_logit: float, score: float | None) -> list[float]:
    """Return the inputs of the logistic calibration, which has separate terms for no `score`."""
    if score is None or np.isnan(score):
        return [0, 0, 0, 1, fault_logit]
    lowest, highest = _SCORE_RANGE
    return [1, fault_logit, np.log(-min(max(score, lowest), highest)), 0, 0]


@dataclass(frozen=True)
class SupportNetwork:
    """The fitted weights. `params` has the arrays that `compute_word_logits` reads."""

    feature_names: np.ndarray
    calibration: np.ndarray
    params: Params

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the file that `save` wrote to `path`."""
        with np.load(path) as archive:
            arrays = dict(archive)
        return cls(arrays.pop("feature_names"), arrays.pop("calibration"), arrays)

    def save(self, path: Path) -> None:
        """Write the weights to the .npz file `path`."""
        arrays = asdict(self)
        np.savez_compressed(path, **arrays.pop("params"), **arrays)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.feature_names.tolist())}

    def predict_word_logits(self, rows: Sequence[Mapping[str, float]]) -> np.ndarray:
        """Return the [word, member] fault logits of the words whose features are `rows`."""
        # A dense product would start BLAS threads, whose spinning costs several times the work.
        inputs = csr_array(encode_features(rows, self._columns))
        return compute_word_logits(self.params, inputs, compute_hidden_units(self.params, inputs))

    def calibrate_logit(self, fault_logit: float, score: float | None) -> float:
        """Return the support probability of a headline with `fault_logit` and `score`."""
        logit = self.calibration @ build_calibration_inputs(fault_logit, score)
        return round(float(np.exp(-np.logaddexp(0, -logit))), 4)

    def predict_support(self, rows: Sequence[Mapping[str, float]], score: float | None) -> float:
        """Return the support probability of the headline whose words have the features `rows`."""
        # A headline is as doubtful as its worst words, so the pooling is a soft maximum.
        fault_logit = np.logaddexp.reduce(self.predict_word_logits(rows)).mean()
        return self.calibrate_logit(fault_logit, score)
