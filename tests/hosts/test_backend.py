"""XLA's flags for several processes, and the check that the required accelerator starts."""

import os
from unittest.mock import Mock

import jax
import pytest

from hlgen_jax.core.errors import UserError
from hlgen_jax.runtime import hosts
from hlgen_jax.runtime.hosts import backend
from tests.processes import run_job

UNSHARDED = "--xla_gpu_shard_autotuning=false"
# A machine with no working CUDA plugin, whatever this one has.
WITHOUT_CUDA_PLUGIN = """
from jax._src import hardware_utils, xla_bridge
xla_bridge.discover_pjrt_plugins = lambda: None
hardware_utils.has_visible_nvidia_gpu = lambda: {gpu_is_visible}
"""


@pytest.mark.parametrize(
    ("platforms", "gpu_is_visible"), [("cuda,cpu", True), ("cuda,cpu", False), ("cuda", False)]
)
def test_train_exits_if_cuda_does_not_start(tmp_path, platforms, gpu_is_visible):
    (log,) = run_job(
        ["train", "--config", "slgen", "--workdir", tmp_path / "run", "--max-steps", 1],
        status=2,
        before=WITHOUT_CUDA_PLUGIN.format(gpu_is_visible=gpu_is_visible),
        environment={"JAX_PLATFORMS": platforms},
    )
    assert "Error: The cuda backend did not start" in log and "cuda12" in log
    assert not (tmp_path / "run").exists()


def test_a_tpu_cluster_requires_the_tpu_backend(monkeypatch):
    assert jax.default_backend() == "cpu"
    monkeypatch.delenv("JAX_PLATFORMS")
    monkeypatch.setenv("HLGEN_CLUSTER", "gcetpu")
    monkeypatch.setattr(hosts.cluster, "connect_to_coordinator", Mock())
    with pytest.raises(UserError, match="The tpu backend did not start"):
        hosts.join_cluster()


@pytest.mark.parametrize(("has_peers", "expected"), [(True, ConnectionError), (False, UserError)])
def test_a_runtime_failure_is_retryable_if_a_peer_can_cause_it(monkeypatch, has_peers, expected):
    error = RuntimeError("Unable to initialize backend 'tpu': DEADLINE_EXCEEDED")
    error.__context__ = jax.errors.JaxRuntimeError("DEADLINE_EXCEEDED")
    monkeypatch.setenv("JAX_PLATFORMS", "tpu,cpu")
    monkeypatch.setattr(jax, "devices", Mock(side_effect=error))
    monkeypatch.setattr(jax.distributed, "is_initialized", lambda: has_peers)
    with pytest.raises(expected, match="DEADLINE_EXCEEDED"):
        backend.start_required_accelerator()


@pytest.mark.parametrize(
    ("platforms", "flags", "expected"),
    [
        ("", "", UNSHARDED),
        ("cuda,cpu", "--xla_dump_to=dump", f"{UNSHARDED} --xla_dump_to=dump"),
        ("cuda,cpu", "--xla_gpu_shard_autotuning=true", "--xla_gpu_shard_autotuning=true"),
        ("cuda,cpu", "flags.txt", f"{UNSHARDED} --xla_dump_to=from_file"),
        ("tpu,cpu", "", ""),
    ],
)
def test_existing_xla_flags_are_kept(monkeypatch, tmp_path, platforms, flags, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flags.txt").write_text("--xla_dump_to=from_file\n")
    monkeypatch.setenv("JAX_PLATFORMS", platforms)
    monkeypatch.setenv("XLA_FLAGS", flags)
    backend.disable_sharded_autotuning()
    assert os.environ["XLA_FLAGS"] == expected


def test_xla_compiles_with_unsharded_autotuning_after_joining(tmp_path):
    """XLA dumps the options of each program that differ from their defaults."""
    program = f"""
import os, jax
from hlgen_jax.runtime import hosts
jax.config.update("jax_platforms", "cpu")
os.environ["XLA_FLAGS"] += " --xla_dump_to={tmp_path}/" + os.environ["HLGEN_PROCESS_ID"]
hosts.join_cluster()
raise SystemExit
"""
    run_job([], count=2, before=program, environment={"JAX_PLATFORMS": ""})
    for process_id in ("0", "1"):
        options = next((tmp_path / process_id).glob("*debug_options*")).read_text()
        assert "xla_gpu_shard_autotuning: false" in options
