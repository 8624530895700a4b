import json
import re
import shutil
import subprocess
import sys

import pytest

from hlgen_jax import Article, HeadlineGenerator, UserError
from hlgen_jax.data.readers.sample import sample_articles

TEXTS = [article.text for article in sample_articles(24, seed=9)]


def test_headlines_depend_on_the_article(generator):
    results = generator.generate(TEXTS)
    assert [result.id for result in results] == list(range(1, 25))
    assert len({result.headline for result in results}) > 5


def test_a_long_article_in_the_batch_changes_no_headline(generator):
    expected_results = [generator.generate(text)[0] for text in TEXTS[:6]]
    actual_results = generator.generate([*TEXTS[:6], " ".join(TEXTS[:6])])
    for expected, actual in zip(expected_results, actual_results, strict=False):
        assert actual.headline == expected.headline
        assert actual.score == pytest.approx(expected.score, abs=2e-4)


@pytest.mark.parametrize(
    "text", ["Flood", "Fire.", "one sentence with no full stop", "Vrexcorp buys Qualdimo"]
)
def test_a_text_as_short_as_a_headline_is_returned_unchanged(generator, text):
    (result,) = generator.generate([text], candidates=3)
    assert (result.headline, result.score, result.warnings) == (text, 0.0, ())
    assert len(result.candidates) == 1
    assert generator.explain(text)[0].headline == text


def test_a_short_text_is_never_rewritten_to_fit_a_limit(generator):
    text = "Vrexcorp buys Qualdimo for cash"
    (result,) = generator.generate(text, max_words=4)
    assert result.headline == "Vrexcorp buys Qualdimo" and "was cut" in result.warnings[0]
    assert generator.generate(text, min_words=6)[0].error == "no headline fits the limits"
    assert generator.generate(text, case="title")[0].headline == "Vrexcorp Buys Qualdimo for Cash"


@pytest.mark.parametrize("text", ["x" * 500, "fire " * 40, "1,200 3.5 77 " * 10])
def test_a_long_text_with_no_content_is_an_error(generator, text):
    assert "too few distinct words" in generator.generate(text)[0].error


def test_another_language_is_an_error_for_that_article_only(generator):
    german = "Der Stadtrat hat am Montag beschlossen, die alte Brücke für ein Jahr zu sperren."
    for model in (generator, HeadlineGenerator.load("textrank")):
        rejected, accepted = model.generate([german, TEXTS[0]])
        assert rejected.error == "the text's language is 'de', and the model reads 'en'"
        assert rejected.headline is None and accepted.headline
        assert model.explain(german) == (rejected, None)


@pytest.mark.parametrize("method", ["generate", "stream", "explain"])
@pytest.mark.parametrize("value", [5, None])
def test_an_unknown_option_is_a_user_error(method, value):
    generate = getattr(HeadlineGenerator.load("prefix"), method)
    with pytest.raises(UserError, match=r"'max_word'.*Did you mean max_words"):
        generate("Fire.", max_word=value)


def test_invalid_texts_keep_their_index(generator):
    results = generator.generate(
        [TEXTS[0], " \n", None, "...", "x" * 5_000_000, Article(TEXTS[0], id="007")]
    )
    assert [bool(result.error) for result in results] == [False, True, True, True, True, False]
    assert [result.headline for result in results[1:5]] == [None] * 4
    assert (results[5].id, results[5].headline) == ("007", results[0].headline)


def test_a_huge_article_is_truncated_with_a_warning(generator):
    results = generator.generate(
        [TEXTS[0], "Talks in Corvale failed again today. " * 8400, TEXTS[1]],
        fact_check=False,
    )
    assert all(result.headline for result in results)
    assert [bool(result.warnings) for result in results] == [False, True, False]
    assert "was cut" in results[1].warnings[0]


def test_hundreds_of_lengths_need_few_compilations(trained):
    generator = HeadlineGenerator.load(trained)
    words = " ".join(TEXTS).split()
    results = generator.generate([" ".join(words[:length]) for length in range(11, 400)])
    generator.generate(TEXTS * 3, max_words=3, max_chars=30)
    assert all(result.headline for result in results)
    assert 0 < len(generator.backend.programs) <= 3


def test_the_search_never_sorts_the_vocabulary(generator):
    generator.generate(TEXTS[:6])
    program = "".join(each.as_text() for each in generator.backend.programs._programs.values())
    width = 4 * len(generator.backend.vocabularies["headline"])
    assert f"[8,4,{width // 4}]" in program
    assert not re.search(rf"\[8,{width}\].* sort\(", program)


def test_limits_and_candidates(generator):
    for result in generator.generate(TEXTS, max_chars=20, max_words=3, candidates=3):
        scores = [candidate.score for candidate in result.candidates]
        assert scores == sorted(scores, reverse=True)
        assert result.headline == result.candidates[0].headline
        headlines = {candidate.headline for candidate in result.candidates}
        assert len(headlines) == 3
        assert all(len(headline) <= 20 and len(headline.split()) <= 3 for headline in headlines)
    assert generator.generate(TEXTS[:1], max_chars=1)[0].error == "no headline fits the limits"
    with pytest.raises(UserError, match="beam"):
        generator.generate(TEXTS, beam=0)


def test_a_run_decodes_after_a_move_without_its_data(generator, trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HLGEN_CACHE_DIR", str(tmp_path / "empty"))
    assert HeadlineGenerator.load("moved").generate(TEXTS) == generator.generate(TEXTS)


def test_a_newer_or_damaged_run_is_rejected(trained, tmp_path):
    directory = shutil.copytree(trained, tmp_path / "run")
    for arrays in directory.glob("checkpoints/best/*/arrays"):
        shutil.rmtree(arrays)
    with pytest.raises(UserError, match="Cannot read"):
        HeadlineGenerator.load(directory)
    (directory / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="newer"):
        HeadlineGenerator.load(directory)


def test_importing_the_package_and_its_commands_loads_no_jax():
    check = "import sys, hlgen_jax.__main__; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
