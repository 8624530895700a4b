import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

from hlgen_jax import Article, HeadlineGenerator
from hlgen_jax.config.loading import list_shipped_configs, load_config
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.models.base.params import initialise_params
from hlgen_jax.storage.checkpoints import list_checkpoint_steps
from hlgen_jax.storage.runs import Run
from hlgen_jax.training.clock import Clock
from hlgen_jax.training.compile_for import trace_median_step
from hlgen_jax.training.loop import Trainer
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.phases import plan_phases
from hlgen_jax.training.step import StepFunctions, compute_ratios
from tests.arrays import assert_close
from tests.tiny import (
    SENTENCE,
    TRAINED_SETTINGS,
    build_command,
    get_train_arguments,
    load_tiny_config,
    make_article,
    read_metrics,
    write_articles,
)

# These are only traced. tests/models checks the equations of the ablations, and the `trained` and
# `copier` runs take `slgen` and `slgen_copy` through training, resuming, decoding and explaining.
TRACED_CONFIGS = {
    "abs_amr_no_attention",
    "abs_document",
    "slgen",
    "slgen_adg",
    "slgen_copy",
    "slgen_int_max",
    "slgen_no_deep",
    "slgen_no_wide",
    "slgen_nyt",
    "slgen_rep_max",
    "slgen_rep_relu",
    "slgen_tfidf",
}


def read_losses(directory, steps):
    return [read_metrics(directory)[step]["loss"] for step in steps]


