"""Preparing newsroom exports: a table with custom columns, a pipe, a directory of articles."""

import csv
import io
import sys
from datetime import date, timedelta

import pytest

from hlgen_jax.data.records.dates import parse_timestamp
from hlgen_jax.data.records.store import Records
from hlgen_jax.data.text import sentences
from tests.tiny import get_train_arguments, make_article, read_metrics

STORIES = [make_article(number) for number in range(40)]


def write_table(path, date_format="%Y-%m-%d"):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["Id", "Zeile", "Inhalt", "Published"])
        for index, article in enumerate(STORIES):
            day = (
                (date(2020, 1, 1) + timedelta(9 * index)).strftime(date_format) if index else "soon"
            )
            writer.writerow([f"{index:03}", article.headline, article.text, day])
    return "--text-column", "Inhalt", "--headline-column", "Zeile"


def list_sorted_ids(directory, split):
    return sorted(article.id for article in Records(directory).open_split(split).iterate_articles())


def test_the_newest_articles_are_held_out(hlgen, tmp_path):
    data = tmp_path / "news.csv"
    options = write_table(data, "%d/%m/%Y")
    arguments = "prepare", "--config", "slgen", "--data", data, "--output", tmp_path / "records"
    assert "give --text-column" in hlgen(*arguments).error_message
    arguments += *options, "--set", "data.split_by=date"
    assert "is ambiguous" in hlgen(*arguments).error_message
    assert "Dropped 1 from train: no date" in hlgen(*arguments, "data.date_order=day_first").err
    assert list_sorted_ids(tmp_path / "records", "test") == ["037", "038", "039"]
    assert list_sorted_ids(tmp_path / "records", "valid") == ["034", "035", "036"]


@pytest.mark.parametrize(
    "date_text",
    [
        "2020-03-02T01:00:00+01:00",
        "March 2, 2020",
        "1583107200",
        "1583107200000",
        "43892",
        "20200302",
    ],
)
def test_every_date_format_gives_the_same_timestamp(date_text):
    assert parse_timestamp(date_text, "day_first") == 1583107200


def test_records_from_a_pipe_train_with_no_options(hlgen, tmp_path, monkeypatch):
    data, records = tmp_path / "news.csv", tmp_path / "records"
    options = write_table(data)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data.read_bytes())))
    outcome = hlgen("prepare", "--config", "slgen", "--data", "-", "--output", records, *options)
    assert outcome.status == 0
    assert hlgen(*get_train_arguments(records, tmp_path / "run"), "--max-steps", 1).status == 0


def test_a_directory_of_stories_trains_on_their_titles(hlgen, tmp_path):
    for index, article in enumerate(STORIES):
        directory = tmp_path / "raw" / f"202{index % 3}"
        directory.mkdir(parents=True, exist_ok=True)
        if index % 2:
            page = f"<html><h1>{article.headline}</h1><p>{article.text}</p>"
            (directory / f"test-{index}.html").write_text(page)
        else:
            (directory / f"{index}.txt").write_text(f"{article.headline}\n\n{article.text}")
    hlgen("prepare", "--config", "slgen", "--data", tmp_path / "raw", "--output", tmp_path / "out")
    records = Records(tmp_path / "out")
    actual = [
        article
        for split in ("train", "valid", "test")
        for article in records.open_split(split).iterate_articles()
    ]
    assert {(article.headline, article.text) for article in actual} == {
        (article.headline, article.text) for article in STORIES
    }


def test_a_run_keeps_its_ids_when_a_release_reads_text_differently(
    hlgen, corpus, tmp_path, monkeypatch
):
    arguments = get_train_arguments(corpus, tmp_path / "run", "data.split_seed=5")
    assert hlgen(*arguments, "--max-steps", 1).status == 0
    monkeypatch.setenv("HLGEN_CACHE_DIR", str(tmp_path / "cold"))
    monkeypatch.setattr(sentences, "remove_credits", lambda text: f"Extra words. {text}")

    outcome = hlgen(*arguments, "--max-steps", 2)
    assert "Rebuilding them with the run's vocabularies" in outcome.err
    assert list(read_metrics(tmp_path / "run")) == [1, 2]
