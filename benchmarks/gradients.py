"""What each hand-written gradient in `hlgen_jax.ops` saves on a CPU. It prints a Markdown table.

python -m benchmarks.gradients [NAME ...]

Each row times a training step as shipped, and with one gradient left to autodiff.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.workload import PAPERS
from hlgen_jax.config import load_config
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.models.base.params import get_abstract_params
from hlgen_jax.ops import fusion, lstm_scan, matmul, recurrence_cpu, softmax, wavefront
from hlgen_jax.ops.loops import scan_prefix
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.phases import plan_phases

_REPEAT_COUNT = 7


def scan_gru_generically(cell, table, kernel, words, starts, step_count, dtype):
    """Autodiff cannot reverse a loop with a traced trip count, so `scan_prefix` stands for it."""

    def run_step(kernel, state, inputs):
        state = jnp.where(inputs[1][:, None], 0, state)
        state = cell(inputs[0], matmul.matmul(state, kernel, dtype), state)
        return state, state

    zeros = jnp.zeros((words.shape[1], len(kernel)))
    return scan_prefix(run_step, kernel, zeros, (fusion.gather(table, words), starts), step_count)


def scan_lstm_generically(cell, inputs, kernel, step_count, dtype):
    def run_step(kernel, carry, inputs):
        carry = cell(inputs + matmul.matmul(carry[0], kernel, dtype), carry[1])
        return carry, carry[0]

    zeros = jnp.zeros((inputs.shape[1], len(kernel)))
    return scan_prefix(run_step, kernel, (zeros, zeros), inputs, step_count)


# For each function: the config that it matters to, and its replacement if not its own forward pass.
CASES: dict[Any, tuple[str, Callable | None]] = {
    recurrence_cpu.scan_table_rows: ("slgen_rep_relu", scan_gru_generically),
    wavefront._compute_skewed_products: ("slgen", None),
    softmax.select_log_probs: ("abs", None),
    lstm_scan.scan_lstm: ("bilstm_gnn", scan_lstm_generically),
}


@cache
def build_timer(directory: Path, config_name: str, replaced: Any = None) -> Callable[[], float]:
    """Return a function that runs one step and returns its CPU seconds.

    The step is traced with `replaced` swapped out wherever it was imported.
    """
    write_corpus, settings, _ = PAPERS["abs" if config_name == "abs" else "slgen"]
    batch_size = 64 if config_name == "abs" else 8
    config = load_config(config_name, [*settings, f"train.batch_size={batch_size}"])
    corpus = directory / f"{write_corpus.__name__}.jsonl"
    records = load_records(corpus if corpus.exists() else write_corpus(corpus), config)
    jax.clear_caches()
    with ExitStack() as stack:
        modules = [module for name, module in sys.modules.items() if name.startswith("hlgen_jax")]
        for module in modules if replaced else ():
            for name in [name for name, value in vars(module).items() if value is replaced]:
                replacement = CASES[replaced][1] or replaced.fun
                stack.enter_context(mock.patch.object(module, name, replacement))
        devices, rng = Devices(), np.random.default_rng(0)
        phase = plan_phases(config, records, devices)[-1]
        shapes = get_abstract_params(config, records.vocabularies, devices.replicated)
        params = jax.tree.map(lambda x: (rng.random(x.shape, np.float32) - 0.5) / 5, shapes)
        state, batch = phase.step_functions.init_state(params, 0), next(phase.iterate_batches([0]))
        step = phase.step_functions.compile_step(state, batch)

    def time_step() -> float:
        nonlocal state
        start = time.process_time()
        state, _ = jax.block_until_ready(step(state, batch, np.float32(0)))
        return time.process_time() - start

    return time_step


def main(*names: str) -> None:
    print("| Gradient | Config | Step, CPU seconds | With autodiff | Ratio |")
    print("|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for function, (config_name, _) in CASES.items():
            if not names or function.__name__ in names:
                timers = [build_timer(Path(directory), config_name, x) for x in (None, function)]
                # The two alternate, so that a change in the machine's load affects both.
                seconds = [[timer() for timer in timers] for _ in range(_REPEAT_COUNT)]
                shipped, automatic = np.median(seconds, 0)
                cells = f"{shipped:.2f} | {automatic:.2f} | {automatic / shipped:.2f}x"
                print(f"| `{function.__name__}` | `{config_name}` | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
