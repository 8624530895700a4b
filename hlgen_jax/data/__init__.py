"""Files to articles to arrays. Nothing here imports JAX."""
