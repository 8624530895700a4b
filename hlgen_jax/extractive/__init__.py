"""Extractive baselines, which select a sentence of the article and need no training."""