def test_a_run_learns_and_logs(trained):
    lines = read_metrics(trained)
    assert list(lines) == list(range(10, 401, 10))
    assert lines[400]["loss"] < lines[10]["loss"] / 2
    assert all(
        line["examples_per_second"] > 0 and "edge_density" in line for line in lines.values()
    )
    validated = {step: line["valid_loss"] for step, line in lines.items() if "valid_loss" in line}
    assert list(validated) == [100, 200, 300, 400]
    assert list_checkpoint_steps(trained, "best")[-1] == min(validated, key=validated.get)
    assert list_checkpoint_steps(trained, "latest")[-1] == 400
    summary = json.loads((trained / "summary.json").read_text())
    assert summary["losses"]["shuffled"] > summary["losses"]["valid"] == min(validated.values())
    assert (trained / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert b"valid_perplexity" in next(trained.glob("tensorboard/events.*")).read_bytes()
    assert any(Path(jax.config.jax_compilation_cache_dir).glob("*_train*"))


@pytest.mark.parametrize("name", sorted(TRACED_CONFIGS))
def test_a_config_prepares_records_and_traces_its_step(corpus, request, name):
    config = load_tiny_config(name)
    if config.text.entities == "spacy":
        request.getfixturevalue("rules_parser")  # Skips the test without spaCy's model.
    state, totals = trace_median_step(config, load_records(corpus, config), Devices()).out_info
    assert state.params and {"loss", "gradient_norm"} <= totals.keys()


@pytest.mark.parametrize("name", sorted(list_shipped_configs().keys() - TRACED_CONFIGS))
def test_every_other_config_trains_saves_restores_and_decodes(hlgen, corpus, tmp_path, name):
    outcome = hlgen(*get_train_arguments(corpus, tmp_path, config=name), "--max-steps", 3)
    assert outcome.status == 0
    assert "first eight words" in outcome.out and "reference" in outcome.out
    assert list(read_metrics(tmp_path)) == [2] * load_config(name).two_phase + [3]
    article = Article(SENTENCE, amr="(f / fire)")
    result, explanation = HeadlineGenerator.load(tmp_path).explain(article)
    assert result.headline and [text for text, _ in explanation.list_sentence_importances()] == [
        SENTENCE
    ]
    trainer = Trainer(Run.load(tmp_path), load_records(corpus, load_tiny_config(name)), Clock())
    trainer.fit(max_steps=3)  # Restores the optimizer too, and has no step left to take.
    assert trainer.best == json.loads((tmp_path / "summary.json").read_text())["best"]


def test_a_step_is_clipped_adam_on_the_mean_loss_however_it_is_split(corpus):
    for clip_norm, tokens in ((5.0, 10_000), (0.01, 300)):
        config = load_tiny_config(
            "hierarchical",
            "model.dropout=0.0",
            f"train.clip_norm={clip_norm}",
            f"train.microbatch_tokens={tokens}",
        )
        records = load_records(corpus, config)
        phase = plan_phases(config, records, Devices())[-1]
        batch = phase.batcher.pack_batch(phase.train_split, np.arange(13))
        model = phase.step_functions.model
        params = jax.jit(partial(initialise_params, model, config))(jax.random.key(0))
        state = phase.step_functions.init_state(params, 0)
        if clip_norm == 5.0:
            unsplit_batch = jax.tree.map(lambda x: x[0, 0], batch)

            def compute_mean_loss(params, batch, model=model):
                log_likelihoods, _ = model.apply({"params": params}, batch)
                return -log_likelihoods.sum() / (batch["targets"] > 0).sum()

            loss, gradients = jax.jit(jax.value_and_grad(compute_mean_loss))(
                state.params, unsplit_batch
            )
        assert (batch["targets"].shape[1] > 1) == (tokens == 300)
        clipped, _ = optax.clip_by_global_norm(clip_norm).update(gradients, None)
        state, totals = phase.step_functions.train(state, batch, 0.1)
        assert_close(compute_ratios(totals)["loss"], loss)
        assert_close(optax.tree.scale(10, state.optimizer[0].mu), clipped, 1e-6)


def test_a_stopped_run_resumes_with_the_uninterrupted_losses(
    hlgen, corpus, trained, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for stop in (13, 40, 40):
        assert (
            hlgen(
                *get_train_arguments(corpus, "run", *TRAINED_SETTINGS), "--max-steps", stop
            ).status
            == 0
        )
    assert list(read_metrics(tmp_path / "run")) == [10, 13, 20, 30, 40]
    assert read_losses(tmp_path / "run", (10, 20, 30, 40)) == read_losses(trained, (10, 20, 30, 40))


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_killed_run_resumes_with_the_uninterrupted_losses(hlgen, corpus, tmp_path, signal_number):
    run, reference = tmp_path / "run", tmp_path / "reference"
    arguments = get_train_arguments(corpus, run, *TRAINED_SETTINGS, config="hierarchical")
    with subprocess.Popen(build_command([*arguments, "train.checkpoint_minutes=0"])) as process:
        while not list_checkpoint_steps(run, "latest") and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal_number)
    is_killed = signal_number == signal.SIGKILL
    assert process.returncode == (-signal_number if is_killed else 128 + signal_number)
    last_step = list_checkpoint_steps(run, "latest")[-1] + 30
    assert "Resuming" in hlgen(*arguments, "--max-steps", last_step).err
    arguments = get_train_arguments(corpus, reference, *TRAINED_SETTINGS, config="hierarchical")
    assert hlgen(*arguments, "--max-steps", last_step).status == 0
    logged_steps = range(10, last_step, 10)
    assert read_losses(run, logged_steps) == read_losses(reference, logged_steps)
    steps = [json.loads(line)["step"] for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert steps == sorted(set(steps))


def test_a_trace_contains_the_requested_steps(hlgen, corpus, tmp_path):
    arguments = *get_train_arguments(corpus, tmp_path, config="abs"), "--profile"
    assert "a range such as" in hlgen(*arguments, "5-3").error_message
    assert "The trace is in" in hlgen(*arguments, "3-4", "--max-steps", 6).err
    trace = json.loads(gzip.decompress(next(tmp_path.rglob("perfetto_trace.json.gz")).read_bytes()))
    steps = [event.get("args", {}).get("step_num") for event in trace["traceEvents"]]
    assert sorted(filter(None, steps)) == ["3", "4"]
    assert "there is no trace" in hlgen(*arguments, "3", "--max-steps", 7).err


def test_training_stops_when_validation_no_longer_improves(hlgen, corpus, tmp_path):
    arguments = get_train_arguments(
        corpus, tmp_path, "train.learning_rate=0", "train.patience=2", config="hierarchical"
    )
    assert hlgen(*arguments, "--max-steps", 25).status == 0
    outcome = hlgen(*arguments)
    assert "no longer improves" in outcome.err
    assert (max(read_metrics(tmp_path)), list_checkpoint_steps(tmp_path, "best")) == (30, [10])
    for warning in ("the same headline", "ignores them", "loses to the first sentence"):
        assert warning in outcome.out


def test_max_minutes_stops_a_run_that_can_still_decode(hlgen, corpus, tmp_path):
    assert (
        hlgen(*get_train_arguments(corpus, tmp_path, config="abs"), "--max-minutes", 0).status == 0
    )
    assert list_checkpoint_steps(tmp_path, "best") == [1]


def test_a_nan_loss_keeps_the_last_checkpoint(hlgen, corpus, tmp_path, monkeypatch):
    def compile_nan_step(self, state, batch, compile_step=StepFunctions.compile_step):
        step = compile_step(self, state, batch)

        def run_step(state, batch, rate):
            if state.step == 10:
                state = state._replace(params=optax.tree.scale(np.nan, state.params))
            return step(state, batch, rate)

        return run_step

    monkeypatch.setattr(StepFunctions, "compile_step", compile_nan_step)
    arguments = get_train_arguments(corpus, tmp_path, config="abs")
    assert hlgen(*arguments, "train.epochs=1").status == 0
    message = hlgen(*arguments, "train.epochs=2").error_message
    assert "NaN or infinite at step 11" in message and "step 7 is intact" in message
    assert list_checkpoint_steps(tmp_path, "latest")[-1] == 7
    assert np.isfinite(read_losses(tmp_path, read_metrics(tmp_path))).all()
    stored = Run.load(tmp_path)
    assert (stored.diverged_at, stored.config.train.epochs) == (7, 1)


def test_a_full_disk_keeps_the_last_checkpoint(hlgen, corpus, tmp_path):
    arguments = get_train_arguments(corpus, tmp_path, *TRAINED_SETTINGS, config="hierarchical")
    assert hlgen(*arguments, "--max-steps", 10).status == 0
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (20000, 20000))"
    environment = os.environ | {"JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES": str(2**40)}
    process = subprocess.run(
        build_command([*arguments, "--max-steps", 20], limit),
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 2, process.stderr
    assert process.stderr.count("Error: Could not save a checkpoint") == 1
    assert "Traceback" not in process.stderr
    assert "Resuming from step 10" in hlgen(*arguments, "--max-steps", 11).err


def test_another_model_or_corpus_never_overwrites_a_run(hlgen, corpus, trained, tmp_path):
    directory = shutil.copytree(trained, tmp_path / "run")
    other = write_articles(tmp_path / "other.jsonl", map(make_article, range(20)))
    assert (
        "model.matcher=interaction"
        in hlgen(*get_train_arguments(corpus, directory, config="slgen_rep_relu")).error_message
    )
    assert (
        "train.seed=0"
        in hlgen(*get_train_arguments(corpus, directory, "train.seed=1")).error_message
    )
    assert "different data" in hlgen(*get_train_arguments(other, directory)).error_message
    lower_rate = get_train_arguments(
        corpus, directory, *TRAINED_SETTINGS, "train.learning_rate=0.0001"
    )
    assert "train.learning_rate=0.01," in hlgen(*lower_rate).error_message
    shutil.rmtree(directory / "checkpoints" / "latest")  # As a user would, to ship the model.
    assert "different data" in hlgen(*get_train_arguments(other, directory)).error_message
    assert "no latest checkpoint" in hlgen(*get_train_arguments(corpus, directory)).error_message
    for name in ("run.json", "vocabularies.json", "metrics.jsonl"):
        assert (directory / name).read_bytes() == (trained / name).read_bytes()


def test_an_unwritable_or_occupied_directory_fails_before_any_work(hlgen, corpus, tmp_path):
    (tmp_path / "notes.txt").write_text("unrelated")
    for directory, cause in (
        (tmp_path / "notes.txt" / "run", "Not a directory"),
        (tmp_path, "other files"),
    ):
        outcome = hlgen(*get_train_arguments(corpus, directory))
        assert cause in outcome.error_message and len(outcome.err.splitlines()) == 1
