"""Headlines from flan-t5-small, which is downloaded, and from a T5 with random weights."""

import re

import numpy as np
import pytest

from hlgen_jax import HeadlineGenerator
from hlgen_jax.config import DecodeConfig
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.text.lexicon import DANGLING_WORDS
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.tokens import list_bare_words
from hlgen_jax.decoding.reranking import CandidateReranker
from hlgen_jax.storage.runs import Run
from tests.tiny_t5 import tiny_t5

FLAN = "google/flan-t5-small"
STORY = (
    "{} will build a new airport near the city by 2031, officials said on Monday. "
    "The project will employ 4,000 people and replace a terminal that opened in 1962."
)


@pytest.fixture(scope="module")
def flan():
    generator = HeadlineGenerator.load(FLAN)
    return lambda texts, **options: generator.generate(
        texts, **{"batch_size": 2, "precision": "float32", **options}
    )


def list_fact_warnings(result):
    """Return the warnings of the word comparison, without the support checker's."""
    pattern = '"[^"]+" is (not in the article|repeated)|.* only with a negation'
    return [warning for warning in result.warnings if re.fullmatch(pattern, warning)]


def test_a_name_with_letters_that_t5_lacks_is_restored(flan):
    names = ["Łódź", "Şanlıurfa", "Plzeň", "Zyxcorp"]
    for name, result in zip(names, flan([STORY.format(name) for name in names]), strict=True):
        assert name in result.headline and "airport" in result.headline.lower()
        assert not list_fact_warnings(result)


@pytest.mark.parametrize("limit", [14, 22, 30])
def test_a_character_limit_truncates_no_word(flan, limit):
    texts = [STORY.format(name) for name in ("Qelmovexia", "Łódź")]
    for text, result in zip(texts, flan(texts, max_chars=limit), strict=True):
        words = list_bare_words(result.headline)
        assert len(result.headline) <= limit and words[-1] not in DANGLING_WORDS
        assert not any(
            w.startswith(words[-1]) and w not in words for w in list_bare_words(text)[:1]
        )


def test_batching_changes_no_headline_and_candidates_differ(flan):
    texts = [STORY.format("Jorvane"), "Fire."]
    assert flan(texts)[0].headline == flan([texts[0], texts[0] * 30])[0].headline
    candidates = flan(texts, candidates=3, fact_check=False)[0].candidates
    assert len({frozenset(list_bare_words(each.headline)) for each in candidates}) == 3


def test_the_limits_hold_whatever_the_model_prefers():
    random_model = HeadlineGenerator.load(tiny_t5())
    texts = [article.text for article in sample_articles(12, seed=2)]
    headlines = []
    for low, high, chars in ((1, 2, 100), (3, 9, 30), (2, 20, 14), (6, 30, 300)):
        results = random_model.generate(texts, min_words=low, max_words=high, max_chars=chars)
        for headline in filter(None, (result.headline for result in results)):
            assert low <= len(headline.split()) <= high and len(headline) <= chars
            assert not re.search(r"""["()<▁]|^\W|[,:-]$""", headline.lstrip("$"))
            assert headline.lower().rstrip(".").split()[-1] not in DANGLING_WORDS
            headlines.append(headline)
    assert len(headlines) > 24


@pytest.mark.parametrize(
    ("written", "expected", "warned"),
    [
        ("Acme Slams Lodz Airport Plan.", "Acme slams Łódź airport plan", None),
        ("acme.com wins players' vote", "Acme.com wins players' vote", None),
        ("Acme Inc. wins anti-Lodz vote", "Acme Inc. wins anti-Łódź vote", None),
        ("Acme Won't Sell High-Profile Unit", "Acme won't sell high-profile unit", None),
        ("Acme says Are skiers are safe", "Acme says Åre skiers are safe", None),
        ("Acme sales up, says WHO", "Acme sales up, says WHO", "WHO"),
        ("Acme sales please Apple", "Acme sales please Apple", "Apple"),
        ("Boeing sales up 4.2%", "Boeing sales up 4.2%", "Boeing"),
        ("Acme sales up 5.1%", "Acme sales up 5.1%", "5.1"),
    ],
)
def test_a_hypothesis_keeps_its_spacing_and_is_cased_and_checked(
    flan_adapter, monkeypatch, written, expected, warned
):
    # Only names and numbers are tested. The support checker would also doubt the invented verbs.
    monkeypatch.setattr(
        "hlgen_jax.decoding.support.HeadlineAssessor.assess_candidate",
        lambda self, candidate, score: candidate,
    )
    adapter = flan_adapter
    document = analyse_text(
        "Sales at Acme Inc rose 4.2% after a vote in Łódź and Åre.", adapter.text
    )
    reranker = CandidateReranker(adapter, document, DecodeConfig())
    ids = np.array([adapter.vocabulary.split(written)])
    reranker.add_hypotheses(ids, np.zeros(1), np.zeros(len(adapter.vocabulary)))
    (candidate,) = reranker.list_candidates()
    assert candidate.headline == expected
    assert list_fact_warnings(candidate) == [f'"{warned}" is not in the article'] * bool(warned)


