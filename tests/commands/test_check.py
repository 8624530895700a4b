"""`check`, and the support probabilities in the output of the other commands."""

import csv
import json
import sys

import pytest

from hlgen_jax import Article, HeadlineGenerator
from hlgen_jax.checking import DOUBT_THRESHOLD
from tests.tiny import write_articles

STORY = "Zyntra will cut 350 jobs at its plant as orders slow, the company said on Monday."
ARTICLES = [
    Article(STORY, "Zyntra to cut 350 jobs", "true"),
    Article(STORY, "Zyntra to hire 900 pilots in Oslo after", "false"),
]


@pytest.fixture
def source(tmp_path):
    return write_articles(tmp_path / "test.jsonl", ARTICLES)


def read_table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_the_records_equal_pythons_and_a_warning_is_no_failure(hlgen, trained, generator, source):
    outcome = hlgen("check", "--model", trained, "--input", source, "--length-penalty", 0)
    expected = generator.check_headlines(ARTICLES, length_penalty=0)
    assert outcome.records == json.loads(json.dumps([each.to_record() for each in expected]))
    assert list(outcome.records[1]) == [
        "id",
        "headline",
        "score",
        "support_probability",
        "warnings",
    ]
    assert outcome.status == 0 and "Checked 2 headlines" in outcome.err


def test_a_record_without_a_headline_fails_alone(hlgen, source):
    source.write_text(json.dumps({"text": STORY}) + "\n" + source.read_text())
    outcome = hlgen("check", "--model", "prefix", "--input", source)
    missing, true, _ = outcome.records
    assert (outcome.status, missing["error"]) == (1, "the headline is missing")
    assert true["score"] is None and true["support_probability"] > 0


def test_a_table_is_read_by_its_column_options_and_written_as_text(hlgen, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text(f'draft,body\n=Zyntra cuts 900 jobs,"{STORY}"\n')
    arguments = "check", "--model", "prefix", "--input", source, "--output", output
    assert "--headline-column" in hlgen(*arguments).error_message
    assert hlgen(*arguments, "--headline-column", "draft").status == 0
    (row,) = read_table(output)
    assert (row["headline"], row["score"]) == ("'=Zyntra cuts 900 jobs", "")
    assert 0 <= float(row["support_probability"]) <= 1 and '"900"' in row["warnings"]


def test_decode_shows_probabilities_in_a_table_and_at_a_terminal(hlgen, tmp_path, monkeypatch):
    article, output = Article(f"{STORY} Talks begin in May."), tmp_path / "out.csv"
    source = write_articles(tmp_path / "in.jsonl", [article])
    arguments = "decode", "--model", "prefix", "--input", source, "--candidates", 2
    (result,) = HeadlineGenerator.load("prefix").generate(article, candidates=2)
    expected = [candidate.support_probability for candidate in result.candidates]
    hlgen(*arguments, "--output", output)
    (row,) = read_table(output)
    assert [float(row["support_probability"]), float(row["support_probability_2"])] == expected
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda self: self is sys.stdout)
    assert f"Talks begin in May.  [support {expected[1]:.0%}]" in hlgen(*arguments).out


def test_explain_shows_the_probability(hlgen, source, tmp_path):
    report = tmp_path / "report.html"
    hlgen("explain", "--model", "prefix", "--input", source, "--output", report, "--limit", 1)
    (result,) = HeadlineGenerator.load("prefix").generate(STORY)
    assert f"support probability {result.support_probability:.0%}" in report.read_text("utf-8")


def test_compare_shows_the_doubtful_fraction_of_models_and_of_predictions(hlgen, source):
    arguments = "compare", "--data", source, "--model", "prefix", "--predictions", source
    arguments += "--max-words", 3
    results = HeadlineGenerator.load("prefix").generate(ARTICLES, max_words=3)
    expected = sum(result.support_probability < DOUBT_THRESHOLD for result in results) / 2
    (comparison,) = hlgen(*arguments, "--json").records
    assert [row["doubtful_fraction"] for row in comparison["rows"]] == [expected, 0.5]
    table = hlgen(*arguments, "--format", "markdown").out
    assert "Doubtful" in table and " 50% |" in table
    assert "doubtful" not in hlgen(*arguments, "--json", "--no-fact-check").out
