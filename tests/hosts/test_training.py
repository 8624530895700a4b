"""Runs on any number of devices and processes have the same losses, and resume each other."""

import json
import shutil
import signal
from contextlib import closing

import jax.numpy as jnp
import pytest

from hlgen_jax import HeadlineGenerator
from hlgen_jax.storage.checkpoints import Checkpoints, list_checkpoint_steps
from tests.arrays import assert_close
from tests.llvm_level import LEVEL_0_ENVIRONMENT
from tests.processes import run_job, start_job, wait_for_exit, wait_until
from tests.tiny import (
    SENTENCE,
    TRAINED_SETTINGS,
    TWO_PHASE_SETTINGS,
    get_tiny_settings,
    get_train_arguments,
    read_metrics,
)

SHARDED = "train.shard_weights=true"
# As on a worker whose image has none of the text tools.
HIDE_TEXT_PACKAGES = (
    "import sys; sys.modules.update(rouge_score=None, nltk=None, penman=None, spacy=None)"
)


def assert_same_losses(directory, reference, last_step):
    actual, expected = read_metrics(directory), read_metrics(reference)
    for step in (step for step in expected if step <= last_step):
        for name in {"loss", "gradient_norm", "valid_loss"} & expected[step].keys():
            assert_close(actual[step][name], expected[step][name], 1e-3)


def test_four_devices_match_one_and_their_run_resumes_on_one(hlgen, corpus, trained, tmp_path):
    # Each device also accumulates several micro-batches.
    arguments = get_train_arguments(corpus, tmp_path, *TRAINED_SETTINGS)
    sharded = [*arguments, SHARDED, "train.microbatch_tokens=300", "--max-steps", 10]
    (log,) = run_job(sharded, devices=4, before=HIDE_TEXT_PACKAGES, environment=LEVEL_0_ENVIRONMENT)
    assert "4 x cpu" in log and "ROUGE is skipped" in log
    assert HeadlineGenerator.load(tmp_path).generate(SENTENCE)[0].headline
    assert hlgen(*arguments, "--max-steps", 20).status == 0
    assert_same_losses(tmp_path, trained, 20)


def test_two_processes_survive_a_signal_and_a_kill_and_resume_as_one(hlgen, corpus, tmp_path):
    run, reference = tmp_path / "run", tmp_path / "reference"
    arguments = get_train_arguments(corpus, run, *TRAINED_SETTINGS, config="hierarchical")
    with start_job(arguments, count=2) as processes:
        wait_until(lambda: (run / "metrics.jsonl").exists() and read_metrics(run), processes)
        assert "Another job" in hlgen(*arguments).error_message
        for _ in range(2):
            processes[1].send_signal(signal.SIGTERM)
        primary_log, secondary_log = wait_for_exit(processes, 128 + signal.SIGTERM)
    stop_step = max(read_metrics(run))
    assert list_checkpoint_steps(run, "latest")[-1] == stop_step
    assert "2 x cpu in 2 processes" in primary_log and "Training on" not in secondary_log

    def is_saving_again():
        has_saved = list_checkpoint_steps(run, "latest")[-1] > stop_step
        return has_saved and any((run / "checkpoints" / "latest").glob("*tmp*"))

    with start_job([*arguments, "train.checkpoint_minutes=0"], count=2) as processes:
        wait_until(is_saving_again, processes)
        for process in processes:
            process.kill()
    saved_step = list_checkpoint_steps(run, "latest")[-1]
    last_step = saved_step + 20
    assert f"Resuming from step {saved_step}" in hlgen(*arguments, "--max-steps", last_step).err
    arguments = get_train_arguments(corpus, reference, *TRAINED_SETTINGS, config="hierarchical")
    assert hlgen(*arguments, "--max-steps", last_step).status == 0
    assert_same_losses(run, reference, last_step)


