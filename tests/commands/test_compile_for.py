import json
import subprocess
from importlib.util import find_spec

import pytest

from tests.tiny import build_command, get_train_arguments

HAS_CUDA_PLUGIN = bool(find_spec("jax_cuda13_plugin") or find_spec("jax_cuda12_plugin"))


@pytest.mark.parametrize("hardware", ["a100", "h100:0", "h100:x"])
def test_unknown_hardware_is_rejected(hlgen, hardware):
    assert (
        "h100:COUNT" in hlgen("train", "--config", "abs", "--compile-for", hardware).error_message
    )


def test_json_without_compile_for_is_rejected(hlgen):
    assert "--compile-for" in hlgen("train", "--config", "abs", "--json").error_message


@pytest.mark.skipif(HAS_CUDA_PLUGIN, reason="The CUDA plugin is installed.")
def test_missing_cuda_plugin_is_named(hlgen):
    assert "cuda extra" in hlgen("train", "--config", "abs", "--compile-for", "h100").error_message


@pytest.mark.skipif(not HAS_CUDA_PLUGIN, reason="It needs the cuda extra.")
def test_estimate_for_eight_gpus_trains_nothing(corpus, tmp_path):
    arguments = get_train_arguments(corpus, tmp_path / "run", config="abs")
    options = "--compile-for", "h100:8", "--json"
    estimate = json.loads(subprocess.check_output(build_command([*arguments, *options])))
    assert estimate["host_sync_count"] == 0
    assert 10 < estimate["kernel_launch_count"] < 500
    assert estimate["estimated_step_ms"] > 0
    assert estimate["exchanged_bytes"] > 0
    assert not (tmp_path / "run").exists()
