"""Tests the launchers against mocks of hlgen and of each scheduler's commands."""

import os
import re
import shutil
import signal
import sys

import pytest
import yaml

from tests.launch.mock_machine import LAUNCH, PYTHON_VERSION, SLURM, MockMachine

SPECIAL_ARGUMENTS = ["two words", "it's", '"quoted"', "$HOME", "$(false)", "*", "a\\b", "é"]
BUCKET_ARGUMENTS = ["train", "--workdir", "gs://bucket/run"]
TPU_COMMAND = ["tpu.sh", "zone-a", "v5litepod-16", "runtime"]
needs_gnu = pytest.mark.skipif(sys.platform != "linux", reason="It runs the cloud hosts' side too.")


@pytest.fixture
def machine(tmp_path):
    machine = MockMachine(tmp_path)
    yield machine
    for process in machine.processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    machine.assert_clean()


def test_local_processes_share_a_coordinator_and_the_arguments(machine):
    assert machine.run("local.sh", "3", *SPECIAL_ARGUMENTS) == 0
    (start,) = {line for i in range(3) for line in machine.read_lines(f"starts{i}")}
    assert re.fullmatch(r"127\.0\.0\.1:\d+ 3", start)
    assert machine.read_lines("arguments2") == SPECIAL_ARGUMENTS


@pytest.mark.parametrize(
    ("plan", "status", "start_count"),
    [("143 0", 0, 2), ("0,1 0", 0, 2), ("1", 1, 3), ("1,2", 2, 1), ("130", 130, 1)],
)
def test_local_restarts(machine, plan, status, start_count):
    assert machine.run("local.sh", "2", "train", plan=plan) == status
    assert len(machine.read_lines("starts1")) == start_count


@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_local_lets_every_process_save(machine, signal_number):
    process = machine.start("local.sh", "2", "train", plan="wait")
    assert (
        machine.send_signal(process, signal_number, ready_files=("starts0", "starts1"))
        == 128 + signal_number
    )
    assert sorted(machine.read_lines("saved")) == ["0", "1"]


def test_local_kills_the_peer_that_hangs(machine):
    assert machine.run("local.sh", "2", "train", plan="ignore,2", GRACE="0") == 2


@pytest.mark.parametrize(
    "command",
    [
        ["local.sh", "0", "train"],
        ["local.sh", "train"],
        ["prepare.sbatch", "4"],
        [*TPU_COMMAND, "train"],
    ],
)
def test_invalid_usage_starts_nothing(machine, command):
    assert machine.run(*command) == 2
    assert not machine.read_lines("pids") + machine.read_lines("gcloud")


@pytest.mark.parametrize(
    ("plan", "variables", "status", "start_count", "requeued"),
    [
        ("0", {}, 0, 1, []),
        ("2", {}, 2, 1, []),
        ("1 0", {}, 0, 2, []),
        ("134", {}, 134, 3, []),
        ("143", {}, 143, 1, ["requeue 7"]),
        ("143", {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "3"}, 143, 1, ["requeue 7_3"]),
        ("143", {"STATE": "COMPLETING"}, 143, 1, []),
        ("143", {"SLURM_RESTART_COUNT": "100"}, 143, 1, []),
    ],
)
def test_slurm_restarts(machine, plan, variables, status, start_count, requeued):
    assert machine.run("slurm.sbatch", *SPECIAL_ARGUMENTS, plan=plan, **variables) == status
    assert machine.read_lines("starts0") == ["slurm"] * start_count
    assert machine.read_lines("scontrol") == requeued
    assert machine.read_lines("arguments0") == SPECIAL_ARGUMENTS


def test_slurm_saves_and_requeues_before_the_time_limit(machine):
    assert (
        machine.send_signal(machine.start("slurm.sbatch", "train", plan="wait"), signal.SIGUSR1)
        == 143
    )
    assert (machine.read_lines("saved"), machine.read_lines("scontrol")) == (["0"], ["requeue 7"])


@pytest.mark.parametrize(
    ("stage", "task", "part"),
    [("scan", "", ["--part", "scan"]), ("64", "12", ["--part", "12/64"]), ("finish", "", [])],
)
def test_the_stages_of_prepare(machine, stage, task, part):
    assert (
        machine.run("prepare.sbatch", stage, *SPECIAL_ARGUMENTS, plan="2", SLURM_ARRAY_TASK_ID=task)
        == 2
    )
    assert machine.read_lines("arguments0") == ["prepare", *SPECIAL_ARGUMENTS, *part]
    assert not machine.read_lines("scontrol")


