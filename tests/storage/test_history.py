from dataclasses import replace

import pytest

from hlgen_jax import UserError
from hlgen_jax.comparison.systems import System, group_seeds
from hlgen_jax.config import Experiment, apply_overrides
from hlgen_jax.data.text.vocabulary import SPECIALS, Vocabulary
from hlgen_jax.storage.history import store_divergence, store_job_end, store_job_start
from hlgen_jax.storage.runs import Run

VOCABULARIES = {name: Vocabulary([*SPECIALS, "rain"]) for name in ("source", "headline")}


def make_run(directory, *settings):
    return Run(
        directory, apply_overrides(Experiment(), settings), VOCABULARIES, "inputs-code", False
    )


def run_job(run, last_step):
    """Update the run directory as a job that trains up to `last_step` would."""
    store_job_start(run)
    for item in ("", "arrays", "note"):
        directory = run.directory / "checkpoints/latest" / str(last_step) / item
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "commit_success.txt").touch()
    store_job_end(run)
    return Run.load(run.directory)


@pytest.mark.parametrize("last_step", [30, 60])
@pytest.mark.parametrize(
    "setting", ["learning_rate=0.0001", "clip_norm=1", "schedule=trapezoid", "precision=bfloat16"]
)
def test_a_changed_hyperparameter_is_rejected(tmp_path, setting, last_step):
    stored = run_job(make_run(tmp_path), 30)
    with pytest.raises(UserError, match=f"holds a run with train.{setting.partition('=')[0]}="):
        run_job(make_run(tmp_path, f"train.{setting}"), last_step)
    assert Run.load(tmp_path).config == stored.config


def test_a_rate_changes_once_after_divergence_and_both_are_recorded(tmp_path):
    run_job(make_run(tmp_path, "train.learning_rate=0.1"), 30)
    for rate in (0.05, 0.01):  # The second rate diverges too, before any checkpoint.
        store_divergence(tmp_path)
        assert Run.load(tmp_path).config.train.learning_rate == 0.1
        store_job_start(make_run(tmp_path, f"train.learning_rate={rate}"))
    stored = run_job(make_run(tmp_path, "train.learning_rate=0.01"), 60)
    assert stored.config.train.learning_rate == 0.01
    assert stored.history == [{"until_step": 30, "values": {"train.learning_rate": 0.1}}]
    with pytest.raises(UserError, match=r"learning_rate=0\.01, not 0\.1"):
        store_job_start(make_run(tmp_path, "train.learning_rate=0.1"))


def test_a_limit_is_recorded_only_if_a_step_was_trained_under_it(tmp_path):
    run_job(make_run(tmp_path, "train.epochs=3"), 30)
    with pytest.raises(UserError, match=r"No step was left to train with train\.epochs=1"):
        run_job(make_run(tmp_path, "train.epochs=1"), 30)
    assert Run.load(tmp_path).config.train.epochs == 3
    stored = run_job(make_run(tmp_path, "train.epochs=6", "decode.beam=2"), 30)
    assert (stored.config.train.epochs, stored.config.decode.beam, stored.history) == (3, 2, [])
    stored = run_job(make_run(tmp_path, "train.epochs=6", "train.shard_weights=true"), 60)
    assert stored.config.train.epochs == 6
    assert stored.history == [{"until_step": 30, "values": {"train.epochs": 3}}]


def test_rebuilt_records_need_the_same_inputs_and_vocabularies(tmp_path):
    run = make_run(tmp_path)
    run_job(run, 30)
    rebuilt = replace(run, data="inputs-newer")
    other_vocabularies = VOCABULARIES | {"source": Vocabulary([*SPECIALS, "snow"])}
    for incompatible in (
        replace(run, data="other-code"),
        replace(rebuilt, vocabularies=other_vocabularies),
    ):
        with pytest.raises(UserError, match="different data"):
            store_job_start(incompatible)
    assert run_job(rebuilt, 60).history == [{"until_step": 30, "values": {"data": "inputs-code"}}]


def test_seeds_are_grouped_regardless_of_machine_settings(tmp_path):
    machine_settings = (
        "train.shard_weights=true",
        "train.microbatch_tokens=99",
        "train.tensorboard=false",
    )
    histories = [
        [{"until_step": 5, "values": {f"train.{key}": 1}}] for key in ("epochs", "learning_rate")
    ]
    runs = [
        make_run(tmp_path / "a-seed0"),
        make_run(tmp_path / "a-seed1", "train.seed=1", *machine_settings),
        replace(make_run(tmp_path / "a-seed2", "train.seed=2"), history=histories[0]),
        replace(make_run(tmp_path / "diverged", "train.seed=3"), history=histories[1]),
        make_run(tmp_path / "faster", "train.seed=4", "train.learning_rate=1"),
    ]
    rows = group_seeds([System(str(run.directory), run=run) for run in runs])
    assert {name: len(row) for name, row in rows.items()} == {"a": 3, "diverged": 1, "faster": 1}
