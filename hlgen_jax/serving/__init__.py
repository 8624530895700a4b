"""The HTTP service: its API, the batching behind it, and its process."""