def test_symbols_and_names_of_other_scripts_come_out_as_the_article_has_them(flan):
    texts = {
        "3¾%": "The Bank of Tarvik cut its deposit rate to 3¾% on Friday, the governor said.",
        "₹900": "Jorvane will spend ₹900 million on a new airport, officials said on Friday.",
        "نادر حسن": "نادر حسن won the Tarvik marathon on Sunday, after leading from the start.",
    }
    for expected, result in zip(texts, flan(texts.values()), strict=True):
        assert expected in result.headline and not list_fact_warnings(result)


def test_a_text_in_capitals_gives_what_it_gives_in_ordinary_case(flan):
    text = "O'Dowd's company said it will sell Vantix Inc for 12 million dollars next year."
    expected, actual = flan([text, text.upper()])
    assert (actual.headline, list_fact_warnings(actual)) == (expected.headline, [])


def test_french_is_rejected_although_t5_has_its_tokens(flan):
    (result,) = flan(
        ["La mairie a décidé lundi de fermer le vieux pont pendant six mois au moins."]
    )
    assert result.headline is None and "'fr'" in result.error


@pytest.fixture(scope="module")
def flan_adapter():
    return Run.from_pretrained(FLAN).build_tokenizer_adapter()


def render_hypothesis(adapter, text, hypothesis, **options):
    reranker = CandidateReranker(adapter, analyse_text(text, adapter.text), DecodeConfig(**options))
    ids = np.array([adapter.vocabulary.split(hypothesis)])
    reranker.add_hypotheses(ids, np.zeros(1), np.zeros(len(adapter.vocabulary)))
    return [(each.headline, *list_fact_warnings(each)) for each in reranker.list_candidates()]


@pytest.mark.parametrize(
    ("text", "hypothesis", "expected"),
    [
        ("The band is now ±2% wide.", "Band widens to 2%", "Band widens to ±2%"),
        ("Sales rose 2%. The band is ±2%.", "Sales rise 2%", "Sales rise 2%"),
        ("Two men took £2 from a till.", "2 men take cash", "2 men take cash"),
        ("The rate is 3¾% now.", "Rate is 3-3/4%", "Rate is 3¾%"),
        ("The rate is 3¾% now.", "Rate is 3%", "Rate is 3¾%"),
        ("The plant costs ¥70 billion.", "Plant costs Y70 billion", "Plant costs ¥70 billion"),
        ("The plant costs ¥70 billion.", "Plant costs $70 billion", "Plant costs ¥70 billion"),
        ("It costs ¥70 billion.", "Plant costs 70 billion yen", "Plant costs 70 billion yen"),
        ("The plant costs ₹70 crore.", "Plant costs Rs. 70 crore", "Plant costs ₹70 crore"),
        ("It was −9°C at dawn.", "Dawn brings -9C", "Dawn brings −9°C"),
        ("The #SaveTheMill drive ended.", "SaveTheMill drive ends", "#SaveTheMill drive ends"),
        ("نادر حسن won the race.", "Hsn wins race", "نادر حسن wins race"),
        ("Пётр Жуков won the race.", "Petr Zhukof wins race", "Пётр Жуков wins race"),
        ("李明 won the race.", "LiMing wins race", "李明 wins race"),
        ("Vrexcorp buys Qualdimo.", "Vrex Corp buys Qualdmo", "Vrexcorp buys Qualdimo"),
        ("Vrexcorp sued Qualdimo.", "Qualdimo sues Qualdimo", "Vrexcorp sues Qualdimo"),
    ],
)
def test_symbols_and_names_are_restored(flan_adapter, text, hypothesis, expected):
    assert render_hypothesis(flan_adapter, text, hypothesis) == [(expected,)]


def test_a_restored_symbol_never_breaks_a_limit(flan_adapter):
    arguments = flan_adapter, "The band is ±2% now.", "Band is 2%"
    assert render_hypothesis(*arguments, max_chars=11) == [("Band is ±2%",)]
    assert render_hypothesis(*arguments, max_chars=10) == []


def test_a_repeated_name_has_a_warning(flan_adapter):
    rendered = render_hypothesis(flan_adapter, "Ada lost to Qualdimo.", "Qualdimo beats Qualdimo")
    assert rendered == [("Qualdimo beats Qualdimo", '"Qualdimo" is repeated')]


def test_the_command_writes_with_no_training(hlgen, tmp_path):
    (tmp_path / "story.txt").write_text(STORY.format("Jorvane"))
    (record,) = hlgen("decode", "--model", FLAN, "--input", tmp_path / "story.txt").records
    assert "Jorvane" in record["headline"] and record["score"] < 0