def test_a_part_requeues_only_itself(machine):
    machine.install(scontrol=SLURM["scontrol"] + '; kill "$(cat "$FAKE/pids")"')
    array = {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "3"}
    machine.send_signal(machine.start("prepare.sbatch", "4", plan="wait", **array), signal.SIGUSR1)
    assert machine.read_lines("scontrol") == ["requeue 7_3"]


@needs_gnu
def test_a_preempted_slice_is_replaced(machine):
    (machine.directory / "busy").touch()
    assert (
        machine.run(
            *TPU_COMMAND, *BUCKET_ARGUMENTS, *SPECIAL_ARGUMENTS, plan="preempt 0", RESTARTS="0"
        )
        == 0
    )
    first, second = machine.list_slices("create")
    assert machine.list_slices("delete") == [first, first, second]
    assert machine.read_lines("starts1") == ["gcetpu"] * 2
    assert machine.read_lines("arguments1") == BUCKET_ARGUMENTS + SPECIAL_ARGUMENTS
    assert "hello from 1" in machine.read_lines("output")
    assert machine.read_lines("platforms1") == ["tpu,cpu"]
    assert f"--python {PYTHON_VERSION} " in machine.read_lines("uv")[0]


@needs_gnu
@pytest.mark.parametrize(("plan", "status", "start_count"), [("1,2", 2, 1), ("0,134", 134, 2)])
def test_a_slice_is_deleted_after_a_fatal_or_repeated_failure(machine, plan, status, start_count):
    assert machine.run(*TPU_COMMAND, *BUCKET_ARGUMENTS, plan=plan, RESTARTS="1") == status
    assert (len(machine.list_slices("create")), len(machine.read_lines("starts0"))) == (
        1,
        start_count,
    )


@needs_gnu
def test_a_dropped_connection_starts_no_second_job(machine):
    (machine.directory / "drop").touch()
    assert machine.run(*TPU_COMMAND, *BUCKET_ARGUMENTS) == 0
    assert (len(machine.list_slices("scp")), len(machine.read_lines("starts0"))) == (2, 1)


@needs_gnu
def test_ctrl_c_saves_and_deletes_the_slice(machine):
    process = machine.start(*TPU_COMMAND, *BUCKET_ARGUMENTS, plan="wait")
    assert machine.send_signal(process, signal.SIGINT, ready_files=("starts0", "starts1")) == 130
    assert sorted(machine.read_lines("saved")) == ["0", "1"]


@needs_gnu
def test_an_unfulfilled_slice_request_is_deleted(machine):
    process = machine.start(
        *TPU_COMMAND, *BUCKET_ARGUMENTS, STATE="WAITING_FOR_RESOURCES", POLL="30"
    )
    assert machine.send_signal(process, signal.SIGTERM, ready_files=("gcloud",)) == 143
    assert machine.run(*TPU_COMMAND, *BUCKET_ARGUMENTS, STATE="FAILED") == 1
    (machine.directory / "no-quota").touch()
    assert machine.run(*TPU_COMMAND, *BUCKET_ARGUMENTS) == 1
    assert "BILLED" not in "".join(machine.read_lines("output"))


@needs_gnu
def test_an_undeletable_slice_is_reported(machine):
    (machine.directory / "undeletable").touch()
    assert machine.run(*TPU_COMMAND, *BUCKET_ARGUMENTS, POLL="0") == 1
    (name,) = machine.list_slices("create")
    assert f"queued-resources delete {name} --zone=zone-a" in machine.read_lines("output")[-1]
    shutil.rmtree(machine.directory / "slices" / name)


