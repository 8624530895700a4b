"""`slgen_copy`'s schedule, and a run that starts from another's weights."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from hlgen_jax import HeadlineGenerator
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.storage.checkpoints import list_checkpoint_steps
from hlgen_jax.storage.runs import Run
from hlgen_jax.training.clock import Clock
from hlgen_jax.training.loop import Trainer
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.phases import plan_phases
from hlgen_jax.training.progress import Progress
from tests.tiny import (
    COPIER_SETTINGS,
    get_tiny_settings,
    get_train_arguments,
    load_tiny_config,
    read_metrics,
    write_articles,
)


def test_the_learning_rate_decays_to_zero_with_the_epochs_or_the_time(corpus):
    config = load_tiny_config("slgen_copy", "train.epochs=200")
    (phase,) = plan_phases(config, load_records(corpus, config), Devices())
    rates = np.array([phase.get_learning_rate(step, Progress()) for step in range(2000)])
    assert rates[0] < rates[50] < rates[200] == np.float32(0.01) > rates[1500] > 100 * rates[-1] > 0
    assert phase.get_learning_rate(200, Progress(time_used=0.75)) == rates[1500]
    assert phase.get_learning_rate(200, Progress(warm_from=200)) == rates[0]


def test_the_best_checkpoint_has_the_highest_mean_probability(copier):
    validated = {
        step: line for step, line in read_metrics(copier).items() if "valid_probability" in line
    }
    best = max(validated, key=lambda step: validated[step]["valid_probability"])
    assert list_checkpoint_steps(copier, "best")[-1] == best and len(validated) > 1
    assert np.exp(-validated[best]["valid_loss"]) < validated[best]["valid_probability"] < 1


def test_a_stopped_run_keeps_its_schedule(hlgen, large_corpus, copier, tmp_path):
    arguments = get_train_arguments(large_corpus, tmp_path, *COPIER_SETTINGS, config="slgen_copy")
    for max_steps in (13, 30):
        assert hlgen(*arguments, "--max-steps", max_steps).status == 0
    assert read_metrics(tmp_path)[30]["loss"] == read_metrics(copier)[30]["loss"]


def test_a_run_on_newer_data_starts_from_the_weights_and_adds_amr(hlgen, request, tmp_path):
    # Requested here, so that this test's short run compiles at LLVM level 0: see `llvm_level`.
    copier = request.getfixturevalue("copier")
    # One file, which still has the base run's articles, now with Title Case headlines.
    articles = sample_articles(160, seed=1) + sample_articles(150, seed=2)
    titled = [replace(article, headline=article.headline.title()) for article in articles]
    data, base = write_articles(tmp_path / "all.jsonl", titled), tmp_path / "base"
    arguments = get_train_arguments(data, tmp_path / "run", config="slgen_copy_amr")
    shutil.copytree(copier, base)
    assert (
        "model.hidden_size=20"
        in hlgen(*arguments, "model.hidden_size=8", "--init-from", base).error_message
    )
    assert hlgen(*arguments, "--init-from", base, "--max-steps", 1).status == 0
    assert read_metrics(tmp_path / "run")[1]["valid_loss"] == pytest.approx(
        read_metrics(copier)[400]["valid_loss"], abs=0.3
    )
    shutil.rmtree(base)
    assert "Resuming from step 1" in hlgen(*arguments, "--max-steps", 2).err
    headline = HeadlineGenerator.load(tmp_path / "run").generate(articles[:1])[0].headline
    assert all(word[0].isupper() for word in headline.split() if len(word) > 3)

    run = Run.load(tmp_path / "run")
    records = load_records(
        data, run.config, vocabularies={name: run.vocabularies[name] for name in run.shared}
    )
    held_out = set(records.open_split("valid").iterate_texts())
    base_texts = {article.text for article in articles[:160]}
    validated = set(Trainer(run, records, Clock()).phase.valid_split.iterate_texts())
    assert held_out & base_texts and validated == held_out - base_texts


def test_a_config_is_sized_for_its_first_corpus_and_then_kept(hlgen, corpus, tmp_path):
    config = tmp_path / "sized.py"
    config.write_text(
        "from hlgen_jax.config import load_config\n"
        "def get_config(articles):\n"
        "    size = 'model.hidden_size=' + ('20' if articles > 100 else '8')\n"
        f"    return load_config('hierarchical', {get_tiny_settings('hierarchical')} + [size])"
    )
    first = "train", "--config", config, "--data", corpus, "--workdir", tmp_path / "first"
    assert hlgen(*first, "--max-steps", 1).status == 0
    assert "Resuming from step 1" in hlgen(*first, "--max-steps", 2).err
    small_corpus = shutil.copytree(corpus, tmp_path / "small")
    write_articles(small_corpus / "train.jsonl", sample_articles(80, seed=1))
    later = "train", "--config", config, "--data", small_corpus, "--workdir", tmp_path / "later"
    assert hlgen(*later, "--init-from", tmp_path / "first", "--max-steps", 1).status == 0
    assert Run.load(tmp_path / "later").config.model.hidden_size == 20
