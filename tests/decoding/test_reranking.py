"""Trained models' headlines: copied names, limits, candidates and the fact check."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from hlgen_jax import HeadlineGenerator
from hlgen_jax.config import DecodeConfig
from hlgen_jax.core.documents import Headline
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.text.lexicon import DANGLING_WORDS, FUNCTION_WORDS
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.tokens import list_bare_words
from hlgen_jax.decoding.reranking import CandidateReranker
from hlgen_jax.storage.runs import Run

TEXTS = [article.text for article in sample_articles(24, seed=9)]


@pytest.fixture(scope="module")
def copy_generator(copier):
    return HeadlineGenerator.load(copier)


@pytest.mark.parametrize("name", ["Zyxcorp", "Łódź", "McQelmo-Vex"])
def test_an_unseen_name_is_copied_in_full(copy_generator, name):
    text = f"{name} will cut 350 jobs as orders slow, the company said on Monday."
    assert copy_generator.generate(text)[0].headline.startswith(f"{name} ")


def test_batching_changes_no_headline(copy_generator):
    for text, batched in zip(TEXTS[:6], copy_generator.generate(TEXTS), strict=False):
        (single,) = copy_generator.generate(text)
        assert single.headline == batched.headline
        assert single.score == pytest.approx(batched.score, abs=2e-4)


@pytest.mark.parametrize("limit", [12, 20, 30])
def test_the_limits_truncate_no_word(copy_generator, limit):
    known = copy_generator.backend.run.vocabularies["headline"]
    for text, result in zip(
        TEXTS, copy_generator.generate(TEXTS, max_chars=limit, max_words=4), strict=True
    ):
        words = list_bare_words(result.headline)
        assert len(result.headline) <= limit and len(result.headline.split()) <= 4
        assert all(known.get_spelling(word) or word in list_bare_words(text) for word in words)
        assert words[-1] not in DANGLING_WORDS


def test_a_text_in_capitals_gives_what_it_gives_in_ordinary_case(copy_generator):
    text = "Zyxcorp will cut 350 jobs as orders slow, the company said on Monday."
    expected, actual = copy_generator.generate([text, text.upper()])
    assert (actual.headline, actual.score) == (expected.headline, expected.score)


def test_candidates_differ_in_content_words(copy_generator):
    similarities = []
    for result in copy_generator.generate(TEXTS, candidates=5, fact_check=False):
        scores = [candidate.score for candidate in result.candidates]
        assert len(scores) == 5 and scores == sorted(scores, reverse=True)
        assert Headline.from_record(result.to_record()) == result
        content = [
            set(list_bare_words(each.headline)) - FUNCTION_WORDS for each in result.candidates
        ]
        similarities += [
            len(one & other) / len(one | other) for one, other in combinations(content, 2)
        ]
    assert np.mean(np.array(similarities) <= 0.6) > 0.95


def test_every_name_that_a_papers_model_invents_is_warned_of(generator):
    source, counts = generator.backend.run.vocabularies["source"], []
    for check in (False, True):
        results = generator.generate(TEXTS, fact_check=check)
        invented = [
            (word, result)
            for text, result in zip(TEXTS, results, strict=True)
            for word in list_bare_words(result.headline)
            if (source.get_spelling(word) or "").istitle() and word not in list_bare_words(text)
        ]
        assert all((word in " ".join(r.warnings).lower()) == check for word, r in invented)
        counts.append(len(invented))
    assert counts[0] > counts[1] > 0


def test_an_invented_number_ranks_lower_or_has_a_warning(copier):
    run = Run.load(copier)
    adapter, document = (
        run.build_tokenizer_adapter(),
        analyse_text("Sales rose 4.2% in Jorvane.", run.config.text),
    )

    def select_best(*headlines, config=run.config.decode):
        rows = [
            [token for word in line.split() for token in adapter.split_word(word)]
            for line in headlines
        ]
        reranker = CandidateReranker(adapter, document, config)
        tokens = np.array([np.pad(row, (0, 20 - len(row))) for row in rows])
        reranker.add_hypotheses(
            tokens, -np.arange(len(rows), dtype=float), np.zeros(len(adapter.vocabulary))
        )
        return reranker.list_candidates()[0]

    assert select_best("sales up 5.1 %", "sales up 4.2 %").headline == "Sales up 4.2%"
    assert (
        select_best("sales up 5.1 %", "sales up 6 %").warnings[0] == '"5.1" is not in the article'
    )
    assert select_best("sales up 5.1 %").score == 0
    plain = replace(DecodeConfig(), fact_check=False, case="title")
    assert select_best("sales up 5.1 %", "sales up 4.2 %", config=plain).headline == "Sales Up 5.1%"


def test_the_command_takes_the_options(hlgen, copier, tmp_path):
    (tmp_path / "story.txt").write_text(TEXTS[0])
    decode = "decode", "--model", copier, "--input", tmp_path / "story.txt"
    (record,) = hlgen(*decode, "--case", "upper", "--no-fact-check").records
    assert record["headline"].isupper()
    assert "title" in hlgen(*decode, "--case", "camel").error_message
