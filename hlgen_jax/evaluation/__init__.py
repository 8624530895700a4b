"""ROUGE, significance tests, and readers for predictions and references."""
