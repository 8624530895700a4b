"""Plain search, sampling and scoring through `HeadlineGenerator`, for each model family."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sentencepiece import SentencePieceProcessor

from hlgen_jax import Article, Headline, HeadlineGenerator, UserError
from hlgen_jax.data.readers.sample import sample_articles
from tests.tiny import SENTENCE
from tests.tiny_t5 import tiny_t5

# Short texts with graphs, so that each model compiles one bucket and needs no parser.
ARTICLES = [
    Article(article.text[:150], amr="(c / close-01 :ARG1 (b / bridge))")
    for article in sample_articles(4, seed=9)
]
GERMAN = "Der Stadtrat hat am Montag beschlossen, die alte Brücke für ein Jahr zu sperren."


@pytest.fixture(scope="module", params=["trained", "copier", "two_phases", "t5"])
def model(request):
    name = request.param
    generator = HeadlineGenerator.load(tiny_t5() if name == "t5" else request.getfixturevalue(name))
    decode = replace(generator.config.decode, precision="float32")
    generator.config = replace(generator.config, decode=decode)
    return generator


def assert_scores_agree(model, results):
    for article, result in zip(ARTICLES, results, strict=True):
        token_lists = [candidate.tokens for candidate in result.candidates]
        scores = model.score_headlines([article] * len(token_lists), token_lists)
        for candidate, actual in zip(result.candidates, scores, strict=True):
            assert actual.tokens == (*candidate.tokens, "</s>")
            assert actual.score == pytest.approx(candidate.score, abs=3e-4)
            assert actual.log_prob == pytest.approx(sum(actual.token_log_probs))


def test_plain_scores_agree_with_teacher_forcing(model):
    results = model.generate(ARTICLES, plain=True, candidates=4)
    assert_scores_agree(model, results)
    for result in results:
        assert len({candidate.tokens for candidate in result.candidates}) == 4
        assert result.score == max(candidate.score for candidate in result.candidates)
        assert Headline.from_record(result.to_record()) == result


def test_samples_depend_only_on_the_seed_the_text_and_their_index(model):
    def sample_tokens(articles, count, seed):
        results = model.sample_headlines(articles, count, seed=seed, temperature=2.0)
        return [[candidate.tokens for candidate in result.candidates] for result in results]

    results = model.sample_headlines(ARTICLES, 4, seed=1, temperature=2.0)
    assert_scores_agree(model, results)
    expected = [[candidate.tokens for candidate in result.candidates] for result in results]
    assert all(len(set(samples)) > 1 for samples in expected)
    assert sample_tokens(ARTICLES[:0:-1], 2, 1) == [samples[:2] for samples in expected[:0:-1]]
    assert sample_tokens(ARTICLES, 4, 2) != expected


def test_a_tiny_nucleus_is_greedy_search(generator):
    expected = generator.generate(ARTICLES, plain=True, beam=1)
    assert generator.sample_headlines(ARTICLES, top_p=0.001, seed=5) == expected


def test_text_and_tokens_have_the_same_score(copier):
    model = HeadlineGenerator.load(copier)
    (actual,) = model.score_headlines(SENTENCE, "Fire closes Zyxcorp bridge.")
    assert "".join(actual.tokens) == "fire▁closes▁zyxcorp▁bridge▁.▁</s>"
    assert model.score_headlines(SENTENCE, [actual.tokens[:-1]]) == [actual]


def test_a_plain_search_applies_no_rule_to_the_text(generator):
    texts = ["Vrexcorp buys Qualdimo", "fire " * 40, GERMAN, SENTENCE]
    for result in generator.generate(texts, plain=True):
        assert result.headline == " ".join(result.candidates[0].tokens)
        assert result.score < 0 and not result.warnings


def test_an_invalid_pair_affects_no_other(generator):
    headlines = ["Fire", None, ["<pad>"], ["Zyxcorp"], "fire " * 257, "", "Zyxcorp"]
    *invalid, empty, unknown = generator.score_headlines(["...", *[SENTENCE] * 6], headlines)
    messages = ["no words", "neither a string", "'<pad>'", "'Zyxcorp'", "257 tokens"]
    for result, message in zip(invalid, messages, strict=True):
        assert message in result.error and result.log_prob is None
    assert (empty.tokens, unknown.tokens, unknown.id) == (("</s>",), ("<unk>", "</s>"), 7)
    assert generator.sample_headlines([" "])[0].error == "the text has no words"


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("generate", {"plain": True, "max_words": 5}, "max_words must be None"),
        ("generate", {"plain": True, "case": "title"}, "case must be auto"),
        ("generate", {"plain": True, "candidates": 5}, "at most beam=4"),
        ("sample_headlines", {"temperature": 0.0}, "temperature"),
        ("sample_headlines", {"top_p": 1.5}, "top_p"),
        ("sample_headlines", {"beam": 2}, "Unknown option 'beam'"),
        ("score_headlines", {"headlines": ["One", "Two"]}, "got 2 for 1"),
    ],
)
def test_invalid_options_are_user_errors(generator, method, options, message):
    with pytest.raises(UserError, match=message):
        getattr(generator, method)(SENTENCE, **options)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("stream", {"plain": True}),
        ("explain", {"plain": True}),
        ("sample_headlines", {}),
        ("score_headlines", {"headlines": "Fire"}),
    ],
)
def test_an_extractive_method_is_a_user_error(method, options):
    with pytest.raises(UserError, match="needs a neural model, but textrank is an extractive"):
        getattr(HeadlineGenerator.load("textrank"), method)(SENTENCE, **options)


def test_plain_greedy_t5_equals_transformers():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    reference = transformers.T5ForConditionalGeneration.from_pretrained(tiny_t5()).eval()
    tokenizer = SentencePieceProcessor(model_file=str(tiny_t5() / "spiece.model"))
    model = HeadlineGenerator.load(tiny_t5())
    texts = [SENTENCE, "Sales rose on Friday."]
    results = model.generate(texts, plain=True, beam=1, max_tokens=12, precision="float32")
    for text, result in zip(texts, results, strict=True):
        input_ids = tokenizer.encode(model.config.text.prompt.format(text), add_eos=True)
        (output,) = reference.generate(
            torch.tensor([input_ids]),
            max_new_tokens=12,
            use_cache=False,
            suppress_tokens=[0, *range(len(tokenizer), reference.config.vocab_size)],
        ).tolist()
        expected = [tokenizer.id_to_piece(index) for index in output if index > 1]
        assert expected and list(result.candidates[0].tokens) == expected


def test_the_documented_examples_run(copier, tmp_path, monkeypatch, hlgen):
    page = (Path(__file__).parents[2] / "docs" / "research.md").read_text("utf-8")
    page = page.replace("runs/copy", str(copier))
    monkeypatch.chdir(tmp_path)
    variables = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), variables)
    with np.load("arrays.npz") as arrays:
        assert arrays["edges"].shape == (2, 2)
        np.testing.assert_allclose(arrays["attention"].sum(1), 1, atol=1e-4)
    Path("story.txt").write_text(variables["text"])
    (command,) = re.findall(r"```sh\nhlgen (.*?)\n```", page)
    (record,) = hlgen(*command.split()).records
    assert record["headline"] == variables["result"].headline
    assert record["candidates"][0]["tokens"] == list(variables["best"].tokens)
