"""The training state in a checkpoint's metadata, and warnings from validation metrics."""

from dataclasses import dataclass


@dataclass
class Progress:
    """The results of a phase's scheduled validations. The field names are stored.

    A validation at an unscheduled stop is not recorded, so that resuming is exact.
    """

    # The lowest validation loss, and the number of validations since then.
    lowest: float | None = None
    failures: int = 0
    # The number of validations in this phase with no improvement. Each decays the learning rate.
    decays: int = 0
    phase: int = 0
    # The step and the validation loss at which a second phase began.
    start: int = 0
    start_loss: float | None = None
    # The elapsed fraction of `--max-minutes`, and the step at which warmup last restarted.
    time_used: float = 0.0
    warm_from: int = 0

    def record_validation(self, loss: float) -> None:
        """Update the early-stopping and decay counters with a validation `loss`."""
        if self.lowest is None or loss < self.lowest:
            self.lowest, self.failures = loss, 0
        else:
            self.failures += 1
            self.decays += 1


def list_graph_warnings(values: dict[str, float]) -> list[str]:
    """Return a warning for each metric in `values` that shows a collapsed sentence graph."""
    thresholds = {
        "valid_edge_density": (0.01, "The learned graph has lost its edges"),
        "valid_edge_weight": (
            0.001,
            "The learned edge weights are small, as is normal early in a run",
        ),
        "valid_sentence_spread": (0.01, "The GCN makes all sentences alike"),
    }
    return [
        f"{message} ({name} is {values[name]:.4f})."
        for name, (threshold, message) in thresholds.items()
        if values.get(name, threshold) < threshold
    ]
