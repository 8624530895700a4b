"""The support checker: the probability that a headline is true to its article and well formed."""

from hlgen_jax.checking.checker import DOUBT_THRESHOLD, Assessment, SupportChecker

__all__ = ["DOUBT_THRESHOLD", "Assessment", "SupportChecker"]
