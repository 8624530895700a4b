import json

import pytest

from hlgen_jax.data.readers.sample import sample_articles
from tests.llvm_level import LEVEL_0_ENVIRONMENT
from tests.processes import run_job


def test_two_hosts_of_two_devices_write_each_headline_once_and_in_order(hlgen, trained, tmp_path):
    lines = [json.dumps({"text": article.text}) for article in sample_articles(34, seed=5)]
    lines[7], lines[20] = "{broken", json.dumps({"id": "007", "text": "Fire."})
    input_path, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    input_path.write_text("\n".join(lines))
    arguments = "decode", "--model", trained, "--input", input_path, "--candidates", 2
    set_round_size = (
        "from hlgen_jax.decoding import distribution; distribution._ARTICLES_PER_ROUND = 8"
    )
    logs = run_job(
        [*arguments, "--batch-size", 3, "--output", output],
        1,
        count=2,
        devices=2,
        before=set_round_size,
        environment=LEVEL_0_ENVIRONMENT,
    )
    assert "33 headlines for 34 articles" in logs[0]

    def flatten_record(record):
        candidates = record.pop("candidates", [])
        for index, candidate in enumerate(candidates):
            record |= {f"{index}.{key}": value for key, value in candidate.items()}
        return {
            key: str(value) if isinstance(value, list) else value for key, value in record.items()
        }

    actual = [flatten_record(json.loads(line)) for line in output.read_text().splitlines()]
    assert actual == [
        pytest.approx(flatten_record(record), abs=2e-4) for record in hlgen(*arguments).records
    ]
