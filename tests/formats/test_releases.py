"""Runs and records that earlier releases wrote still open. `archive.py` makes each archive."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.tiny import read_metrics

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def test_a_run_decodes_the_headlines_of_its_release(hlgen, release):
    results = hlgen("decode", "--model", "run", "--input", "records", "--no-fact-check").records
    assert results == [pytest.approx(result, abs=2e-4) for result in release["headlines"]]


def test_a_run_resumes_with_the_losses_of_its_release(hlgen, release):
    Path("run/checkpoints/latest/35/arrays").mkdir(parents=True)  # As after an interrupted copy.
    # In one test, so that the second run reads the first one's programs from the cache.
    for data in ("records", "raw.jsonl"):
        run = shutil.copytree("run", Path(f"run-{data}"))
        outcome = hlgen(*release["train"], "--data", data, "--workdir", run, "--max-steps", 40)
        log = outcome.err
        assert outcome.status == 0, log
        assert "35 was never committed" in log and "Resuming from step 30" in log
        assert ("Rebuilding them" in log) == (data == "raw.jsonl")
        assert read_metrics(run)[40]["loss"] == pytest.approx(release["loss"], rel=1e-3)
