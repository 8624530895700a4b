import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from hlgen_jax.comparison.articles import open_test_set
from hlgen_jax.comparison.scores import compare_outputs
from hlgen_jax.comparison.systems import System, SystemOutput
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.text.vocabulary import SPECIALS, Vocabulary
from hlgen_jax.evaluation.rouge import score_items
from hlgen_jax.storage.runs import Run
from tests.tiny import get_train_arguments, load_tiny_config, make_article, write_articles


def run_compare(hlgen, data, *models, options=()):
    flags = [part for model in models for part in ("--model", model)]
    outcome = hlgen("compare", "--data", data, *flags, "--json", *options)
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def decode_and_score(hlgen, model, file):
    predictions = [
        r["headline"] for r in hlgen("decode", "--model", model, "--input", file).records
    ]
    references = [[json.loads(line)["headline"]] for line in file.read_text().splitlines()]
    return score_items(predictions, references)


@pytest.fixture
def second_seed(hlgen, corpus, tmp_path):
    settings = "train.epochs=40", "train.validate_every=100", "train.seed=1"
    hlgen(*get_train_arguments(corpus, tmp_path / "run-seed1", *settings), "--max-steps", 60)
    return tmp_path / "run-seed1"


def test_rows_equal_decode_and_evaluate_and_seeds_are_grouped(hlgen, corpus, trained, second_seed):
    result = run_compare(hlgen, corpus, trained, "lsa", second_seed, options=["--against", "lsa"])
    runs, lsa = result["rows"]
    assert (result["count"], runs["name"], lsa["name"]) == (20, "run", "lsa")
    first, second, base = (
        decode_and_score(hlgen, m, corpus / "test.jsonl")[:, 0, 2]
        for m in (trained, second_seed, "lsa")
    )
    mean = (first + second) / 2
    assert runs["rouge1"]["f1"] == pytest.approx(mean.mean(), abs=1e-3)
    spread = np.std([first.mean(), second.mean()], ddof=1)
    assert runs["spread"]["rouge1"]["f1"] == pytest.approx(spread, abs=1e-3)
    assert runs["difference"]["rouge1"]["f1"] == pytest.approx((mean - base).mean())
    assert runs["t_test"]["rouge1"]["f1"] == pytest.approx(ttest_rel(mean, base).pvalue, abs=1e-7)
    assert runs["steps"] == [400, 60] and 0 < runs["edge_density"] < 1
    assert runs["headlines_per_second"] > 0 and "t_test" not in lsa
    assert list(result["samples"][0]["headlines"]) == ["run", "lsa"]

    labelled = run_compare(hlgen, corpus, f"A={trained}", f"B={second_seed}")
    assert [row["name"] for row in labelled["rows"]] == ["A", "B"]


def test_a_run_that_trained_on_these_articles_is_rejected(hlgen, corpus, trained, tmp_path):
    all_articles = write_articles(tmp_path / "all.jsonl", sample_articles(214, seed=1))
    message = hlgen(
        "compare", "--data", all_articles, "--model", "prefix", "--model", trained
    ).error_message
    assert "has another test set: it was trained on" in message

    # A run of an earlier release did not record its articles, so only a given split is trusted.
    older = shutil.copytree(trained, tmp_path / "older")
    (older / "seen.npz").unlink()
    assert (
        "another test set"
        in hlgen("compare", "--data", all_articles, "--model", older).error_message
    )
    assert run_compare(hlgen, corpus, older)["count"] == 20
    everything = hlgen("compare", "--data", corpus, "--model", older, "--split", "all")
    assert "another test set" in everything.error_message

    validation = "compare", "--data", corpus / "valid.jsonl", "--model", trained, "--split"
    assert "validated on 34" in hlgen(*validation, "all").error_message
    assert hlgen(*validation, "valid").status == 0


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text[0].swapcase() + text[1:],
        lambda text: f"{text} More",
        lambda text: f"LONDON - {text.replace(' the ', ' a ', 1)}",
    ],
    ids=["case", "appended", "edited"],
)
def test_near_copies_of_training_articles_are_rejected(hlgen, trained, tmp_path, edit):
    copies = [replace(article, text=edit(article.text)) for article in sample_articles(10, seed=1)]
    data = write_articles(tmp_path / "test.jsonl", [*copies, *sample_articles(10, seed=9)])
    message = hlgen("compare", "--data", data, "--model", trained).error_message
    assert "trained on 10 of these 20 articles" in message


def test_repeated_headlines_are_not_scored(hlgen, tmp_path):
    articles = [make_article(n, "Corrections" if n >= 5 else None) for n in range(60)]
    assert (
        run_compare(hlgen, write_articles(tmp_path / "test.jsonl", articles), "lsa")["count"] == 5
    )


def test_duc_is_scored_in_full_with_all_of_its_references(hlgen, tmp_path):
    files = {"input": "Rain fell.", "task1_ref0": "Sun shone", "task1_ref1": "Rain fell"}
    for name, line in files.items():
        (tmp_path / f"{name}.txt").write_text(f"{line}\n" * 3)
    result = run_compare(hlgen, tmp_path, "prefix", options=["--protocol", "duc"])
    assert (result["count"], result["rows"][0]["rouge1"]["recall"]) == (3, 50)