def test_both_phases_of_abs_amr_match(corpus, two_phases, tmp_path):
    arguments = get_train_arguments(
        corpus, tmp_path, *TWO_PHASE_SETTINGS, SHARDED, config="abs_amr"
    )
    # The records are in the cache by now.
    log = run_job(arguments, count=2, devices=2, before=HIDE_TEXT_PACKAGES)[0]
    assert "with the articles shuffled" in log
    assert list(read_metrics(tmp_path)) == list(read_metrics(two_phases))
    assert_same_losses(tmp_path, two_phases, 84)
    actual, expected = (
        json.loads((run / "summary.json").read_text()) for run in (tmp_path, two_phases)
    )
    weights = (HeadlineGenerator.load(run).backend.params for run in (tmp_path, two_phases))
    assert_close(*weights, 1e-3)
    assert actual["losses"] == pytest.approx(expected["losses"], rel=1e-3)


@pytest.mark.parametrize(("devices", "settings"), [(3, [SHARDED]), (4, [])], ids=["3 sharded", "4"])
def test_a_run_of_one_device_resumes_on_several(corpus, two_phases, tmp_path, devices, settings):
    directory = shutil.copytree(two_phases, tmp_path / "run")
    shutil.rmtree(directory / "checkpoints" / "latest" / "84")
    arguments = get_train_arguments(
        corpus, directory, *TWO_PHASE_SETTINGS, *settings, config="abs_amr"
    )
    assert "Resuming from step 77" in run_job(arguments, devices=devices)[0]
    assert_same_losses(directory, two_phases, 84)


@pytest.mark.parametrize(
    ("get_overrides", "cause"),
    [
        (lambda directory, index: {"--set": f"train.seed={index}"}, "differ in their settings"),
        (lambda directory, index: {"--workdir": directory / str(index)}, "do not share"),
        (
            lambda directory, index: {"--data": directory / "absent"} if index else {},
            "In process 1",
        ),
    ],
    ids=["settings", "directories", "data"],
)
def test_processes_that_disagree_are_all_rejected(corpus, tmp_path, get_overrides, cause):
    def get_options(index):
        options = {"--data": corpus, "--workdir": tmp_path / "run"} | get_overrides(tmp_path, index)
        return [part for option in options.items() for part in option]

    arguments = "train", "--config", "slgen", "--set", *get_tiny_settings("slgen")
    for log in run_job(arguments, 2, count=2, get_host_arguments=get_options):
        assert cause in log and "Traceback" not in log


@pytest.mark.parametrize(
    "environment",
    [
        {"HLGEN_PROCESSES": "2"},
        {"HLGEN_COORDINATOR": "127.0.0.1", "HLGEN_PROCESSES": "2", "HLGEN_PROCESS_ID": "0"},
        {"HLGEN_COORDINATOR": "127.0.0.1:1", "HLGEN_PROCESSES": "2", "HLGEN_PROCESS_ID": "2"},
        {"HLGEN_CLUSTER": "auto"},
    ],
)
def test_an_invalid_cluster_environment_is_rejected(
    hlgen, corpus, tmp_path, monkeypatch, environment
):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert "HLGEN_" in hlgen(*get_train_arguments(corpus, tmp_path)).error_message


def test_a_matrix_restores_onto_devices_that_hold_only_padding(tmp_path):
    with closing(Checkpoints(tmp_path, "latest")) as latest:
        latest.save(1, {"matrix": jnp.ones((5, 2))}, {})
    program = f"""
import jax, pathlib
from hlgen_jax.storage.checkpoints import read_arrays
from hlgen_jax.training.mesh import Devices
state = {{"matrix": jax.ShapeDtypeStruct((8, 2), "float32", sharding=Devices().data_sharding)}}
print(read_arrays(pathlib.Path({str(tmp_path)!r}), "latest", 1, state)["matrix"].sum(1).tolist())
raise SystemExit
"""
    assert str([2.0] * 5 + [0.0] * 3) in run_job([], devices=4, before=program)[0]
