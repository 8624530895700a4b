"""Prints a JSON description of each compiled training step, for `test_programs.py`.

python -m tests.hosts.programs CORPUS CONFIG:SHARDED ...
"""

import json
import re
import sys
from pathlib import Path

import jax
import numpy as np

from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.models.base.params import get_abstract_params
from hlgen_jax.runtime import xla
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.phases import plan_phases
from tests.tiny import load_tiny_config

_COLLECTIVE = re.compile(
    r" (all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)(?:-start)?\("
)


def find_collectives(hlo):
    """Return the collectives in `hlo`, its loop count, and the collectives inside any loop."""
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", hlo, re.M | re.S))
    loops = re.findall(r"(?:condition|body)=%([\w.-]+)", hlo)
    reached = set()
    pending = list(loops)
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += filter(bodies.__contains__, re.findall(r"%([\w.-]+)", bodies[name]))
    in_loops = {opcode for name in reached for opcode in _COLLECTIVE.findall(bodies[name])}
    return sorted(set(_COLLECTIVE.findall(hlo))), len(loops) // 2, sorted(in_loops)


def describe_step(corpus, name, sharded):
    config = load_tiny_config(
        name,
        f"train.shard_weights={sharded}",
        "train.microbatch_tokens=100",
        "train.precision=bfloat16",
    )
    records, devices = load_records(corpus, config), Devices()
    for label, vocabulary in records.vocabularies.items():  # So that a batch reads few rows.
        if label != "pieces":
            vocabulary.tokens += [label] * (40_001 - len(vocabulary))
    phase = plan_phases(config, records, devices)[-1]
    step_functions = phase.step_functions
    batch = next(phase.iterate_batches(range(1)))
    state = step_functions.get_abstract_state(
        get_abstract_params(config, records.vocabularies, devices.replicated)
    )
    with xla.use_target(xla.Target("tpu")):
        export = jax.export.export(step_functions.train, platforms=["tpu", "cuda"])
        exported = export(state, batch, np.float32(0))
    compiled = step_functions.compile_step(state, batch)
    opcodes, loops, in_loops = find_collectives(compiled.as_text())
    shard_sizes = [np.prod(x.sharding.shard_shape(x.shape)) for x in jax.tree.leaves(state)]
    return {
        "exported": [exported.platforms, exported.nr_devices],
        "micro_batches": batch["targets"].shape[1],
        "collectives": opcodes,
        "loop_count": loops,
        "collectives_in_loops": in_loops,
        "sends_concepts": bool(re.search(r"\[40001,7\][^\n]* all-reduce\(", compiled.as_text())),
        "state_fraction": sum(shard_sizes) / sum(x.size for x in jax.tree.leaves(state)),
    }


if __name__ == "__main__":
    steps = {case: describe_step(Path(sys.argv[1]), *case.split(":")) for case in sys.argv[2:]}
    print(json.dumps(steps))