def test_the_split_is_given_or_held_out_or_all(hlgen, corpus, tmp_path):
    hlgen("prepare", "--config", "slgen", "--data", corpus, "--output", tmp_path / "records")
    (tmp_path / "test_only").mkdir()
    shutil.copy(corpus / "test.jsonl", tmp_path / "test_only")
    sources = corpus, corpus / "test.jsonl", tmp_path / "records", tmp_path / "test_only"
    rows = [run_compare(hlgen, data, "textrank")["rows"][0] for data in sources]
    assert [(row["count"], row["rouge1"]) for row in rows] == [(20, rows[0]["rouge1"])] * 4
    assert run_compare(hlgen, corpus, "lsa", options=["--split", "valid"])["count"] == 34
    assert run_compare(hlgen, corpus / "train.jsonl", "lsa")["count"] == 16
    assert (
        run_compare(hlgen, corpus / "train.jsonl", "lsa", options=["--split", "all"])["count"]
        == 160
    )


def test_a_given_split_needs_no_dates_though_the_run_was_split_by_them(tmp_path):
    config = load_tiny_config("slgen", "data.split_by=date", "data.date_column=day")
    (data := tmp_path / "test.csv").write_text("headline,text\nRain falls,Rain fell all day.\n")
    assert len(open_test_set(data, "test", Run(tmp_path, config, {}, "", False)).articles) == 1


def test_a_continued_runs_split_comes_from_the_records_that_it_trained_on(corpus, tmp_path):
    data, config = corpus / "train.jsonl", load_tiny_config()
    vocabularies = {name: Vocabulary([*SPECIALS, "rain"]) for name in ("source", "headline")}
    records = load_records(data, config, vocabularies=vocabularies)
    run = Run(
        tmp_path, config, records.vocabularies, "", False, base="first", shared=[*vocabularies]
    )
    assert open_test_set(data, "test", run).records.directory == records.directory


def test_saved_headlines_must_be_of_the_same_articles(hlgen, corpus, tmp_path):
    saved = tmp_path / "saved.jsonl"
    hlgen("decode", "--model", "lsa", "--input", corpus / "test.jsonl", "--output", saved)
    row = run_compare(hlgen, corpus, "lsa", options=["--predictions", f"external={saved}"])["rows"][
        1
    ]
    assert row["name"] == "external" and row["difference"]["rougeL"]["f1"] == 0
    assert row["t_test"]["rouge1"]["f1"] == row["bootstrap"]["rouge1"]["f1"] == 1
    saved.write_text("".join(reversed(saved.read_text().splitlines(True))))
    assert (
        "same articles" in hlgen("compare", "--data", corpus, "--predictions", saved).error_message
    )


def test_each_format_is_saved_as_it_is_printed(hlgen, corpus, tmp_path):
    common = "compare", "--data", corpus, "--predictions", corpus / "test.jsonl"
    files = {"terminal": "t.txt", "markdown": "t.md", "latex": "t.tex", "json": "t.json"}
    hlgen(*common, *(part for name in files.values() for part in ("--output", tmp_path / name)))
    for style, name in files.items():
        assert hlgen(*common, "--format", style).out == (tmp_path / name).read_text("utf-8")
    assert "| 100.00 / 100.00 / 100.00 |" in (tmp_path / "t.md").read_text("utf-8")


def test_the_default_measure_is_f1(hlgen, corpus):
    arguments = "compare", "--data", corpus, "--model", "prefix", "--format", "markdown"
    assert "The interval is for ROUGE-1 F1" in hlgen(*arguments).out
    assert "is for ROUGE-1 recall" in hlgen(*arguments, "--measure", "rouge1.recall").out


def test_gigaword_stops_at_eight_words_and_a_failure_scores_zero(hlgen, corpus):
    result = run_compare(
        hlgen, corpus, "prefix", options=["--protocol", "gigaword", "--samples", 20]
    )
    assert max(len(each["headlines"]["prefix"].split()) for each in result["samples"]) == 8
    outcome = hlgen("compare", "--data", corpus, "--model", "lsa", "--max-chars", 1, "--json")
    row = json.loads(outcome.out)["rows"][0]
    assert outcome.status == 1 and row["failed"] > 10 and row["rouge2"]["f1"] == 0


def test_an_article_fails_once_however_many_seeds_fail_on_it():
    seeds = [SystemOutput("one", ["", "", "News"]), SystemOutput("two", [" ", "News", "News"])]
    result = compare_outputs([make_article(n) for n in range(3)], {"run": seeds}, "full", "run")
    assert result["rows"][0]["failed"] == 2


def test_an_unknown_protocol_fails_before_decoding(hlgen, corpus, monkeypatch):
    monkeypatch.delattr(System, "decode_test_set")
    options = "--model", "lsa", "--protocol", "bleu", "--max-words", 5
    assert "No protocol" in hlgen("compare", "--data", corpus, *options).error_message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "lsa"], "given twice"),
        (["--model", "lsa=prefix"], "Two rows are named lsa"),
        (["--model", "nowhere"], "No model at nowhere"),
        (["--against", "prefix"], "choose from lsa"),
        (["--protocol", "bleu"], "No protocol"),
        (["--split", "dev"], "No split"),
        (["--output", "table.xlsx"], "No format"),
        (["--measure", "bleu"], "rouge1.f1"),
    ],
)
def test_an_invalid_argument_is_a_user_error(hlgen, corpus, options, message):
    assert message in hlgen("compare", "--data", corpus, "--model", "lsa", *options).error_message


def test_no_output_replaces_an_input(hlgen, corpus, trained, tmp_path):
    data = shutil.copy(corpus / "test.jsonl", tmp_path / "test.json")
    for output in (data, trained / "run.json"):
        outcome = hlgen("compare", "--data", data, "--model", trained, "--output", output)
        assert "also an input" in outcome.error_message
