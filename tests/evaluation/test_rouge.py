import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from hlgen_jax.evaluation.rouge import METRICS, compute_rouge

WORDS = ["Talks", "talking", "U.S.", "us", "4.2%", "co-op", "was", "fail,", "failed", "a_b", "#"]
HEADLINES = st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)
SCORER = RougeScorer(METRICS, use_stemmer=True)


@given(HEADLINES, st.lists(HEADLINES, min_size=1, max_size=3))
def test_full_equals_rouge_score_on_ascii(prediction, references):
    actual = compute_rouge([prediction], [references])
    expected = SCORER.score_multi(references, prediction)
    for metric in METRICS:
        values = [actual[metric][key] / 100 for key in ("precision", "recall", "f1")]
        assert values == pytest.approx(expected[metric], abs=1e-6)


@pytest.mark.parametrize(
    ("prediction", "reference", "f1"),
    [
        ("Путин посетил Крым", "Путин посетил Крым", 100),
        ("oil up", "gas down", 0),
        ("oil", "## .", 0),
        ("", "oil", 0),
    ],
)
def test_f1_of_non_ascii_disjoint_and_empty_texts(prediction, reference, f1):
    scores = compute_rouge([prediction], [[reference]])
    assert [scores[metric]["f1"] for metric in METRICS] == [f1] * 3


@pytest.fixture
def run_evaluate(hlgen, tmp_path):
    def run_command(predictions, *references, options=("--json",)):
        arguments = []
        for index, content in enumerate([predictions, *references]):
            path = tmp_path / f"{index}.{'txt' if isinstance(content, str) else 'jsonl'}"
            text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
            path.write_text(text, "utf-8-sig")
            arguments += ["--references" if index else "--predictions", path]
        return hlgen("evaluate", *arguments, *options)

    return run_command


def test_command_averages_items_and_scores_failed_record_as_zero(run_evaluate):
    predictions = [{"id": 1, "headline": "oil rises"}, {"id": 2, "headline": None, "error": "x"}]
    (scores,) = run_evaluate(predictions, "gas\r\ngas\r\n", "oil prices rises fast\nrain\n").records
    assert (scores["protocol"], scores["count"], scores["mean_words"]) == ("full", 2, 1)
    assert scores["rouge1"] == {"recall": 25, "precision": 50, "f1": 33.3333}
    output = run_evaluate("\noil\n", "gas\noil", options=()).out
    assert "2 headlines (protocol full" in output and "50.00 [ 0.00, 100.00]" in output


def test_confidence_interval_covers_the_mean():
    scores = compute_rouge(["oil", "gas"] * 200, [["oil"]] * 400)
    assert scores["intervals"]["rouge1"]["f1"] == pytest.approx([45.1, 54.9], abs=0.6)
    assert scores["intervals"]["rouge2"]["f1"] == [0, 0]


def test_per_item_scores_are_saved_without_overwriting_an_input(run_evaluate, tmp_path):
    predictions = [{"id": "007", "headline": "oil"}, {"headline": "gas up"}]
    run_evaluate(predictions, "oil\ngas", options=("--per-item", tmp_path / "items"))
    items = [json.loads(line) for line in (tmp_path / "items").read_text().splitlines()]
    assert [(item["id"], item["rouge1"]["precision"]) for item in items] == [("007", 100), (2, 50)]
    assert (
        "also an input"
        in run_evaluate("a", "a", options=("--per-item", tmp_path / "1.txt")).error_message
    )


@pytest.mark.parametrize("protocol", ["duc", "gigaword"])
def test_perl_protocols_report_dropped_non_ascii_letters(run_evaluate, protocol):
    outcome = run_evaluate(
        "Крым\noil\noil", "Крым\n## .\n“oil”", options=("--json", "--protocol", protocol)
    )
    (scores,) = outcome.records
    assert (scores["rouge1"]["f1"], scores["non_ascii_items"]) == (33.3333, 1)
    assert "outside ASCII were dropped from 1" in outcome.err


def test_misaligned_files_are_rejected(run_evaluate):
    message = run_evaluate("a\nb\nc", "a\nb").error_message
    assert "has 3" in message and "has 2" in message
    records = [{"id": "x", "headline": "a"}, {"id": "y", "headline": "b"}]
    assert "id 'x'" in run_evaluate(records, records[::-1]).error_message
    assert "line 1" in run_evaluate([{"words": "a"}], "a").error_message
    assert "Item 2 has no reference" in run_evaluate("a\nb", "a\n\n").error_message
    assert "no headlines" in run_evaluate("", "").error_message
    assert (
        "choose from full" in run_evaluate("a", "a", options=("--protocol", "bleu")).error_message
    )


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("किताब", "कातिब", 0),
        ("किताब", "किताब", 100),
        ("ข้าว", "ข่าว", 0),
        ("cafe\u0301", "Café", 100),
        ("Sun ☀\ufe0f", "sun", 100),
    ],
)
def test_combining_marks_are_part_of_a_word(prediction, reference, expected):
    assert compute_rouge([prediction], [[reference]])["rouge1"]["f1"] == expected
