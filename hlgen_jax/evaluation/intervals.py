"""Confidence intervals of mean scores, and paired significance tests between two systems."""

import warnings

import numpy as np
from jaxtyping import Float

RESAMPLE_COUNT = 1000

Scores = Float[np.ndarray, "item score"]


def _resample_means(scores: Scores) -> Float[np.ndarray, "resample score"]:
    """Return the column means of each bootstrap resample. The seed is fixed."""
    rng = np.random.default_rng(0)
    item_count = len(scores)
    resamples = (rng.integers(item_count, size=item_count) for _ in range(RESAMPLE_COUNT))
    weights = (np.bincount(indices, minlength=item_count) for indices in resamples)
    return np.array([weight.astype(float) @ scores / item_count for weight in weights])


def compute_bootstrap_interval(scores: Scores) -> Float[np.ndarray, "score bound"]:
    """Return the 95% percentile interval of each column's mean."""
    return np.percentile(_resample_means(scores), [2.5, 97.5], axis=0).T


def run_paired_bootstrap(scores: Scores, other_scores: Scores) -> Float[np.ndarray, " score"]:
    """Return the two-sided bootstrap p-value of each column's mean difference."""
    if len(scores) < 2:
        return np.ones(scores.shape[1])
    mean_difference = (scores - other_scores).mean(0)
    deviations = _resample_means(scores - other_scores) - mean_difference
    is_extreme = np.abs(deviations) >= np.abs(mean_difference) - 1e-9
    return (1 + is_extreme.sum(0)) / (1 + RESAMPLE_COUNT)


def run_paired_t_test(scores: Scores, other_scores: Scores) -> Float[np.ndarray, " score"]:
    """Return two-sided p-values, as both papers do. A column with no difference gets 1."""
    from scipy.stats import ttest_rel

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nan_to_num(ttest_rel(scores, other_scores).pvalue, nan=1)
