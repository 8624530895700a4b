"""Sentence ratings from term counts. Details that the papers leave open follow sumy."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from hlgen_jax.data.text.terms import TermCounts, compute_cosines

Ratings = Float[np.ndarray, " sentence"]
Method = Callable[[TermCounts], Ratings]


def _run_power_iteration(
    update_ratings: Callable[[Ratings], Ratings], sentence_count: int, tolerance: float
) -> Ratings:
    ratings = np.full(sentence_count, 1 / sentence_count)
    while True:
        new_ratings = update_ratings(ratings)
        if np.linalg.norm(new_ratings - ratings) <= tolerance:
            return new_ratings
        ratings = new_ratings


def rate_by_position(counts: TermCounts) -> Ratings:
    """Return the reciprocal of each sentence's position, so that the first rates highest."""
    return 1 / np.arange(1, len(counts) + 1)


def rate_by_textrank(counts: TermCounts) -> Ratings:
    """Run PageRank on term overlaps normalised by log lengths (Mihalcea and Tarau 2004)."""
    log_lengths = np.log(np.maximum(counts.sum(1), 1))
    divisors = log_lengths[:, None] + log_lengths
    weights = counts @ counts.T / np.where(divisors > 0, divisors, 1)
    transitions = 0.15 / len(counts) + 0.85 * weights / (weights.sum(1, keepdims=True) + 1e-7)
    return _run_power_iteration(lambda ratings: ratings @ transitions, len(counts), 1e-4)


def rate_by_lexrank(counts: TermCounts) -> Ratings:
    """Run an undamped random walk on tf-idf cosines above 0.1 (Erkan and Radev 2004)."""
    idf = np.log(len(counts) / (1 + np.count_nonzero(counts, 0)))
    adjacency = compute_cosines(counts * idf) > 0.1
    transitions = adjacency / np.maximum(adjacency.sum(1, keepdims=True), 1)

    def update_ratings(ratings: Ratings) -> Ratings:
        new_ratings = ratings @ transitions
        return new_ratings / (np.linalg.norm(new_ratings) or 1)

    return _run_power_iteration(update_ratings, len(counts), 0.1)


def rate_by_lsa(counts: TermCounts) -> Ratings:
    """Return each sentence's norm in the latent space (Steinberger and Ježek 2004).

    Counts are smoothed. With all dimensions kept, the SVD is a rotation and need not be computed.
    """
    max_counts = counts.max(1, keepdims=True, initial=0)
    return np.linalg.norm(
        (0.4 + 0.6 * counts / np.maximum(max_counts, 1)) * (max_counts > 0), axis=1
    )


def rate_by_sumbasic(counts: TermCounts) -> Ratings:
    """Return the mean probability of each sentence's terms (Nenkova and Vanderwende 2005)."""
    probabilities = counts.sum(0) / max(counts.sum(), 1)
    return counts @ probabilities / np.maximum(counts.sum(1), 1)


METHODS: dict[str, Method] = {
    "prefix": rate_by_position,
    "textrank": rate_by_textrank,
    "lexrank": rate_by_lexrank,
    "lsa": rate_by_lsa,
    "sumbasic": rate_by_sumbasic,
}
