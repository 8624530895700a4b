"""Records and run directories on gs://, through the real clients and a fake server.

The commands run in subprocesses, since the clients read the server's address only once.
"""

import json
import os

import pytest

from hlgen_jax.core.files import get_cache_directory
from tests import fake_gcs
from tests.arrays import assert_close
from tests.processes import run_commands, run_job, start_job, wait_for_exit, wait_until
from tests.tiny import TWO_PHASE_SETTINGS, get_tiny_settings, get_train_arguments, read_metrics

SHORT_LEASE = "from hlgen_jax.core import locks; locks.RENEWAL_SECONDS = 0.5"
HOLD_LOCK = f"""{SHORT_LEASE}
import time
from hlgen_jax.core.remote import resolve_path
with locks.lock_directory(resolve_path("gs://news/run"), wait=False):
    time.sleep(600)
"""


@pytest.fixture
def storage():
    with fake_gcs.start_server() as storage:
        yield storage


@pytest.fixture
def job_options(storage, tmp_path):
    # The download cache starts empty, and the compilation cache is the other tests'.
    xla_cache = os.environ.get("JAX_COMPILATION_CACHE_DIR", get_cache_directory("xla"))
    environment = storage.environment | {
        "HLGEN_CACHE_DIR": str(tmp_path / "cache"),
        "JAX_COMPILATION_CACHE_DIR": str(xla_cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
    }
    return {"environment": environment, "before": SHORT_LEASE}


def test_records_and_a_killed_run_are_stored_in_a_bucket(
    hlgen, corpus, two_phases, storage, job_options, tmp_path
):
    records, run = "gs://news/a b/records", "gs://news/a b/run"
    storage.put("a b/run/", b"")  # An empty directory, as the Cloud console makes it.
    prepare = (
        "prepare",
        "--config",
        "abs_amr",
        "--data",
        corpus,
        "--set",
        *get_tiny_settings("abs_amr"),
    )
    prepare_remote = [*prepare, "--output", records]
    run_commands([[*prepare_remote, "--part", "1/2"], prepare_remote], **job_options)
    assert hlgen(*prepare, "--output", tmp_path / "local").status == 0
    local_objects = {
        f"a b/records/{p.name}": p.read_bytes() for p in (tmp_path / "local").glob("[!.]*")
    }
    assert {name: storage.read(name) for name in storage.objects} == local_objects | {
        "a b/run/": b""
    }

    arguments = get_train_arguments(
        records, run, *TWO_PHASE_SETTINGS, "train.shard_weights=true", config="abs_amr"
    )
    latest = "a b/run/checkpoints/latest"
    # The devices of `test_both_phases_of_abs_amr_match`, so that both tests compile one program.
    with start_job(arguments, count=2, devices=2, **job_options) as processes:
        wait_until(
            lambda: any(name.startswith(f"{latest}/21/") for name in [*storage.objects]), processes
        )
    storage.objects.pop(f"{latest}/21/commit_success.txt", None)  # The kill came during that save.
    output = "gs://news/headlines.jsonl"
    decode = "decode", "--model", run, "--input", records, "--output", output
    evaluate = "evaluate", "--predictions", output, "--references", records
    log = run_commands([arguments, decode, evaluate], **job_options)
    assert "Waiting to see" in log and "Resuming from step 14" in log

    (tmp_path / "metrics.jsonl").write_bytes(storage.read("a b/run/metrics.jsonl"))
    actual, expected = read_metrics(tmp_path), read_metrics(two_phases)
    assert_close([x["loss"] for x in actual.values()], [x["loss"] for x in expected.values()], 1e-3)
    assert any("tensorboard/events" in name for name in storage.objects)
    assert "a b/run/.lock" not in storage.objects
    assert sum(name.endswith("train-00000.arrow") for name in storage.downloads) == 1
    # The run stores the test articles' hashes, with which `compare` identifies them.
    assert sum(name.endswith("test-00000.arrow") for name in storage.downloads) == 1

    headlines = [
        json.loads(line)["headline"] for line in storage.read("headlines.jsonl").splitlines()
    ]
    expected = hlgen("decode", "--model", two_phases, "--input", tmp_path / "local").records
    assert headlines == [record["headline"] for record in expected]
    assert "on 20 headlines" in log


def test_a_held_lease_rejects_a_second_job_and_a_lost_lease_stops_its_holder(
    corpus, storage, job_options
):
    with start_job([], **job_options | {"before": HOLD_LOCK}) as holder:
        wait_until(lambda: "run/.lock" in storage.objects, holder)
        (log,) = run_job(get_train_arguments(corpus, "gs://news/run"), 2, **job_options)
        assert "Another job is training" in log
        with storage.lock:
            storage.put("run/.lock", b"a job that saw it expire")
        assert "has taken gs://news/run over" in wait_for_exit(holder, 2)[0]
    assert list(storage.objects) == ["run/.lock"]


@pytest.mark.parametrize(
    ("data", "output", "cause"),
    [
        (None, "gs://typo/records", "Cannot reach the bucket gs://typo"),
        (None, "gs://news/existing", "holds something else"),
        ("gs://news/existing", "gs://news/records", "only from a local path"),
    ],
)
def test_an_invalid_remote_path_is_rejected(corpus, storage, job_options, data, output, cause):
    storage.put("existing/train.jsonl", b"{}")
    arguments = "prepare", "--config", "slgen", "--data", data or corpus, "--output", output
    (log,) = run_job(arguments, 2, **job_options)
    assert cause in log and "Traceback" not in log
    assert list(storage.objects) == ["existing/train.jsonl"]
