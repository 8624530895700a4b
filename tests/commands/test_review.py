"""`review`, and the Python functions that it calls."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from openpyxl import load_workbook

from hlgen_jax import Article, UserError, create_review_sheet, tally_review_sheet
from hlgen_jax.config import Experiment
from hlgen_jax.data.text.amr import trees
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.decoding.reading import ArticleReader
from hlgen_jax.evaluation.review.predictions import has_headline_warning
from hlgen_jax.evaluation.review.rubric import LABELS, RUBRIC
from hlgen_jax.reports.headlines import open_output

TRUNCATION_NOTICE = "the article was cut after 400 tokens"
WARNING = '"Oslo" is repeated'
# Each headline's first word is the label that `label_rows` gives it.
ALPHA = [
    {"headline": "Good Desk’s 0", "warnings": [WARNING]},
    {"headline": "False one", "warnings": [TRUNCATION_NOTICE]},
    {"headline": "Broken two", "warnings": [TRUNCATION_NOTICE, WARNING]},
    {"headline": None, "error": "no headline fits the limits"},
]
BETA = [
    {
        "headline": "Good zero",
        "candidates": [
            {"headline": "Good zero", "score": -1.0},
            {"headline": "False second", "score": -2.0, "warnings": [WARNING]},
            {"headline": "Broken third", "score": -3.0},
        ],
    },
    {"headline": "Good one"},
    {"headline": "Good two"},
    {"headline": "Vague three"},
]


def write_json_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_predictions(path, records):
    with open_output(path, [], candidate_count=3, with_text=False) as write_record:
        for index, record in enumerate(records):
            write_record({"id": index, "score": -1.25} | record)
    return path


def read_rows(path):
    if path.suffix == ".xlsx":
        rows = load_workbook(path).worksheets[0].values
        return [["" if value is None else str(value) for value in row] for row in rows]
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


def label_rows(path):
    header, *rows = read_rows(path)
    return [header, *([*row[:3], row[2].partition(" ")[0], row[4]] for row in rows)]


def write_rows(path, rows, delimiter=",", encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows(rows)
    return path


@pytest.fixture
def articles(tmp_path):
    records = [
        {"id": i, "headline": f"GOOD  desk's {i}", "text": f"The café on pier {i} reopened today."}
        for i in range(4)
    ]
    return write_json_lines(tmp_path / "articles.jsonl", records)


@pytest.fixture
def predictions(tmp_path):
    return {
        "alpha": write_predictions(tmp_path / "alpha.jsonl", ALPHA),
        "beta": write_predictions(tmp_path / "beta.jsonl", BETA),
    }


@pytest.fixture
def sheet(tmp_path, articles, predictions):
    return create_review_sheet(tmp_path / "sheet.xlsx", articles, predictions).sheet


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz", ".csv", ".tsv"])
def test_the_tally_equals_a_manual_count(tmp_path, articles, suffix):
    predictions = {
        "alpha": write_predictions(tmp_path / f"alpha{suffix}", ALPHA),
        "beta": write_predictions(tmp_path / f"beta{suffix}", BETA),
    }
    sheet = create_review_sheet(tmp_path / "sheet.csv", articles, predictions).sheet
    tally = tally_review_sheet(write_rows(sheet, label_rows(sheet)))
    fields = "count", *LABELS, "failed", "silently_wrong", "good_but_warned"
    actual = {name: [getattr(row, f) for f in fields] for name, row in tally.systems.items()}
    assert actual == {
        "alpha": [4, 25, 0, 25, 25, 25, 25, 25],
        "beta": [4, 75, 25, 0, 0, 0, 0, 0],
        "beta (candidates)": [2, 0, 0, 50, 50, 0, 50, 0],
        "editors": [4, 100, 0, 0, 0, 0, 0, 0],
    }
    # Wilson's bounds for n of n and 0 of n are n / (n + z²) and z² / (n + z²).
    assert tally.systems["editors"].good_interval == pytest.approx([400 / 7.8415, 100], abs=0.01)
    candidates_interval = tally.systems["beta (candidates)"].good_interval
    assert candidates_interval == pytest.approx([0, 384.15 / 4.8415], abs=0.01)
    assert [(t.first, t.second, t.difference, t.p_value) for t in tally.paired_tests] == [
        ("alpha", "beta", -50, pytest.approx(2 / 2**2)),
        ("alpha", "editors", -75, pytest.approx(2 / 2**3)),
        ("beta", "editors", -25, 1),
    ]


def test_the_sheet_identifies_no_system(sheet, tmp_path, articles, predictions):
    rows = read_rows(sheet)
    assert not re.search("alpha|beta|editors|Oslo|truncated|1\\.25", str(rows))
    headlines = [row[2] for row in rows if row[0] == "1" and row[4]]
    assert sorted(headlines) == ["broken third", "false second", "good desk's 0", "good zero"]
    assert sum("pier 0" in row[1] for row in rows) == 1
    reversed_predictions = dict(reversed(predictions.items()))
    other = create_review_sheet(tmp_path / "other.csv", articles, reversed_predictions)
    assert read_rows(other.sheet) == rows
    reseeded = create_review_sheet(tmp_path / "reseeded.csv", articles, predictions, seed=1)
    assert [row[2] for row in read_rows(reseeded.sheet)] != [row[2] for row in rows]


def test_a_workbook_has_a_drop_down_and_the_rubric_and_can_be_tallied(sheet):
    workbook = load_workbook(sheet)
    worksheet, rubric = workbook.worksheets
    (validation,) = worksheet.data_validations.dataValidation
    assert validation.formula1 == '"good,vague,broken,false"'
    assert [row[0] for row in rubric.values][1:5] == list(LABELS)
    assert worksheet["B2"].alignment.wrap_text
    for _, _, _, label, item in worksheet.iter_rows(min_row=2):
        if item.value:
            assert label.coordinate in validation
            label.value = False  # What a spreadsheet program may store for a typed "false".
    workbook.move_sheet(rubric, -1)
    workbook.save(sheet)
    tally = tally_review_sheet(sheet)
    assert tally.systems["beta"].false == 100
    assert {test.p_value for test in tally.paired_tests} == {1}


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(";", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_a_sorted_and_resaved_sheet_has_the_same_tally(sheet, delimiter, encoding):
    rows, path = label_rows(sheet), sheet.with_suffix(".csv")
    expected = tally_review_sheet(write_rows(path, rows))
    edited_rows = [["a, b; c", row[4], f" {row[3].upper()}\xa0", *row[:3]] for row in rows]
    write_rows(path, sorted(edited_rows, key=lambda row: row[2]), delimiter, encoding)
    assert tally_review_sheet(path) == expected


def test_invalid_labels_are_reported_by_row(sheet):
    rows = label_rows(sheet)
    rows[2][3], rows[3][3] = "", "fine"
    deleted_item = rows.pop()[4]
    rows += [[*rows[4][:3], "vague", rows[4][4]], ["", "", "", "good", "extra"]]
    with pytest.raises(UserError) as error:
        tally_review_sheet(write_rows(sheet.with_suffix(".csv"), rows))
    for expected in (
        "row 3 has no label",
        "row 4 has the unknown label 'fine'",
        f"row {len(rows) - 1} repeats item {rows[4][4]}",
        f"row {len(rows)} has the unknown item 'extra'",
        f"item {deleted_item} has no row",
    ):
        assert expected in str(error.value)


def test_an_invalid_key_or_sheet_is_rejected(sheet, tmp_path, articles, predictions):
    other = create_review_sheet(tmp_path / "other.csv", articles, predictions, seed=1)
    for key, message in [
        (other.key, "No item of"),
        (articles, "not a review key"),
        (tmp_path / "missing.json", "No key file"),
    ]:
        with pytest.raises(UserError, match=message):
            tally_review_sheet(sheet, key=key)
    with pytest.raises(UserError, match="no header row"):
        tally_review_sheet(articles, key=other.key)
    sheet.write_bytes(b"truncated")
    with pytest.raises(UserError, match="not a valid Excel workbook"):
        tally_review_sheet(sheet)


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_text_stays_text_and_a_long_article_is_complete(tmp_path, suffix):
    words = [f"word{index}" for index in range(6000)]
    text = "Harbour Dues Rise Again\n\n=SUM(1,2) a\x01b\ufffe " + " ".join(words)
    articles = [{"id": 0, "headline": "Harbour Dues Rise Again", "text": text}]
    predictions = {
        "formula": write_predictions(tmp_path / "a.csv", [{"headline": "=1+1"}]),
        "illegal": write_predictions(tmp_path / "b.jsonl", [{"headline": "a\x00b\ud800c"}]),
        "long": write_predictions(tmp_path / "c.jsonl", [{"headline": "x" * 40_000}]),
    }
    source = write_json_lines(tmp_path / "articles.jsonl", articles)
    sheet = create_review_sheet(tmp_path / f"sheet{suffix}", source, predictions).sheet
    _, *rows = read_rows(sheet)
    prefix = "'" if suffix == ".csv" else ""
    assert {f"{prefix}=1+1", "a b c"} <= {row[2] for row in rows}
    assert " ".join(row[1] for row in rows).split() == [f"{prefix}=SUM(1,2)", "a", "b", *words]
    assert max(len(cell) for row in rows for cell in row) < 2000
    if suffix == ".xlsx":
        cell_types = {cell.data_type for row in load_workbook(sheet).active for cell in row}
        assert "f" not in cell_types


def test_no_sheet_or_key_is_overwritten(sheet, articles, predictions):
    key = sheet.with_suffix(".key.json")
    contents = sheet.read_bytes(), key.read_bytes()
    for path, key_path in (sheet, sheet.with_name("new.json")), (sheet.with_suffix(".csv"), None):
        with pytest.raises(UserError, match="exists"):
            create_review_sheet(path, articles, predictions, key=key_path, seed=1)
    assert (sheet.read_bytes(), key.read_bytes()) == contents


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([0, 1, 2], "no record for article id 3"),
        ([0, 1, 2, 3, 9], "1 record.* match no article, such as id '9'"),
        ([0, 1, 2, 3, 3], "such as id '3'"),
    ],
)
def test_mismatched_ids_are_an_error_even_outside_the_sample(tmp_path, articles, ids, message):
    path = write_json_lines(tmp_path / "a.jsonl", [{"id": i, "headline": "News"} for i in ids])
    with pytest.raises(UserError, match=message):
        create_review_sheet(tmp_path / "sheet.csv", articles, {"a": path}, sample=1)
    assert not list(tmp_path.glob("*sheet*"))


def test_records_are_joined_by_id_and_articles_may_lack_text_or_a_headline(tmp_path):
    articles = [
        {"id": "a", "text": "First story.", "headline": "Vague desk"},
        {"id": "b", "text": "", "headline": "Good desk"},
        {"id": "a", "text": "Second story."},
    ]
    records = [
        {"id": "b", "headline": None},
        {"id": "a", "headline": "Good first"},
        {"id": "a", "headline": "False second"},
    ]
    source = write_json_lines(tmp_path / "articles.jsonl", articles)
    predictions = {"model": write_json_lines(tmp_path / "model.jsonl", records)}
    sheet = create_review_sheet(tmp_path / "sheet.csv", source, predictions).sheet
    rows = label_rows(sheet)
    assert [row[1] or row[2] for row in rows if row[0] == "2"] == ["Second story.", "false second"]
    tally = tally_review_sheet(write_rows(sheet, rows))
    assert {name: row.count for name, row in tally.systems.items()} == {"model": 2, "editors": 1}
    assert [(test.count, test.difference) for test in tally.paired_tests] == [(1, 100)]


def test_the_sample_depends_only_on_the_seed(tmp_path, articles, predictions):
    def sample_texts(name, systems, seed):
        result = create_review_sheet(tmp_path / name, articles, systems, sample=2, seed=seed)
        return frozenset(row[1] for row in read_rows(result.sheet)[1:] if row[1])

    samples = [sample_texts(f"{seed}.csv", predictions, seed) for seed in range(4)]
    assert set(map(len, samples)) == {2} and len(set(samples)) > 1
    assert sample_texts("beta.csv", {"beta": predictions["beta"]}, 0) == samples[0]


def test_notices_about_the_article_are_not_headline_warnings():
    reader = ArticleReader(Experiment(), Vocabularies(), ())
    entry = reader.read_entry(Article("The ferry left the harbour. " * 2000), 1, False)
    (truncation_notice,) = entry.result.warnings
    notices = [
        truncation_notice,
        trees.MISSING_WARNING,
        trees.DAMAGED_WARNING,
        trees.TRUNCATED_WARNING.format(max_nodes=50),
        "its AMR graph is from rules; training's, from amrlib",
    ]
    assert not has_headline_warning("; ".join(notices))
    assert all(has_headline_warning(f"{notice}; {WARNING}") for notice in notices)


def test_the_command_reviews_the_output_of_decode(hlgen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [["wire", "slug"], ["Rain flooded the market on Monday. Stalls closed.", "Market wet"]]
    write_rows(tmp_path / "articles.csv", rows)
    source = "--input", "articles.csv", "--text-column", "wire", "--headline-column", "slug"
    assert hlgen("decode", "--model", "prefix", *source, "--output", "prefix.csv").status == 0
    arguments = "--sheet", "sheet.csv", "--predictions", "lead=prefix.csv", "--json"
    (created,) = hlgen("review", "create", *source, *arguments).records
    assert created["systems"] == ["lead", "editors"] and created["key"] == "sheet.key.json"
    tally_arguments = "review", "tally", "--sheet", "sheet.csv"
    assert "row 3 has no label; row 4 has no label" in hlgen(*tally_arguments).error_message
    header, *rows = read_rows(tmp_path / "sheet.csv")
    write_rows(tmp_path / "sheet.csv", [header, *([*row[:3], "good", row[4]] for row in rows)])
    assert re.search(r"lead +1 +100\.0 +20\.7-100\.0", hlgen(*tally_arguments).out)
    expected = tally_review_sheet("sheet.csv").to_dict()
    assert hlgen(*tally_arguments, "--json").records == [expected]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("create --sheet s.csv", "needs --input"),
        ("create --sheet s.csv --input articles.jsonl --predictions alpha.jsonl", "NAME=FILE"),
        ("create --sheet s.csv --input a --predictions a=b --predictions a=c", "twice"),
        ("create --sheet s.csv --input articles.jsonl --predictions editors=b", "reserved"),
        ("create --sheet s.csv --input articles.jsonl --predictions a=missing", "missing"),
        ("create --sheet s.csv --input articles.jsonl --predictions a=a.txt", "line 1 is not"),
        ("create --sheet s.ods --input a --predictions a=b", ".xlsx or .csv"),
        ("create --sheet s.csv --key s.csv --input a --predictions a=b", "different files"),
        ("tally --sheet s.csv --seed 0", "--seed applies only"),
        ("tally --sheet s.csv", "does not exist"),
    ],
)
def test_invalid_arguments_are_explained(hlgen, articles, monkeypatch, arguments, message):
    monkeypatch.chdir(articles.parent)
    Path("a.txt").write_text("A headline\n")
    assert message in hlgen("review", *arguments.split()).error_message


def test_a_review_imports_no_jax():
    script = (
        "import sys, hlgen_jax.review, hlgen_jax.api.reviewing, hlgen_jax.reports.review; "
        "sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_documented_rubric_equals_the_sheets():
    page = (Path(__file__).parents[2] / "docs" / "reviewing.md").read_text("utf-8")
    for label, (meaning, example) in RUBRIC.items():
        assert f"| `{label}` | {meaning} | {example} |" in page