@needs_gnu
@pytest.mark.parametrize(
    ("plan", "status", "start_count"), [("1 0", 0, 2), ("1", 1, 3), ("2", 2, 1), ("wait", 143, 1)]
)
def test_skypilot_restarts(machine, plan, status, start_count):
    task = yaml.safe_load((LAUNCH / "skypilot.yaml").read_text())
    recovery = {"max_restarts_on_errors": 0, "recover_on_exit_codes": [143]}
    assert task["resources"]["job_recovery"] == recovery
    for step in ("setup", "run"):
        (machine.directory / step).write_text(task[step])
    machine.install(**{"nvidia-smi": "echo 580.82.07, 8.9"})
    assert machine.run(machine.directory / "setup") == 0
    process = machine.start(
        machine.directory / "run",
        plan=plan,
        ARGS="""--workdir gs://bucket/run 'two words' "it's" $HOME *""",
        SKYPILOT_NODE_IPS="head\nother",
        SKYPILOT_NUM_NODES="2",
        SKYPILOT_NODE_RANK="1",
    )
    if plan == "wait":
        machine.send_signal(process, signal.SIGTERM, ready_files=("starts1",))
    assert process.wait(20) == status
    assert machine.read_lines("starts1") == [f"head:{8476 + i} 2" for i in range(start_count)]
    assert machine.read_lines("arguments1") == [
        *BUCKET_ARGUMENTS,
        "two words",
        "it's",
        "$HOME",
        "*",
    ]


@needs_gnu
@pytest.mark.parametrize(
    ("gpu", "extra"),
    [("580.82.07, 8.9", "cuda"), ("535.216.01, 8.9", "cuda12"), ("590.44.01, 7.0", "cuda12")],
)
def test_skypilot_installs_the_cuda_version_that_the_gpu_supports(machine, gpu, extra):
    task = yaml.safe_load((LAUNCH / "skypilot.yaml").read_text())
    (machine.directory / "setup").write_text(task["setup"])
    machine.install(**{"nvidia-smi": f"echo {gpu}; echo {gpu}"})
    assert machine.run(machine.directory / "setup") == 0
    create_venv, install = machine.read_lines("uv")
    assert f"--python {PYTHON_VERSION} " in create_venv
    assert install.endswith(f" .[{extra}]")
    assert task["envs"]["JAX_PLATFORMS"] == "cuda,cpu"


@pytest.mark.parametrize(
    ("command", "variables", "expected"),
    [
        (("local.sh", "1"), {}, "cuda,cpu"),
        (("local.sh", "1"), {"JAX_PLATFORMS": "cpu"}, "cpu"),
        (("slurm.sbatch",), {"SLURM_JOB_GPUS": "0"}, "cuda,cpu"),
        (("slurm.sbatch",), {"SLURM_JOB_GPUS": "0", "JAX_PLATFORMS": "rocm,cpu"}, "rocm,cpu"),
        (("slurm.sbatch",), {}, "unset"),
    ],
)
def test_a_job_with_gpus_requires_cuda(machine, command, variables, expected):
    machine.install(**{"nvidia-smi": "exit 9"})  # The driver is installed, and does not work.
    assert machine.run(*command, "train", **variables) == 0
    assert machine.read_lines("platforms0") == [expected]


def test_the_jobset_distinguishes_user_errors_from_preemptions():
    jobset = yaml.safe_load((LAUNCH / "jobset.yaml").read_text())["spec"]
    job = jobset["replicatedJobs"][0]["template"]["spec"]
    (container,) = job["template"]["spec"]["containers"]
    variables = {variable["name"]: variable.get("value") for variable in container["env"]}
    assert job["completions"] == job["parallelism"] == int(variables["HLGEN_PROCESSES"])
    assert job["backoffLimit"] == 0
    assert variables["JAX_PLATFORMS"] == "cuda,cpu"
    assert "command" not in container  # It would replace the image's tini.

    def get_action(status):
        exit_codes = job["podFailurePolicy"]["rules"][1]["onExitCodes"]["values"]
        reason = "PodFailurePolicy" if status in exit_codes else "BackoffLimitExceeded"
        message = f"Container hlgen for pod a/b failed with exit code {status} matching FailJob"
        for rule in jobset["failurePolicy"]["rules"]:
            patterns = rule.get("onJobFailureMessagePatterns", [""])
            if reason in rule["onJobFailureReasons"] and re.search("|".join(patterns), message):
                return rule["action"]
        return "RestartJobSet"

    assert [get_action(status) for status in (2, 143, 1)] == [
        "FailJobSet",
        "RestartJobSetAndIgnoreMaxRestarts",
        "RestartJobSet",
    ]


@pytest.mark.parametrize("command", [("local.sh", "2"), ("slurm.sbatch",)])
def test_a_decode_in_which_some_articles_failed_is_not_repeated(machine, command):
    assert machine.run(*command, "decode", plan="1") == 1
    assert len(machine.read_lines("starts0")) == 1
