"""The step as it is traced for an accelerator: lowered for a TPU, and run on the CPU."""

import re

import jax
import numpy as np
import pytest

from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.models.base.params import get_abstract_params
from hlgen_jax.runtime import xla
from hlgen_jax.training.compile_for import trace_median_step
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.phases import plan_phases
from tests.arrays import assert_close, sample_normal
from tests.tiny import load_tiny_config

TPU, HOPPER = xla.Target("tpu"), xla.Target("gpu", 9)
# Between them, these have every layer with a loop.
RECURRENT = ["slgen", "bilstm_gnn", "abs_amr", "slgen_copy"]


def trace_step(corpus, target, name, *settings):
    config = load_tiny_config(name, *settings)
    with xla.use_target(target):
        traced = trace_median_step(config, load_records(corpus, config), Devices())
        platform = {"gpu": "cuda"}.get(target.platform, target.platform)
        return str(traced.jaxpr), traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.parametrize(
    "name", [*RECURRENT, "slgen_rep_max", "hierarchical_attention", "t5_slgen"]
)
def test_step_lowers_for_a_tpu_with_static_loops_and_no_barriers(corpus, name):
    jaxpr, program = trace_step(corpus, TPU, name, "train.precision=bfloat16")
    assert not re.search(r"\bwhile\[", jaxpr)
    assert "optimization_barrier" not in program
    # DEFAULT would round float32 operands to bfloat16, and HIGHEST takes six passes.
    precisions = re.findall(r"dot_general.*precision = \[(\w+).*: \(tensor<[\dx]*f32>", program)
    assert set(precisions) == {"HIGH"}


def test_float32_step_keeps_every_bit_on_an_accelerator(corpus):
    _, program = trace_step(corpus, TPU, "slgen_copy")
    assert set(re.findall(r"dot_general.*precision = \[(\w+)", program)) == {"HIGHEST"}


def test_hopper_step_has_both_wavefront_kernels(corpus):
    _, program = trace_step(corpus, HOPPER, "slgen", "train.precision=bfloat16")
    assert len(re.findall(r"custom_call @mosaic_gpu", program)) == 2


@pytest.mark.parametrize("name", RECURRENT)
def test_loss_and_gradients_equal_the_cpu_path(corpus, name):
    config = load_tiny_config(name, "train.optimizer=sgd", "train.weight_decay=0")
    records, devices, rng = load_records(corpus, config), Devices(), np.random.default_rng(0)
    shapes = get_abstract_params(config, records.vocabularies, devices.replicated)
    params = jax.tree.map(lambda x: sample_normal(rng, *x.shape, scale=0.2), shapes)

    def run_step(target):
        with xla.use_target(target):
            phase = plan_phases(config, records, devices)[-1]
            batch = phase.batcher.pack_batch(phase.train_split, phase.get_examples(0))
            state, totals = phase.step_functions.train(
                phase.step_functions.init_state(params, 0), batch, np.float32(1)
            )
        return jax.tree.map(np.subtract, params, state.params), totals

    expected = run_step(xla.Target("cpu"))
    assert max(np.abs(update).max() for update in jax.tree.leaves(expected[0])) > 1e-2
    assert_close(run_step(TPU), expected)
