"""Rebuilds the corpus counts and the weights of the support checker."""
