"""Times `train`: the papers' models against PyTorch, and every family on a given corpus."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.ceiling import OPERATIONS, describe_utilization, measure_ceilings
from benchmarks.measure import Row, run_module, time_fastest_variant
from benchmarks.workload import PAPERS

# One config for each family. `abs_amr` starts from `abs`.
FAMILIES = ("slgen_copy", "t5", "slgen", "hierarchical_attention", "bilstm_gnn", "abs", "abs_amr")


def time_train_command(config: str, runs: Path, steps: int, *options: object) -> tuple[float, str]:
    """Return the throughput that `train` logs, batching included, and a summary of other costs."""
    init_options = ("--init-from", runs / "abs") if config == "abs_amr" else ()
    arguments = (
        "--config",
        config,
        "--workdir",
        runs / config,
        "--max-steps",
        steps,
        *init_options,
        *options,
    )
    process = run_module("hlgen_jax.train", *arguments)
    lines = map(json.loads, (runs / config / "metrics.jsonl").read_text().splitlines())
    _warm_up, *timed = (line for line in lines if "examples_per_second" in line)
    wait = statistics.median(line["input_wait"] for line in timed)
    details = (
        f"{process.gigabytes:.1f} GB, input wait {wait:.1%}, "
        f"{steps} steps in {process.seconds:.0f} s"
    )
    return statistics.median(line["examples_per_second"] for line in timed), details


def benchmark_papers(work_directory: Path, device: str, steps: int, family: str) -> Iterator[Row]:
    """Train on random text of the paper's shape, against PyTorch at its faster precision."""
    write_corpus, settings, models = PAPERS[family]
    runs = work_directory / "papers"
    corpus = write_corpus(work_directory / f"{family}.jsonl")
    for config, model in models.items():
        arguments = model, "--device", device
        variants = [arguments, (*arguments, "--bf16")][: len(measure_ceilings())]
        baseline_speed, baseline_details = time_fastest_variant(
            "benchmarks.torch_baseline", *variants
        )
        speed, details = time_train_command(
            config, runs, steps, "--data", corpus, "--set", *settings
        )
        utilization = describe_utilization(OPERATIONS[config], speed)
        details = f"{utilization}, {details}. PyTorch: {baseline_details}"
        yield Row(
            f"Train `{config}`, the paper's shape", "examples/s", speed, baseline_speed, details
        )


def benchmark_families(runs: Path, data: Path | None, steps: int) -> Iterator[Row]:
    """Train and time each family that has no finished run in `runs`."""
    for config in FAMILIES:
        if not (runs / config / "summary.json").exists():
            speed, details = time_train_command(
                config, runs, steps, *(("--data", data) if data else ())
            )
            yield Row(f"Train `{config}`", "examples/s", speed, details=details)
