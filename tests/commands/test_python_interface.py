"""The functions that `hlgen_jax` exports, called as docs/python.md describes."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import hlgen_jax
from hlgen_jax import (
    Article,
    Headline,
    UserError,
    compare_models,
    evaluate_headlines,
    load_params,
    prepare_records,
    train_model,
)
from hlgen_jax.storage.checkpoints import list_checkpoint_steps
from hlgen_jax.training.clock import Clock
from hlgen_jax.training.summary import format_result
from tests.tiny import TRAINED_SETTINGS, load_tiny_config

# Small chunks make the sample large enough to start worker processes.
USE_WORKERS = """
from hlgen_jax.data.records import staging, workers
staging.CHUNK_CHARACTERS = 50_000
workers.count_usable_cores = lambda: 2
print("started")
"""


def test_the_documented_examples_run_as_a_script_without_a_main_guard(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text("utf-8")
    examples = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    (tmp_path / "script.py").write_text(USE_WORKERS + examples)
    environment = os.environ | {"PYTHONPATH": str(Path(hlgen_jax.__file__).parents[1])}
    process = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    # Only `HeadlineGenerator.load` warns without a logging configuration.
    assert all("training data is" in line for line in process.stderr.splitlines()), process.stderr
    started, counts, training, _, scores, _, caption, *_, params = process.stdout.splitlines()
    assert started == "started" and "'valid': 16" in counts and training.startswith("10 ")
    assert re.fullmatch(r"[\d.]+ \[[\d.]+, [\d.]+\]", scores)
    assert caption.startswith("ROUGE on 16 synthetic articles") and "parameters in" in params
    assert (tmp_path / "run" / "curves.png").exists()


def test_every_exported_name_resolves():
    assert all(getattr(hlgen_jax, name).__name__ == name for name in hlgen_jax.__all__)


def test_an_interrupted_run_saves_restores_the_handlers_and_resumes(
    corpus, tmp_path, monkeypatch, capfd
):
    config, record_step = load_tiny_config("slgen", *TRAINED_SETTINGS), Clock.record_step
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    def record_step_and_terminate(*arguments):
        record_step(*arguments)
        signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Clock, "record_step", record_step_and_terminate)
        train_model(config, corpus, tmp_path)
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    assert list_checkpoint_steps(tmp_path, "latest")[-1] < 5

    result = train_model(config, str(corpus), tmp_path, max_steps=5)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (result.step, result.config, result.best) == (5, config, summary["best"])
    assert result.rouge["model"].to_dict() == summary["rouge"]["model"]
    assert 0 <= result.doubtful_fraction == summary["doubtful_fraction"] <= 1
    assert f"doubts {result.doubtful_fraction:.0%} of" in format_result(result)
    assert capfd.readouterr().out == ""


def test_prepare_takes_an_experiment_and_column_options(tmp_path, corpus):
    data = tmp_path / "articles.jsonl"
    data.write_text((corpus / "train.jsonl").read_text().replace('"headline"', '"kicker"'))
    arguments = {"overrides": {"data.held_out": 7}, "headline_column": "kicker", "workers": 1}
    records = prepare_records(load_tiny_config(), data, tmp_path / "records", **arguments)
    assert records.counts == {"train": 146, "valid": 7, "test": 7}
    assert records.statistics["pairs"] == 160 and Path(records) == tmp_path / "records"


def test_evaluate_gives_the_same_scores_for_lists_and_files(hlgen, tmp_path):
    files = {"out": "Talks fail\n\n", "a": "Peace talks failed again\nRain\n", "b": "War\nSun\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    predictions = [Headline(1, "Talks fail"), Headline(2, error="failed")]
    references = [["Peace talks failed again", "War"], Article("", "Rain", references=("Sun",))]
    result = evaluate_headlines(predictions, references)
    assert (result.rouge1.recall, result.rouge1.precision) == (25, 50)
    assert result.item_scores[:, 0, 0].tolist() == [50, 0]
    assert result == evaluate_headlines(str(tmp_path / "out"), [tmp_path / "a", tmp_path / "b"])
    arguments = "--predictions", tmp_path / "out", "--references", tmp_path / "a", "--json"
    assert hlgen("evaluate", *arguments).records == [result.to_dict()]


def test_compare_takes_named_models_and_lists_of_predictions(corpus, tmp_path):
    lines = (corpus / "test.jsonl").read_text().splitlines()
    references = [json.loads(line)["headline"] for line in lines]
    output = tmp_path / "table.json"
    output.write_text("earlier")
    comparison = compare_models(
        {"lead": "prefix"}, corpus, predictions={"oracle": references}, output=output, max_words=3
    )
    lead, oracle = comparison["lead"], comparison["oracle"]
    assert lead.mean_words <= 3 and lead.difference is None and oracle.rouge1.f1 == 100
    assert oracle.difference["rouge1"]["f1"] == pytest.approx(100 - lead.rouge1.f1, abs=1e-3)
    assert json.loads(output.read_text()) == comparison.to_dict()


def test_load_params_returns_the_weights_that_decode(trained, generator):
    params = load_params(trained)
    assert {type(array) for array in jax.tree.leaves(params)} == {np.ndarray}
    assert jax.tree.all(jax.tree.map(np.array_equal, params, generator.backend.params))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: prepare_records("slgen", None, "out", workers=0), "workers must be at least 1"),
        (lambda: prepare_records("slgen", None, "file/out"), "Not a directory"),
        (lambda: prepare_records({"model": "slgen"}, None, "out"), "must be a name"),
        (lambda: train_model("slgen", max_steps=0), "max_steps must be at least 1"),
        (lambda: train_model("slgen", batch_size=2), "Unknown option 'batch_size'"),
        (lambda: train_model("slgen", overrides={"train.epoch": 1}), "train.epochs"),
        (lambda: evaluate_headlines(["a"], ["a", "b"]), "references has 2"),
        (lambda: evaluate_headlines([1], ["a"]), "must be a headline"),
        (lambda: evaluate_headlines("missing.txt", ["a"]), "missing.txt"),
        (lambda: compare_models("prefix", bem=2), "Did you mean beam"),
        (lambda: load_params("prefix"), "no parameters"),
    ],
)
def test_invalid_arguments_raise_user_error_and_create_nothing(
    tmp_path, monkeypatch, call, message
):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    with pytest.raises(UserError, match=message):
        call()
    assert os.listdir() == ["file"]
