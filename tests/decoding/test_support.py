"""Support probabilities in results, reranking by them, and `check_headlines`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from hlgen_jax import Article, Headline, HeadlineGenerator, UserError
from hlgen_jax.checking import DOUBT_THRESHOLD, Assessment, SupportChecker
from hlgen_jax.config import DecodeConfig, load_config
from hlgen_jax.config.loading import list_shipped_configs
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.text.sentences import analyse_text, list_written_sentences
from hlgen_jax.decoding import support
from hlgen_jax.decoding.reranking import CandidateReranker, SupportReranker
from hlgen_jax.storage.runs import Run

TEXTS = [article.text for article in sample_articles(8, seed=9)]
STORY = (
    "Zyntra will cut 350 jobs at its plant in Jorvane as orders slow, the company said on Monday. "
    "Workers at Zyntra have not accepted the plan."
)


class MockChecker(SupportChecker):
    """Doubts a headline for which `is_doubtful` holds, and records its arguments."""

    def __init__(self):
        self.is_doubtful = lambda headline: "sell" in headline
        self.probabilities, self.documents, self.scores = {}, [], []

    def __call__(self, document):
        self.documents.append(document)
        return self

    def assess_headline(self, headline, score):
        self.scores.append(score)
        if self.is_doubtful(headline):
            return Assessment(0.0, f'check "{headline.split()[-1]}"')
        return Assessment(self.probabilities.get(headline, 1.0), None)


@pytest.fixture
def checker(monkeypatch):
    monkeypatch.setattr(support, "SupportChecker", mock := MockChecker())
    return mock


@pytest.fixture(scope="module")
def copy_generator(copier):
    return HeadlineGenerator.load(copier)


@pytest.fixture(scope="module")
def rerank(copier):
    adapter = Run.load(copier).build_tokenizer_adapter()

    def list_candidates(*headlines, reranker_class=SupportReranker, **options):
        """Rerank one beam, whose scores are 0, -1, -2 and so on."""
        rows = [
            [i for word in line.split() for i in adapter.split_word(word)] for line in headlines
        ]
        tokens = np.array([np.pad(row, (0, 40 - len(row))) for row in rows])
        document = analyse_text(STORY, adapter.text)
        reranker = reranker_class(adapter, document, DecodeConfig(**options))
        scores = -np.arange(len(rows), dtype=float)
        reranker.add_hypotheses(tokens, scores, np.zeros(len(adapter.vocabulary)))
        return reranker.list_candidates()

    return list_candidates


@pytest.mark.parametrize("model", ["generator", "copy_generator", "textrank"])
def test_every_candidate_has_a_probability_and_a_doubtful_one_a_warning(request, model):
    is_method = model == "textrank"
    generator = HeadlineGenerator.load(model) if is_method else request.getfixturevalue(model)
    texts = [*TEXTS, "Zyntra cuts jobs"]
    for result in generator.generate(texts, candidates=2):
        assert result.support_probability == result.candidates[0].support_probability
        assert Headline.from_record(result.to_record()) == result
        for candidate in result.candidates:
            assert 0 <= candidate.support_probability <= 1
            assert candidate.warnings or candidate.support_probability >= DOUBT_THRESHOLD
    for result in generator.generate(texts, candidates=2, fact_check=False):
        assert "support_probability" not in str(result.to_record()) and not result.warnings


def test_a_plain_search_and_sampling_are_not_checked(generator, checker):
    results = generator.generate(TEXTS, plain=True) + generator.sample_headlines(TEXTS)
    assert {result.support_probability for result in results} == {None}
    assert not checker.scores


def test_a_probability_does_not_depend_on_the_batch(copy_generator):
    for text, batched in zip(TEXTS[:3], copy_generator.generate(TEXTS), strict=False):
        (single,) = copy_generator.generate(text)
        assert (single.headline, single.warnings) == (batched.headline, batched.warnings)
        assert single.support_probability == pytest.approx(batched.support_probability, abs=1e-3)


def test_a_probability_of_zero_stays_in_the_record(checker):
    (result,) = HeadlineGenerator.load("prefix").generate("Zyntra will sell it")
    assert result.to_record()["support_probability"] == 0


def test_the_checker_reads_past_the_opening_that_a_model_reads(two_phases, checker):
    generator = HeadlineGenerator.load(two_phases)
    assert generator.config.text.opening_only
    generator.generate(Article(STORY, amr="(c / cut-02)"))
    assert " ".join(list_written_sentences(checker.documents[0])) == STORY


def test_the_checker_gets_an_overlong_sentence_in_one_piece(generator, checker):
    text = "Zyntra will cut jobs" + " and close a plant" * 30 + ". Talks failed."
    generator.generate(text)
    assert list(map(len, checker.documents[0].sentences)) == [125, 3]


def test_the_checker_gets_the_mean_log_probability_whatever_the_length_penalty(generator, checker):
    (result,) = generator.generate(TEXTS[0], length_penalty=0.5)
    (expected,) = generator.score_headlines(TEXTS[0], result.headline, length_penalty=1)
    assert checker.scores == [pytest.approx(expected.score, abs=1e-3)]


def test_the_checker_changes_no_headline_or_score_of_a_papers_model(generator, checker):
    def list_outputs():
        results = generator.generate(TEXTS, candidates=3)
        return [(each.headline, each.score) for result in results for each in result.candidates]

    expected = list_outputs()
    checker.is_doubtful = lambda headline: len(headline) % 2
    assert list_outputs() == expected


def test_only_the_copying_and_t5_families_rerank_by_support():
    models = [load_config(name).model for name in list_shipped_configs()]
    assert {model.family for model in models if model.reranks_by_support} == {"copy", "t5"}


def test_a_model_that_reranks_replaces_a_doubtful_headline(copy_generator, checker):
    checker.is_doubtful = lambda headline: False
    (first,) = copy_generator.generate(TEXTS[0])
    checker.is_doubtful = lambda headline: headline == first.headline
    (second,) = copy_generator.generate(TEXTS[0])
    assert second.headline != first.headline and second.support_probability == 1
    assert copy_generator.explain(TEXTS[0])[0].headline == second.headline


def test_the_most_probable_hypothesis_without_a_warning_is_selected(rerank, checker):
    checker.probabilities = {"Zyntra to cut jobs": 0.7, "Zyntra to cut 350 jobs": 0.75}
    (best,) = rerank("zyntra to cut jobs", "zyntra to cut 900 jobs", "zyntra to cut 350 jobs")
    assert (best.headline, best.score) == ("Zyntra to cut 350 jobs", -2)


@pytest.mark.parametrize("count", [1, 2])
def test_a_sufficiently_supported_hypothesis_keeps_its_rank(rerank, checker, count):
    checker.probabilities = {"Zyntra to cut jobs": 0.7}
    reranker_class = partial(SupportReranker, sufficient_support=0.0)
    headlines = "zyntra to sell jobs", "zyntra to cut jobs", "zyntra to cut 350 jobs"
    best, *_ = rerank(*headlines, reranker_class=reranker_class, candidates=count)
    assert best.headline == "Zyntra to cut jobs"


def test_further_searches_keep_a_headline_that_has_no_warning(copy_generator):
    pairs = zip(*(copy_generator.generate(TEXTS, candidates=n) for n in (1, 3)), strict=True)
    is_kept = [
        single.headline == listed.headline for single, listed in pairs if not single.warnings
    ]
    assert is_kept and all(is_kept)


def test_if_every_hypothesis_is_doubtful_only_the_first_is_listed(rerank, checker):
    (candidate,) = rerank("zyntra to sell plant", "zyntra may sell jobs", candidates=2)
    assert (candidate.headline, candidate.warnings) == ("Zyntra to sell plant", ('check "plant"',))


def test_further_candidates_are_supported_rewordings(rerank, checker):
    candidates = rerank(
        "zyntra to cut 350 jobs",
        "zyntra will cut 350 jobs",  # A near-duplicate.
        "zyntra to sell 350 jobs",  # Doubtful.
        "zyntra to cut 900 jobs",  # A fact warning.
        "jorvane to cut 350 jobs",  # Another name.
        "zyntra to slow 350 jobs",
        candidates=4,
    )
    actual = [(candidate.headline, candidate.score) for candidate in candidates]
    assert actual == [("Zyntra to cut 350 jobs", 0), ("Zyntra to slow 350 jobs", -5)]


def test_the_checkers_warning_is_added_unless_it_repeats_a_fact_warning(rerank, checker):
    fact_warning = '"900" is not in the article'
    for headline, expected in {
        "zyntra to sell 900": (fact_warning,),
        "zyntra to sell 900 jobs": (fact_warning, 'check "jobs"'),
    }.items():
        assert rerank(headline, reranker_class=CandidateReranker)[0].warnings == expected


def test_check_headlines_has_the_models_score_and_one_probability_for_any_model(copy_generator):
    headlines = ["Zyntra to cut 350 jobs", "Zyntra to hire 900 pilots in Oslo after"]
    true, false = results = copy_generator.check_headlines([STORY] * 2, headlines)
    assert [result.headline for result in results] == headlines
    expected_scores = [
        each.score for each in copy_generator.score_headlines([STORY] * 2, headlines)
    ]
    assert [true.score, false.score] == pytest.approx(expected_scores, abs=1e-4)
    assert true.support_probability >= DOUBT_THRESHOLD > false.support_probability
    assert not true.warnings and '"Oslo" is not in the article' in false.warnings

    articles = [Article(STORY, headline) for headline in headlines]
    actual = HeadlineGenerator.load("prefix").check_headlines(articles)
    assert actual == [replace(result, score=None) for result in results]


@pytest.mark.parametrize("style", [str.title, str.upper, str.lower, str.capitalize])
def test_a_case_style_turns_no_word_into_a_name(checker, style):
    generator = HeadlineGenerator.load("prefix")
    (result,) = generator.check_headlines(STORY, style("Zyntra to axe 900 jobs"))
    assert result.warnings == ('"900" is not in the article',)


def test_a_title_line_does_not_support_itself_but_a_sentence_does(checker):
    headline, generator = "Zyntra closes 9 plants", HeadlineGenerator.load("prefix")
    texts = [f"{headline}\n\n{STORY}", f"{headline}. {STORY}"]
    title, sentence = generator.check_headlines(texts, [headline] * 2)
    assert (title.warnings, sentence.warnings) == (('"9" is not in the article',), ())


def test_an_invalid_headline_is_an_error_for_that_article_only(copy_generator):
    errors = {
        "": "is missing",
        None: "is missing",
        7: "not a string",
        "?!": "no words",
        "x" * 1001: "1001 characters",
        "a " * 300: "tokens, above 256",
    }
    articles = [Article(STORY, headline) for headline in (*errors, "Zyntra cuts jobs")]
    *invalid, valid = copy_generator.check_headlines(articles)
    for result, expected in zip(invalid, errors.values(), strict=True):
        assert expected in result.error and result.support_probability is None
    assert (valid.id, valid.error) == (7, None) and valid.score < 0
    with pytest.raises(UserError, match="got 1 for 2"):
        copy_generator.check_headlines([STORY] * 2, "Zyntra cuts jobs")
    with pytest.raises(UserError, match="Unknown option 'beam'"):
        copy_generator.check_headlines(STORY, "Zyntra cuts jobs", beam=2)
