import json
import shutil
import subprocess
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest

from hlgen_jax import HeadlineGenerator
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.models.base.params import initialise_params
from hlgen_jax.models.base.recurrent import RecurrentModel
from hlgen_jax.storage.checkpoints import list_checkpoint_steps
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.phases import plan_phases
from tests.arrays import assert_close
from tests.tiny import (
    TWO_PHASE_SETTINGS,
    build_command,
    get_train_arguments,
    load_tiny_config,
    read_metrics,
    write_articles,
)


def load_weights(directory):
    return jax.device_get(HeadlineGenerator.load(directory).backend.params)


def read_summary(directory):
    return json.loads((directory / "summary.json").read_text())


def list_losses(directory, phase):
    return [line["loss"] for line in read_metrics(directory).values() if line["phase"] == phase]


@pytest.fixture(scope="module")
def abs_run(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("abs") / "run"
    subprocess.run(
        build_command(get_train_arguments(corpus, directory, *TWO_PHASE_SETTINGS, config="abs")),
        check=True,
    )
    return directory


def test_phase_two_starts_at_exactly_abs_and_leaves_its_weights_bit_for_bit(abs_run, two_phases):
    assert read_summary(two_phases)["abs_valid_loss"] == read_summary(abs_run)["best"]["valid_loss"]
    assert (
        read_summary(two_phases)["best"]["valid_loss"] < read_summary(two_phases)["abs_valid_loss"]
    )
    before, after = load_weights(abs_run), load_weights(two_phases)
    jax.tree.map(np.testing.assert_array_equal, before, {name: after[name] for name in before})
    assert after["amr_output_kernel"].any()


def test_embeddings_are_renormalised_each_epoch(two_phases):
    tables = [
        v for k, v in load_weights(two_phases).items() if k.endswith(("embeddings", "concepts"))
    ]
    longest = [np.linalg.norm(table, axis=1).max() for table in tables]
    assert len(tables) == 4 and max(longest) == pytest.approx(0.3)


def test_an_existing_run_replaces_phase_one(hlgen, corpus, abs_run, two_phases, tmp_path):
    base = shutil.copytree(abs_run, tmp_path / "base")
    arguments = get_train_arguments(corpus, tmp_path / "run", *TWO_PHASE_SETTINGS, config="abs_amr")
    assert hlgen(*arguments, "--init-from", base, "--max-steps", 4).status == 0
    assert "did not start from" in hlgen(*arguments, "--init-from", two_phases).error_message
    shutil.rmtree(base)
    assert hlgen(*arguments).status == 0
    assert not list_losses(tmp_path / "run", 1)
    jax.tree.map(
        np.testing.assert_array_equal, load_weights(tmp_path / "run"), load_weights(two_phases)
    )


def test_phase_two_may_have_other_data_than_its_base(hlgen, abs_run, tmp_path):
    (data := tmp_path / "more").mkdir()
    write_articles(data / "train.jsonl", sample_articles(80, seed=5))
    name = "abs_amr_no_attention"
    arguments = get_train_arguments(data, tmp_path / "run", "data.amr_pairs=20", config=name)
    assert "may have trained on" in hlgen(*arguments, "--init-from", abs_run).error_message
    write_articles(data / "valid.jsonl", sample_articles(9, seed=6))
    outcome = hlgen(*arguments, "--init-from", abs_run, "--max-steps", 2)
    assert outcome.status == 0 and "on 20 pairs" in outcome.err
    assert (
        load_weights(tmp_path / "run")["output_kernel"] == load_weights(abs_run)["output_kernel"]
    ).all()


def test_an_incompatible_base_is_rejected(hlgen, corpus, abs_run, trained, two_phases, tmp_path):
    def get_error_message(
        base, *settings, config="abs_amr", directory=tmp_path / "run", data=corpus
    ):
        arguments = get_train_arguments(data, directory, *settings, config=config)
        return hlgen(*arguments, "--init-from", base).error_message

    assert "give a run of abs" in get_error_message(trained)
    assert "model.context=5" in get_error_message(abs_run, "model.context=3")
    assert "not a complete run" in get_error_message(tmp_path / "nowhere")
    assert "did not start from" in get_error_message(
        abs_run, directory=shutil.copytree(two_phases, tmp_path / "r")
    )
    records = load_records(None, load_tiny_config("abs_amr")).directory
    assert "other vocabularies" in get_error_message(abs_run, data=records)
    assert "model.family=abs" in hlgen(*get_train_arguments(corpus, tmp_path / "r")).error_message


def test_both_phases_resume_exactly(hlgen, corpus, two_phases, tmp_path):
    arguments = get_train_arguments(corpus, tmp_path, *TWO_PHASE_SETTINGS, config="abs_amr")
    switch = max(step for step, line in read_metrics(two_phases).items() if line["phase"] == 1)
    assert hlgen(*arguments, "--max-minutes", 0).status == 0
    assert "model is ABS" in read_summary(tmp_path)["warnings"][-1]
    assert hlgen(*arguments, "--max-steps", 2 * switch - 1).status == 0
    assert hlgen(*arguments).status == 0
    for step, line in read_metrics(two_phases).items():
        assert read_metrics(tmp_path)[step]["loss"] == line["loss"]


def test_max_steps_is_divided_between_the_phases(hlgen, corpus, tmp_path):
    arguments = get_train_arguments(corpus, tmp_path, config="abs_amr")
    assert "ends phase one early" in hlgen(*arguments, "--max-steps", 8).err
    assert {s: line["phase"] for s, line in read_metrics(tmp_path).items()} == {4: 1, 8: 2}


def test_the_rate_halves_whenever_validation_fails_to_improve(hlgen, corpus, tmp_path):
    settings = "train.learning_rate=16", "train.validate_every=2", "train.patience=99"
    hlgen(*get_train_arguments(corpus, tmp_path, *settings, config="abs"), "--max-steps", 24)
    rate, lowest = 16, np.inf
    for line in read_metrics(tmp_path).values():
        assert line["learning_rate"] == rate
        rate /= 1 if line["valid_loss"] < lowest else 2
        lowest = min(lowest, line["valid_loss"])
    assert rate < 16


def test_sparse_row_gradients_give_dense_adam(corpus, monkeypatch):
    config, states = load_tiny_config("slgen_rep_relu", "train.microbatch_tokens=300"), []
    records = load_records(corpus, config)
    for name, vocabulary in records.vocabularies.items():
        vocabulary.tokens += [name] * 9000
    for tables in (RecurrentModel.tables, {}):
        monkeypatch.setattr(RecurrentModel, "tables", tables)
        (phase,) = plan_phases(config, records, Devices())
        fresh = jax.jit(partial(initialise_params, phase.step_functions.model, config))
        state = phase.step_functions.init_state(fresh(jax.random.key(0)), 0)
        for first in (0, 16):  # Rows that only the first batch reads go on moving.
            batch = phase.batcher.pack_batch(phase.train_split, first + np.arange(16))
            assert (
                phase.step_functions._get_embedding_ids(state.params, batch).keys() == tables.keys()
            )
            state, _ = phase.step_functions.train(state, batch, 0.01)
        states.append(state)
    assert_close(*states, 1e-4)


def test_updating_only_the_rows_read_is_plain_sgd(corpus):
    config = load_tiny_config("abs_amr", "train.clip_norm=1e9", "train.microbatch_tokens=100")
    records = load_records(corpus, config)
    for name, vocabulary in records.vocabularies.items():  # So that a batch reads few of the rows.
        vocabulary.tokens += [name] * 9000
    first, second = plan_phases(config, records, Devices())
    params = jax.jit(partial(initialise_params, second.step_functions.model, config))(
        jax.random.key(0)
    )
    params = jax.device_get(params | {"amr_output_kernel": params["output_kernel"][:12]})
    for phase in (first, second):
        step_functions, batch = (
            phase.step_functions,
            phase.batcher.pack_batch(phase.train_split, np.arange(16)),
        )
        unsplit_batch = replace(phase.batcher, microbatch_tokens=9999).pack_batch(
            phase.train_split, np.arange(16)
        )

        def compute_mean_loss(params, batch, model=step_functions.model):
            return -model.apply({"params": params}, batch)[0].sum() / (batch["targets"] > 0).sum()

        gradients = jax.jit(jax.grad(compute_mean_loss))(
            params, jax.tree.map(lambda x: x[0, 0], unsplit_batch)
        )
        state, _ = step_functions.train(step_functions.init_state(params, 0), batch, 0.5)
        for name, value in params.items():
            rate = 0.5 * step_functions.is_trainable(name)
            expected = jax.tree.map(lambda p, g, rate=rate: p - rate * g, value, gradients[name])
            assert_close(state.params[name], expected)


def test_abs_amr_trains_offline_with_no_data_and_no_parser(hlgen, tmp_path, monkeypatch):
    monkeypatch.setenv("HLGEN_SPACY_MODEL", "not-installed")
    arguments = get_train_arguments(None, tmp_path, config="abs_amr")
    outcome = hlgen(*arguments[:3], *arguments[5:], "--max-steps", 2)
    assert outcome.status == 0 and list_checkpoint_steps(tmp_path, "latest")[-1] == 2
    report = load_records(None, load_tiny_config("abs_amr")).manifest.report
    assert list(report["graphs"]) == ["the data"] and not report["graph_faults"]
