"""One job of `benchmarks.accelerator`: a training step on JAX's default device.

python -m benchmarks.steps OUTPUT_STEM CONFIG RECORDS [SETTING ...]

It saves the first step's loss and gradients in OUTPUT_STEM.npz. On an accelerator it then times the
step, writes its program and each operation's time next to that, and prints one JSON object.
"""

import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import optax

from benchmarks.exclusive import acquire_device
from benchmarks.measure import measure_seconds
from hlgen_jax.config import load_config
from hlgen_jax.data.records.store import Records
from hlgen_jax.models.base.params import get_abstract_params
from hlgen_jax.runtime import xla
from hlgen_jax.training.compile_for import find_median_step
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.phases import plan_phases

_STEP_COUNT = 30


def profile_operations(function: Callable[[], object]) -> dict[str, tuple[float, int]]:
    """Return each HLO operation's milliseconds on the device and its launches, slowest first."""
    milliseconds, launches = Counter(), Counter()
    with tempfile.TemporaryDirectory() as directory:
        with jax.profiler.trace(directory):
            function()
        path = next(Path(directory).rglob("*.xplane.pb"))
        planes = jax.profiler.ProfileData.from_file(str(path)).planes
        lines = (line for plane in planes if "/device:" in plane.name for line in plane.lines)
        for event in (event for line in lines for event in line.events):
            operation = dict(event.stats).get("hlo_op", event.name)
            milliseconds[operation] += event.duration_ns / 1e6
            launches[operation] += 1
    return {name: (total, launches[name]) for name, total in milliseconds.most_common()}


def main(stem: str, config_name: str, records_directory: str, *settings: str) -> None:
    config = load_config(config_name, settings)
    records = Records(Path(records_directory))
    devices = Devices()
    phase = plan_phases(config, records, devices)[-1]
    batch = phase.batcher.pack_batch(phase.train_split, phase.get_examples(find_median_step(phase)))
    # Every weight is random, since a zero-initialized weight would zero the upstream gradients.
    rng = np.random.default_rng(0)
    shapes = get_abstract_params(config, records.vocabularies, devices.replicated)
    params = jax.tree.map(lambda x: (rng.random(x.shape, np.float32) - 0.5) / 5, shapes)
    state = phase.step_functions.init_state(jax.device_put(params, devices.replicated), 0)
    start = time.monotonic()
    step = phase.step_functions.compile_step(state, batch)
    metrics = {"compile_seconds": time.monotonic() - start}

    # Adam's first moment, or SGD's update, is a multiple of the gradient.
    is_sgd = config.train.optimizer == "sgd"
    state, totals = step(state, batch, np.float32(100 * is_sgd))
    if is_sgd:
        gradients = jax.tree.map(np.subtract, params, jax.device_get(state.params))
    else:
        gradients = optax.tree.get(state.optimizer, "mu")
    arrays = {jax.tree_util.keystr(path): x for path, x in jax.tree.leaves_with_path(gradients)}
    np.savez(f"{stem}.npz", loss=totals["loss"][0], norm=totals["gradient_norm"][0], **arrays)
    if xla.targets_cpu():
        return

    def run_steps(count: int) -> None:
        nonlocal state
        for _ in range(count):
            state, totals = step(state, batch, np.float32(0))
        jax.block_until_ready(totals)

    Path(f"{stem}.hlo").write_text(step.as_text())
    with acquire_device():
        run_steps(5)
        metrics["step_ms"] = 1000 * measure_seconds(lambda: run_steps(_STEP_COUNT)) / _STEP_COUNT
        metrics["examples_per_second"] = 1000 * config.train.batch_size / metrics["step_ms"]
        operations = profile_operations(lambda: run_steps(1))
    Path(f"{stem}.json").write_text(json.dumps(operations, indent=0))
    metrics["busy_ms"] = sum(milliseconds for milliseconds, _ in operations.values())
    metrics["launch_count"] = sum(count for _, count in operations.values())
    print(json.dumps(metrics))


if __name__ == "__main__":
    main(*sys.argv[1:])
