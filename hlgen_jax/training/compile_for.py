"""`train --compile-for`: compile a step for GPUs, on a machine that may have none."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import topologies

from hlgen_jax.config import Experiment
from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.records.store import Records
from hlgen_jax.models.base.params import get_abstract_params
from hlgen_jax.runtime import xla
from hlgen_jax.training.cost_model import estimate_cost
from hlgen_jax.training.hlo import parse_program
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.phases import Phase, plan_phases

_H100_TARGET_CONFIG = """gpu_device_info {
  threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472 core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  memory_bandwidth: 3352320000000 l2_cache_size: 52428800 device_memory_size: 84978434048
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  cuda_compute_capability { major: 9 minor: 0 }
}
platform_name: "CUDA"
dnn_version_info { major: 9 minor: 10 }
device_description_str: "NVIDIA H100 80GB HBM3"
"""


class StepEstimate(NamedTuple):
    """One step's cost on each GPU. A loop's kernels count once for each iteration."""

    kernel_launch_count: int
    host_sync_count: int
    memory_gb: float
    estimated_step_ms: float
    exchanged_bytes: int


def describe_gpus(count: int) -> list[Any]:
    """Return `count` H100s as compile-only devices."""
    try:
        topology = topologies.get_topology_desc(
            "h100", "cuda", topology=f"1x1x{count}", target_config=_H100_TARGET_CONFIG
        )
    except RuntimeError as error:
        raise UserError(
            "--compile-for needs XLA's CUDA compiler, though no GPU: on Linux, install the cuda "
            f"extra ({describe_cause(error)})."
        ) from error
    return topology.devices


def find_median_step(phase: Phase) -> int:
    """Return the step of the first epoch whose longest document has the median size."""
    steps = range(phase.schedule.steps_per_epoch)
    sizes = [phase.train_split.sizes[phase.get_examples(step)].max() for step in steps]
    return int(np.argsort(sizes, kind="stable")[len(sizes) // 2])


def trace_median_step(config: Experiment, records: Records, devices: Devices) -> Any:
    """Trace the last phase's step on the median batch, without allocating any weights."""
    phase = plan_phases(config, records, devices)[-1]
    batch = phase.batcher.pack_batch(phase.train_split, phase.get_examples(find_median_step(phase)))
    params = get_abstract_params(config, records.vocabularies, devices.replicated)
    state = phase.step_functions.get_abstract_state(params)
    return phase.step_functions.train.trace(state, batch, np.float32(0))


def estimate_step(config: Experiment, records: Records, gpu_count: int) -> StepEstimate:
    """Compile the step for `gpu_count` H100s in one host, and read its cost from the program."""
    gpus = describe_gpus(gpu_count)
    with xla.use_target(xla.Target.from_device(gpus[0])):
        compiled = trace_median_step(config, records, Devices(gpus)).lower().compile()
    cost = estimate_cost(parse_program(compiled.as_text()), gpu_count)
    memory = compiled.memory_analysis()
    # The state is donated, so the outputs need no additional memory.
    memory_bytes = memory.argument_size_in_bytes + memory.temp_size_in_bytes
    return StepEstimate(
        kernel_launch_count=cost.launch_count,
        host_sync_count=cost.host_sync_count,
        memory_gb=round(memory_bytes / 1e9, 2),
        estimated_step_ms=round(1000 * cost.seconds, 2),
        exchanged_bytes=round(cost.exchanged_bytes),
    )


def report_estimate(
    get_config: Callable[[int], Experiment], data: Path | None, hardware: str, as_json: bool
) -> str:
    """Return what `train --compile-for` prints. `get_config` takes the corpus's article count."""
    match = re.fullmatch(r"h100(?::([1-9]\d{0,2}))?", hardware.lower())
    if not match:
        raise UserError(f"--compile-for must be h100 or h100:COUNT (1 to 999), got {hardware!r}.")
    gpu_count = int(match[1] or 1)
    # The CUDA plugin then loads its compiler without looking for a driver or a GPU.
    jax.config.update("jax_platforms", "cpu")
    describe_gpus(gpu_count)  # Fail before the data is prepared.
    records = load_records(data, get_config(0))
    article_count = records.manifest.counts["train"]
    config = get_config(article_count).resolve_model()
    estimate = estimate_step(config, records, gpu_count)
    if as_json:
        return json.dumps(estimate._asdict())
    batch_size = config.train.batch_size
    articles_per_second = 1000 * batch_size / estimate.estimated_step_ms
    epoch_minutes = article_count / articles_per_second / 60
    return (
        f"One step of {batch_size} articles of median length, on each of {gpu_count} x H100:\n"
        f"  Kernel launches        {estimate.kernel_launch_count:,}\n"
        f"  Host synchronizations  {estimate.host_sync_count:,}\n"
        f"  Memory                 {estimate.memory_gb:.2f} GB\n"
        f"  Sent to other GPUs     {estimate.exchanged_bytes / 1e6:,.0f} MB\n"
        f"  Estimated time         {estimate.estimated_step_ms:.1f} ms\n"
        f"That is about {articles_per_second:,.0f} articles a second, "
        f"or {epoch_minutes:,.2f} minutes an epoch."
    )
