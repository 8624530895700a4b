"""The sharded training step, the training loop and a run's metrics."""
