"""How `prepare` and `train` grow with the corpus, and the bytes that a step exchanges."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.workload import write_corpus, write_pairs

_DEVICE_COUNT = 8


def _measure_command(*arguments: object) -> str:
    """Format a command's seconds, and its process tree's peak RSS without and with mapped files."""
    start = time.perf_counter()
    private = resident = 0
    command = [sys.executable, "-m", "hlgen_jax", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            memory = [item.memory_info() for item in (process, *process.children(True))]
            private = max(private, sum(item.rss - item.shared for item in memory))
            resident = max(resident, sum(item.rss for item in memory))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed.")
    return f"{time.perf_counter() - start:.0f} | {private / 1e6:,.0f} | {resident / 1e6:,.0f}"


def measure_growth(work_directory: Path, articles: int) -> Iterator[str]:
    """Train a tiny model for one epoch, so that the corpus dominates the cost. Linux only."""
    yield "| Command | Articles | Seconds | Memory, MB | With mapped files |\n|---|--:|--:|--:|--:|"
    small = "model.hidden_size=8", "model.embedding_size=8", "text.headline_vocabulary=100"
    settings = "--config", "hierarchical", "--set", "data.held_out=64", *small, "train.epochs=1"
    for count in (articles, 10 * articles):
        os.environ["HLGEN_CACHE_DIR"] = str(work_directory / f"cache-{count}")  # Both compile.
        raw = write_corpus(work_directory / "raw.jsonl", count)
        records = work_directory / f"records-{count}"
        prepared = _measure_command("prepare", "--data", raw, "--output", records, *settings)
        yield f"| `prepare` | {count:,} | {prepared} |"
        trained = _measure_command(
            "train", "--data", records, "--workdir", f"{records}-run", *settings
        )
        yield f"| `train` | {count:,} | {trained} |"


def measure_communication(work_directory: Path) -> Iterator[str]:
    """Compile each step for eight virtual devices at the papers' sizes, and count its traffic.

    The bytes sent are the limit for a large ring.
    """
    import jax

    jax.config.update("jax_num_cpu_devices", _DEVICE_COUNT)
    from hlgen_jax.config import load_config
    from hlgen_jax.data.records.preparation import load_records
    from hlgen_jax.models.base.params import get_abstract_params
    from hlgen_jax.training.cost_model import estimate_cost
    from hlgen_jax.training.hlo import parse_program
    from hlgen_jax.training.mesh import Devices
    from hlgen_jax.training.phases import plan_phases

    yield "| Step | Sharded | Sent, MB | State, MB |\n|---|---|--:|--:|"
    pairs = (
        write_pairs(work_directory / "pairs.jsonl"),
        "text.min_count=1",
        "data.paper_filter=false",
    )
    corpora = {"slgen": (write_corpus(work_directory / "nyt.jsonl"),), "abs_amr": pairs}
    for name, (corpus, *settings) in corpora.items():
        for sharded in (False, True):
            overrides = "data.held_out=64", f"train.shard_weights={sharded}"
            config = load_config(name, [*settings, *overrides])
            devices = Devices()
            records = load_records(corpus, config)
            params = get_abstract_params(config, records.vocabularies, devices.replicated)
            for number, phase in enumerate(plan_phases(config, records, devices), 1):
                state = phase.step_functions.get_abstract_state(params)
                batch = next(phase.iterate_batches(range(1)))
                program = phase.step_functions.compile_step(state, batch)
                cost = estimate_cost(parse_program(program.as_text()), _DEVICE_COUNT)
                shapes = (x.sharding.shard_shape(x.shape) for x in jax.tree.leaves(state))
                state_mb = 4 * sum(map(math.prod, shapes)) / 1e6
                sent_mb = cost.exchanged_bytes * _DEVICE_COUNT / (_DEVICE_COUNT - 1) / 1e6
                step = f"`{name}`, phase {number}" if config.two_phase else f"`{name}`"
                yield f"| {step} | {sharded} | {sent_mb:,.0f} | {state_mb:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("table", choices=("growth", "exchange"))
    parser.add_argument("--articles", type=int, default=6000, help="the smaller corpus")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["HLGEN_CACHE_DIR"] = directory
        work_directory = Path(directory)
        if args.table == "growth":
            lines = measure_growth(work_directory, args.articles)
        else:
            lines = measure_communication(work_directory)
        for line in lines:
            print(line, flush=True)


if __name__ == "__main__":
    main()
