"""Hosts, XLA's options and the allocator. Importing this package does not import JAX."""
