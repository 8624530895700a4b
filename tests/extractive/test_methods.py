import json
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sumy.models.dom import ObjectDocumentModel, Paragraph, Sentence
from sumy.summarizers.lex_rank import LexRankSummarizer
from sumy.summarizers.lsa import LsaSummarizer
from sumy.summarizers.sum_basic import SumBasicSummarizer
from sumy.summarizers.text_rank import TextRankSummarizer

from hlgen_jax import HeadlineGenerator, UserError
from hlgen_jax.config import DecodeConfig
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.text.sentences import split_sentences
from hlgen_jax.data.text.terms import count_terms, list_terms
from hlgen_jax.data.text.tokens import tokenize
from hlgen_jax.extractive.backend import shorten_sentence
from hlgen_jax.extractive.methods import METHODS
from tests.tiny import build_command

SUMY_SUMMARIZERS = {
    "textrank": TextRankSummarizer,
    "lexrank": LexRankSummarizer,
    "lsa": LsaSummarizer,
    "sumbasic": SumBasicSummarizer,
}
STORY = "The mayor of Łódź opened a new bridge, the longest in Poland. Crowds came.\nIt rained."


class TermTokenizer:
    def to_words(self, sentence):
        return list_terms([tokenize(sentence)])[0]


def generate_headline(method, text, **options):
    return HeadlineGenerator.load(method).generate(text, **options)[0]


@pytest.mark.parametrize("method", SUMY_SUMMARIZERS)
def test_selected_sentences_match_sumy(method):
    texts = [article.text for article in sample_articles(150, seed=3)]
    agreement_count = 0
    for text, result in zip(texts, HeadlineGenerator.load(method).generate(texts), strict=True):
        sentences = list(split_sentences(text))
        document = ObjectDocumentModel(
            [Paragraph([Sentence(sentence, TermTokenizer()) for sentence in sentences])]
        )
        expected = str(SUMY_SUMMARIZERS[method]()(document, 1)[0])
        ratings = METHODS[method](count_terms(list(map(TermTokenizer().to_words, sentences))))
        assert ratings[sentences.index(result.headline)] == pytest.approx(ratings.max())
        assert ratings[sentences.index(expected)] == pytest.approx(ratings.max())
        agreement_count += expected == result.headline
    assert agreement_count > 120  # The rest are ties that sumy breaks by rounding error.


def test_prefix_returns_first_sentence_with_a_word_verbatim():
    assert (
        generate_headline("prefix", "* * *\n\n" + STORY).headline == STORY.partition(" Crowds")[0]
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"max_words": 3}, "The mayor"),
        ({"max_chars": 42}, "The mayor of Łódź opened a new bridge"),
        ({"max_chars": 17}, "The mayor of Łódź"),
        ({"max_chars": 6}, "Crowds"),
        ({"max_chars": 1}, None),
        ({"min_words": 20}, None),
    ],
)
def test_limits_truncate_between_words_and_drop_dangling_words(options, expected):
    result = generate_headline("prefix", STORY, **options)
    assert (result.headline, bool(result.error)) == (expected, expected is None)


def test_truncation_drops_a_trailing_preposition():
    sentence = "Acme, a maker of anvils, was sold."
    assert shorten_sentence(sentence, DecodeConfig(max_words=4)) == "Acme, a maker"


def test_candidates_are_different_sentences_in_order():
    result = generate_headline(
        "prefix", "Rain fell. Rain fell. Shops shut. Roads closed.", candidates=2
    )
    assert [candidate.headline for candidate in result.candidates] == ["Rain fell.", "Shops shut."]


def test_no_placeholder_is_printed():
    text = "the <unk> bank -lrb- acme -rrb- rose #.# percent to ##,### on #metoo news ."
    assert (
        generate_headline("lsa", text).headline
        == "the bank ( acme ) rose percent to on #metoo news ."
    )


@pytest.mark.parametrize("method", METHODS)
@given(st.lists(st.sampled_from(["Fire", "the", "it", "42", ".", "\n\n", "rain", "-"]), min_size=1))
def test_arbitrary_words_yield_finite_score_or_error(method, words):
    result = generate_headline(method, " ".join(words))
    assert result.error or (result.headline and np.isfinite(result.score))
    assert not result.error or not {"Fire", "it", "42", "rain"} & set(words)


def test_oversized_article_is_truncated_with_a_warning():
    result = generate_headline("textrank", "word " * 50_000)
    assert result.warnings and len(result.headline.split()) == 512


def test_run_directory_shadows_method_and_unknown_name_lists_methods(
    trained, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lsa").symlink_to(trained)
    (tmp_path / "prefix").mkdir()
    assert HeadlineGenerator.load("lsa").backend.run.directory.name == "lsa"
    assert generate_headline("prefix", "Fire.").headline == "Fire."
    with pytest.raises(UserError, match="textrank"):
        HeadlineGenerator.load("text-rank")


def test_decode_and_compare_import_no_jax(corpus):
    def run_without_jax(*arguments):
        command_line = build_command(arguments, before="import sys; sys.modules['jax'] = None")
        return subprocess.run(command_line, stdout=subprocess.PIPE, check=True).stdout

    assert (
        run_without_jax("decode", "--model", "lexrank", "--input", corpus / "test.jsonl").count(
            b"\n"
        )
        == 20
    )
    output = run_without_jax(
        "compare", "--data", corpus / "train.jsonl", "--model", "sumbasic", "--json"
    )
    assert json.loads(output)["count"] == 16
