import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hlgen_jax.data.records.workers import count_usable_cores
from hlgen_jax.runtime import processor
from tests.arrays import assert_close
from tests.tiny import get_train_arguments, read_metrics


@pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or count_usable_cores() < 2, reason="Linux only"
)
def test_the_command_uses_huge_pages_and_two_devices_and_resumes_exactly(hlgen, corpus, tmp_path):
    environment = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.perturb=0"}
    del environment["JAX_NUM_CPU_DEVICES"]

    def get_arguments(name):
        arguments = get_train_arguments(corpus, tmp_path / name, config="hierarchical")
        return [*map(str, arguments), "--max-steps", "20"]

    def train_on_two_devices():
        command = [sys.executable, "-m", "hlgen_jax", *get_arguments("two")]
        with subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, text=True
        ) as process:
            assert "2 x cpu" in next(line for line in process.stderr if "Training on" in line)
            variables = Path(f"/proc/{process.pid}/environ").read_bytes()
            assert b"hugetlb=1" in variables and b"perturb=0" in variables
            log = process.stderr.read()
        assert process.returncode == 0, log
        return read_metrics(tmp_path / "two")[20]["loss"], log

    uninterrupted_loss, _ = train_on_two_devices()
    shutil.rmtree(tmp_path / "two/checkpoints/latest/20")
    resumed_loss, log = train_on_two_devices()
    assert "Resuming from step 10" in log and resumed_loss == uninterrupted_loss
    assert hlgen(*get_arguments("one")).status == 0
    assert_close(uninterrupted_loss, read_metrics(tmp_path / "one")[20]["loss"], 1e-4)


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("python /bin/hlgen train -h", True),
        ("python -u -m hlgen_jax train -h", True),
        ("python -m pdb -m hlgen_jax train -h", False),
        ("python -m ipykernel_launcher -f kernel.json", False),
        ("python script.py train -h", False),
        ("python", False),
    ],
)
def test_no_other_program_is_restarted(monkeypatch, command_line, expected):
    monkeypatch.setattr(sys, "orig_argv", command_line.split())
    monkeypatch.setattr(sys, "argv", ["hlgen", "train", "-h"])
    assert processor._is_hlgen_command() == expected


def test_flags_in_a_file_are_kept(monkeypatch, tmp_path):
    path = tmp_path / "flags.txt"
    path.write_text("--xla_backend_optimization_level=1\n")
    monkeypatch.setenv("XLA_FLAGS", str(path))
    processor.configure_two_cpu_devices()
    timeout_flag, *other_flags = os.environ["XLA_FLAGS"].split()
    assert "timeout" in timeout_flag
    assert other_flags == ["--xla_backend_optimization_level=1"]


def test_a_second_training_call_keeps_the_compilation_cache_key(monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=1")
    processor.configure_two_cpu_devices()
    expected = os.environ["XLA_FLAGS"]
    processor.configure_two_cpu_devices()
    assert os.environ["XLA_FLAGS"] == expected
    assert "timeout" in expected and "optimization_level=1" in expected
