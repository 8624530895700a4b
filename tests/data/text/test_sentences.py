import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlgen_jax.config import TextConfig
from hlgen_jax.data.text.sentences import analyse_text, split_sentences

LONG_LINE = "The council met for most of the day and " * 4


@pytest.mark.parametrize(
    "sentences",
    [
        ["Gov. Lee met U.S. envoys on Jan. 5.", "Talks failed."],
        ["BULLETIN: U.S. ENVOYS MEET GOV. LEE ON JAN. 5 AT ACME CORP. PLANT"],
        ["He left the U.S.", "The U.S. Senate stayed."],
        ["Acme Inc. rose 4.2% at 9 a.m. Monday.", '"Why?" asked J. K. Moss.', "No. 2 fell!"],
        ['"It is over."', "(Nobody agreed.)", "$5 was paid."],
        ["talks failed on monday .", "the strike goes on ."],
        ["Он ушёл.", "Она осталась."],
    ],
)
def test_sentence_boundaries(sentences):
    assert list(split_sentences(" ".join(sentences))) == sentences


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_hard_wrapping_changes_nothing(newline):
    text = "Officials said President Lee would visit New York on Monday. He declined to Comment."
    expected = analyse_text(text, TextConfig())
    for width in (12, 20, 40):
        assert analyse_text(newline.join(textwrap.wrap(text, width)), TextConfig()) == expected


def test_a_long_line_elsewhere_does_not_undo_wrapping():
    wrapped = "He said he met\nPresident Lee."
    for text in (f"{wrapped}\n\n{LONG_LINE}", f"{wrapped}\n{'X' * 200}"):
        assert next(split_sentences(text)) == "He said he met President Lee."


def test_a_line_is_a_paragraph_unless_its_sentence_continues():
    assert list(split_sentences(f"A Caption\n{LONG_LINE}left.")) == [
        "A Caption",
        f"{LONG_LINE}left.",
    ]
    assert len(list(split_sentences(f"{LONG_LINE}spoke to\nMr. Lee, who\nleft."))) == 1
    assert list(split_sentences("A Caption\n\nShort text.")) == ["A Caption", "Short text."]


def test_only_text_over_a_limit_is_truncated():
    config = TextConfig(max_tokens=10, max_sentence_tokens=4, max_sentences=3)
    at_limit = analyse_text("a b c d e f g h i j", config)
    over_limit = analyse_text("a b c d e f g h i j k", config)
    assert list(map(len, at_limit.sentences)) == [4, 4, 2]
    assert (at_limit.is_truncated, over_limit.is_truncated, over_limit.sentences) == (
        False,
        True,
        at_limit.sentences,
    )
    assert analyse_text("Go. Go. Go. Go.", config).is_truncated


@given(st.text() | st.text(st.characters(), max_size=20) | st.text("aA1. \n\"'?-$<unk>"))
def test_any_text_gives_bounded_sentences_of_valid_tokens(text):
    config = TextConfig(max_tokens=16, max_sentence_tokens=4, max_sentences=5)
    sentences = analyse_text(text, config).sentences
    assert len(sentences) <= 5
    assert sum(map(len, sentences)) <= 16
    assert all(1 <= len(sentence) <= 4 for sentence in sentences)
    assert all(
        token.encode() and token.split() == [token] for sentence in sentences for token in sentence
    )


@pytest.mark.parametrize(
    "sentences",
    [
        ["The mill shut for repairs.", "Inspectors came in May.", "It cost $4.", "A fund paid."],
        ["Output fell 12%.", "Why?", "Nobody knows!", "CNN asked."],
        ["The mill is in Tarvik.", "Inspectors closed it."],
        ['He said "it is over."', "Nobody agreed.", '"We go on," she said.'],
        ["She left the U.S.", "The talks ended."],
    ],
)
def test_sentences_are_split_where_the_space_is_missing(sentences):
    assert list(split_sentences("".join(sentences))) == sentences


@pytest.mark.parametrize(
    "sentence",
    [
        "She has a Ph.D. in law and writes for Mill.TV and Anvils.Com on ASP.NET topics.",
        "See www.example.org/news.Today or write to ada.Vell@example.org now.",
        "The fault is in System.Text and in app.Run(x) alike.",
        "The U.S.A team met J.K.Moss there.",
    ],
)
def test_names_and_urls_are_not_split_at_a_period(sentence):
    assert list(split_sentences(sentence)) == [sentence]
