"""Timings of hlgen_jax against its baselines. Run `python -m benchmarks --help`."""
