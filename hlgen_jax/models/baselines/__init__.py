"""The neural baselines of Zhang et al. 2020."""
