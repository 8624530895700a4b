import json
import re
import sys
from dataclasses import replace

import numpy as np
import pytest

from hlgen_jax import Article, HeadlineGenerator
from hlgen_jax.core.documents import Document
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.text.surface import restore_numbers
from hlgen_jax.decoding.reranking import CandidateReranker
from tests.tiny import get_train_arguments, load_tiny_config, write_articles

ARTICLES = sample_articles(40, seed=3)


@pytest.fixture(scope="module")
def model(two_phases):
    return HeadlineGenerator.load(two_phases)


def test_a_damaged_graph_falls_back_to_abs_with_a_warning(hlgen, two_phases, model, tmp_path):
    articles = [ARTICLES[0], replace(ARTICLES[1], amr="(a / b))"), ARTICLES[2]]
    source = write_articles(tmp_path / "in.jsonl", articles)
    outcome = hlgen("decode", "--model", two_phases, "--input", source, "--no-fact-check")
    first, damaged, last = outcome.records
    assert outcome.status == 0 and "1 of the records carry warnings" in outcome.err
    assert "does without it" in damaged["warnings"][0] and "warnings" not in first | last

    only_abs = HeadlineGenerator.load(two_phases)
    for name in ("amr_output_kernel", "amr_output_bias"):
        only_abs.backend.params[name] *= 0
    expected, intact = (each.generate(ARTICLES[:3], fact_check=False) for each in (only_abs, model))
    assert damaged["score"] == expected[1].score != intact[1].score
    assert [first["score"], last["score"]] == [intact[0].score, intact[2].score]


def test_a_headline_does_not_depend_on_its_batch(model):
    batched = model.generate(ARTICLES)
    assert [model.generate([a])[0].headline for a in ARTICLES[:8]] == [
        result.headline for result in batched[:8]
    ]


def test_numbers_come_from_the_article_and_no_placeholder_is_printed(two_phases):
    biased = HeadlineGenerator.load(two_phases)
    masks = ["#" in token for token in biased.backend.run.vocabularies["headline"].tokens]
    biased.backend.params["output_bias"] += 30 * np.array(masks)
    texts = [
        "Zyntra will cut 37 jobs as its orders slow, the company said on Monday.",
        "Zyntra will cut ## jobs -lrb- UNK -rrb- as its orders slow , the company said .",
        "Fire.",
    ]
    results = biased.generate([Article(text, amr="(c / cut-02)") for text in texts], max_chars=30)
    assert [re.findall(r"\d+", result.headline) for result in results] == [["37"], [], []]
    assert not any(re.search("#|unk|lrb", result.headline.lower()) for result in results)


def test_a_headline_may_end_in_a_number_after_a_preposition(model):
    adapter, article = model.backend.run.build_tokenizer_adapter(), Document([["Up", "to", "37"]])
    reranker, tokens = (
        CandidateReranker(adapter, article, model.config.decode),
        ["jobs", "to", "##"],
    )
    token_ids = np.array([adapter.vocabulary.encode(tokens)])
    reranker.add_hypotheses(token_ids, np.zeros(1), np.zeros(len(adapter.vocabulary)))
    assert [each.headline for each in reranker.list_candidates()] == ["Jobs to 37"]


def test_each_mask_takes_the_number_whose_context_matches():
    article = Document(["In 12 weeks 45 mills cut 4.5 pct or $ 7.5 million".split()])  # noqa: SIM905
    assert restore_numbers(["##", "mills", "lose", "$", "#.#"], article)[::4] == ["45", "7.5"]


def test_prepared_records_decode_without_penman(hlgen, corpus, two_phases, monkeypatch):
    records = load_records(corpus, load_tiny_config("abs_amr")).directory
    raw = hlgen("decode", "--model", two_phases, "--input", corpus / "test.jsonl").records
    plain = load_records(corpus, load_tiny_config("abs")).directory
    assert hlgen("decode", "--model", two_phases, "--input", plain).records == raw
    monkeypatch.setitem(sys.modules, "penman", None)
    assert hlgen("decode", "--model", two_phases, "--input", records).records == raw


def test_a_parallel_file_is_never_overwritten(hlgen, two_phases, tmp_path):
    source = write_articles(tmp_path / "in.jsonl", [Article("Fire.")])
    (graphs := tmp_path / "in.amr").write_text("(f / fire)")
    outcome = hlgen("decode", "--model", two_phases, "--input", source, "--output", graphs)
    assert "also an input" in outcome.error_message


def test_raw_text_is_parsed_as_in_training(hlgen, rules_parser, model, tmp_path):
    raw = [replace(article, amr=None) for article in sample_articles(80)]
    arguments = get_train_arguments(
        write_articles(tmp_path / "raw.jsonl", raw), tmp_path / "run", config="abs_amr"
    )
    assert hlgen(*arguments, "--max-steps", 2).status == 0
    assert json.loads((tmp_path / "run" / "run.json").read_text())["graphs"] == [rules_parser.name]
    (matching,), (mismatched,) = (
        g.generate(raw[:1], fact_check=False)
        for g in (HeadlineGenerator.load(tmp_path / "run"), model)
    )
    assert matching.headline and not matching.warnings
    assert mismatched.headline and "training's, from the data" in mismatched.warnings[0]
