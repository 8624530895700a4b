"""`decode` over an archive: resuming, and table output."""

import csv
import json
import subprocess

import pytest

from hlgen_jax.data.readers.sample import sample_articles
from tests.tiny import build_command

KILL_AFTER_25_RECORDS = """
import os, signal
from hlgen_jax.reports.backfill import Journal
append_record = Journal.append_record
def append_or_kill(self, record):
    if self.count == 25:
        self._file.write(b'{"id": 26, "head'), self._file.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    append_record(self, record)
Journal.append_record = append_or_kill
"""


@pytest.fixture
def source(tmp_path):
    lines = [json.dumps({"text": article.text}) for article in sample_articles(60, seed=5)]
    lines[7] = "{broken"
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    return tmp_path / "in.jsonl"


def run_until_killed(source, output):
    arguments = "decode", "--model", "textrank", "--input", source, "--output", output
    assert subprocess.run(build_command(arguments, KILL_AFTER_25_RECORDS)).returncode == -9
    return arguments


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_killed_job_resumes_without_missing_or_duplicate_records(hlgen, source, tmp_path, name):
    output, expected = tmp_path / name, tmp_path / f"expected-{name}"
    arguments = run_until_killed(source, output)
    assert not output.exists()
    outcome = hlgen(*arguments, "--batch-size", 3)
    assert "Resuming after 25" in outcome.err and "59 headlines for 60" in outcome.err
    assert outcome.status == hlgen(*arguments[:-1], expected).status == 1
    assert output.read_bytes() == expected.read_bytes()
    assert set(tmp_path.iterdir()) == {source, output, expected}


def test_a_changed_job_is_rejected_until_it_is_restarted(hlgen, source, tmp_path):
    arguments = run_until_killed(source, output := tmp_path / "out.jsonl")
    assert "another model" in hlgen(*arguments[:2], "prefix", *arguments[3:]).error_message
    assert "another set of options" in hlgen(*arguments, "--max-words", 5).error_message
    assert "another command" in hlgen("check", *arguments[1:]).error_message
    source.write_text(source.read_text().replace("{broken", '{"text": "Fire."}'))
    message = hlgen(*arguments).error_message
    assert "25 records" in message and "another input" in message
    assert hlgen(*arguments, "--restart").status == 0
    assert [json.loads(line)["id"] for line in output.read_text().splitlines()] == [*range(1, 61)]


def test_a_job_from_before_the_support_checker_is_not_resumed(hlgen, source, tmp_path):
    arguments = run_until_killed(source, tmp_path / "out.jsonl")
    identity_path = tmp_path / ".out.jsonl.unfinished" / "job.json"
    identity = json.loads(identity_path.read_text())
    del identity["support checker"]
    identity_path.write_text(json.dumps(identity))
    assert "another support checker" in hlgen(*arguments).error_message


def test_a_cell_with_a_formula_prefix_stays_text(hlgen, tmp_path):
    source, output = tmp_path / "in.jsonl", tmp_path / "out.csv"
    texts = {"=1+1": '=HYPERLINK("a") wins', "@me": "-5 degrees in Łódź", "007": "+4 is up"}
    source.write_text(
        "\n".join(json.dumps({"id": k, "title": v, "text": v}) for k, v in texts.items())
    )
    assert hlgen("decode", "--model", "prefix", "--input", source, "--output", output).status == 0
    rows = list(csv.DictReader(output.read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in rows] == ["'=1+1", "'@me", "007"]
    assert [row["headline"] for row in rows] == [f"'{text}" for text in texts.values()]
    scores = hlgen("evaluate", "--predictions", output, "--references", source, "--json").records
    assert scores[0]["rouge1"]["f1"] == 100
    assert (
        ".csv"
        in hlgen("decode", "--model", "lsa", "--input", source, "--output", "a.xlsx").error_message
    )
