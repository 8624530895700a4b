"""Fine-tuning T5, freezing it, and distilling it."""

import json
import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest

from hlgen_jax import HeadlineGenerator, train_model
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.training.base import open_base_run
from tests.tiny import SENTENCE, get_train_arguments, load_tiny_config, read_metrics, write_articles
from tests.tiny_t5 import tiny_t5

SETTINGS = "train.epochs=20", "train.validate_every=100", "model.dropout=0.05"


def load_weights(model):
    return jax.device_get(HeadlineGenerator.load(model).backend.params)


def are_equal(actual, expected):
    return jax.tree.all(jax.tree.map(np.array_equal, actual, expected))


@pytest.fixture(scope="module")
def fine_tuned(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("t5") / "run"
    train_model(load_tiny_config("t5", *SETTINGS), corpus, directory)
    return directory


def test_a_run_resumes_exactly_and_decodes_without_the_pretrained_files(
    hlgen, corpus, fine_tuned, tmp_path
):
    model, run = shutil.copytree(tiny_t5(), tmp_path / "model"), tmp_path / "run"
    arguments = get_train_arguments(corpus, run, *SETTINGS, f"model.name={model}", config="t5")
    assert hlgen(*arguments, "--max-steps", 4).status == 0
    shutil.rmtree(model)
    assert "Resuming from step 4" in hlgen(*arguments, "--max-steps", 10).err
    assert read_metrics(run)[10]["loss"] == read_metrics(fine_tuned)[10]["loss"]
    assert read_metrics(fine_tuned)[200]["valid_loss"] < read_metrics(run)[4]["valid_loss"] / 2
    assert HeadlineGenerator.load(run).generate(SENTENCE)[0].id == 1


def test_a_frozen_base_is_unchanged(hlgen, corpus, fine_tuned, tmp_path):
    settings = "model.frozen=base", "model.structure_size=8"
    arguments = get_train_arguments(corpus, tmp_path, *settings, config="t5_slgen")
    assert hlgen(*arguments, "--init-from", fine_tuned, "--max-steps", 5).status == 0
    before, after = load_weights(fine_tuned), load_weights(tmp_path)
    assert are_equal(before, {name: after[name] for name in before})
    assert after["slgen_read"]["gate"].all()
    # An encoder that is inherited must keep its size.
    with pytest.raises(UserError, match="structure_size=8"):
        open_base_run(tmp_path, lambda articles: load_tiny_config("t5_slgen"))


def test_the_embeddings_stay_pretrained_by_default(hlgen, corpus, tmp_path):
    arguments = get_train_arguments(corpus, tmp_path, "model.frozen=embeddings", config="t5")
    assert hlgen(*arguments, "--max-steps", 2).status == 0
    before, after = load_weights(tiny_t5()), load_weights(tmp_path)
    unchanged = {name for name in before if are_equal(before[name], after[name])}
    assert unchanged == {"embeddings", "head"}


def test_a_target_has_the_articles_case_and_letters_that_t5_can_read(tmp_path):
    text = "The mayor of Łódź said that Zyxcorp will build a school. " * 3
    articles = sample_articles(40, seed=1)
    unusual = replace(
        articles[0], text=text, headline='OPINION: "ZYXCORP TO BUILD" IN ŁÓDŹ FOR C$5'
    )
    write_articles(tmp_path / "train.jsonl", [unusual, *articles[1:30]])
    write_articles(tmp_path / "valid.jsonl", articles[30:])
    records = load_records(tmp_path, load_tiny_config("t5"))
    row, vocabulary = records.open_split("train").get_row(0), records.vocabularies["t5"]
    assert vocabulary.decode_text(row["target"]) == "Zyxcorp to build in Lódz for C$5"
    assert vocabulary.decode_text(row["lead"]).startswith("Headline: The mayor of Lódz")
    assert len(row["lead"]) == 32


def test_t5_records_are_rejected_for_other_models(hlgen, corpus, tmp_path):
    directory = load_records(corpus, load_tiny_config("t5")).directory
    assert "'t5' shares no" in hlgen(*get_train_arguments(directory, tmp_path / "a")).error_message
    outline = get_train_arguments(directory, tmp_path / "b", config="t5_slgen")
    assert "lacks the feature outline" in hlgen(*outline).error_message


def test_a_teachers_output_directly_trains_a_student(hlgen, corpus, fine_tuned, tmp_path):
    data, unlabelled = shutil.copytree(corpus, tmp_path / "data"), tmp_path / "unlabelled.jsonl"
    texts = [article.text for article in sample_articles(60, seed=7)]
    unlabelled.write_text("".join(json.dumps({"text": text}) + "\n" for text in [*texts, " "]))
    output = data / "train-teacher.jsonl"
    options = "--input", unlabelled, "--with-text", "--output", output
    assert hlgen("decode", "--model", fine_tuned, *options).status == 1
    teacher_headlines = {
        record["text"]: record["headline"]
        for record in map(json.loads, output.read_text().splitlines())
    }
    assert list(teacher_headlines) == [*texts, " "] and teacher_headlines[" "] is None

    student = get_train_arguments(data, tmp_path / "student", config="slgen_copy")
    assert hlgen(*student, "--max-steps", 2).status == 0
    training_articles = (
        load_records(data, load_tiny_config("slgen_copy")).open_split("train").iterate_articles()
    )
    from_teacher = [article for article in training_articles if article.text in teacher_headlines]
    assert len(from_teacher) > 40 and all(
        article.headline == teacher_headlines[article.text] for article in from_teacher
    )
