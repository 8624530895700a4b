"""The shipped checker, on model-written articles."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hlgen_jax.checking import DOUBT_THRESHOLD, SupportChecker
from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.sentences import analyse_text

PORT = (
    "The Port of Halden will cut 300 jobs in May after a long strike, its director said on Monday. "
    "The dock union called the decision a betrayal. Talks resume next week."
)
MATCH = "Norway defeated Brazil 2-1 in the final on Sunday. Brazil had led at half time."
BILL = "Parliament did not approve the housing bill on Tuesday. Ministers will revise the text."
SHARES = "Veltra Corp said its profit fell 12 pct to 4.2 mln dlrs in the third quarter."
CRASH = "A bus crashed near Lima on Friday, killing four people and injuring 19, police said."


def assess_headline(text, headline, score=None):
    return SupportChecker(analyse_text(text, TextConfig())).assess_headline(headline, score)


@pytest.mark.parametrize("score", [None, -0.6])
@pytest.mark.parametrize(
    ("text", "good", "wrong"),
    [
        (PORT, "Port of Halden to cut 300 jobs", "Port of Halden to cut 900 jobs"),
        (PORT, "Port of Halden to cut 300 jobs", "Port of Halden to cut 300 jobs after long"),
        (PORT, "Port of Halden to cut 300 jobs", "Dock union to cut 300 jobs"),
        (MATCH, "Norway defeats Brazil in final", "Brazil defeats Norway in final"),
        (MATCH, "Norway beats Brazil 2-1", "Norway beats Norway 2-1"),
        (BILL, "Parliament does not approve housing bill", "Parliament approves housing bill"),
        (SHARES, "veltra 3rd qtr profit falls 12 pct", "veltra 3rd qtr profit rises 12 pct"),
        (CRASH, "Bus crash kills four near Lima", "Bus crash kills 19 near Lima"),
    ],
)
def test_a_wrong_headline_is_less_probable_than_a_good_one(text, good, wrong, score):
    expected_higher = assess_headline(text, good, score)
    assert expected_higher.warning is None
    assert (
        assess_headline(text, wrong, score).support_probability
        < expected_higher.support_probability
    )


@pytest.mark.parametrize(
    ("text", "headline", "expected"),
    [
        (PORT, "Port of Halden to cut 300 jobs in Lisbon", '"Lisbon" is not in the article'),
        (PORT, "Port of Halden to cut 300 jobs after", 'cut short at "300 jobs after"'),
        (MATCH, "Norway beats Norway", '"Norway" is repeated'),
        (SHARES, "Veltra profit rises", 'opposite of "rises"'),
    ],
)
def test_the_warning_quotes_the_doubtful_words(text, headline, expected):
    assert expected in assess_headline(text, headline, -0.9).warning


def test_the_probability_does_not_depend_on_case():
    styles = (str.lower, str.upper, str.title)
    headlines = [style("Port's union calls 300 job cuts a betrayal") for style in styles]
    assert len({assess_headline(PORT, text).support_probability for text in headlines}) == 1


def test_a_higher_score_raises_the_probability_up_to_a_limit():
    scores = (float("-inf"), -5.0, -0.8, -0.6, -0.1, 0.0)
    actual = [assess_headline(PORT, "Port to cut jobs", s).support_probability for s in scores]
    assert actual[0] == actual[1] < actual[2] < actual[3] < actual[4] == actual[5]


def test_a_whole_sentence_is_not_doubtful():
    assert assess_headline(PORT, "talks resume next week", -3.0).warning is None


@pytest.mark.parametrize(
    ("document", "headline"), [(Document([]), "Port cuts jobs"), (Document([["Port"]]), "?!")]
)
def test_an_empty_article_or_headline_is_doubtful(document, headline):
    assert SupportChecker(document).assess_headline(headline, None).warning


TOKENS = st.sampled_from([*PORT.split(), "not", "'s", '"', "-", "1-2", "İ", "%", "{0}", "a-"])
TEXTS = st.text(max_size=30) | st.lists(TOKENS, max_size=12).map(" ".join)


@settings(deadline=None, max_examples=200)
@given(TEXTS | st.just(PORT), TEXTS, st.none() | st.floats())
def test_any_input_has_a_warning_exactly_if_it_is_doubtful(text, headline, score):
    assessment = assess_headline(text, headline, score)
    assert 0 <= assessment.support_probability <= 1
    assert bool(assessment.warning) == (assessment.support_probability < DOUBT_THRESHOLD)
