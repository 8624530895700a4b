import pytest

from hlgen_jax.config import TextConfig
from hlgen_jax.data.text.facts import FactChecker
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.tokens import tokenize


def make_facts(text):
    return FactChecker(analyse_text(text, TextConfig()))


@pytest.mark.parametrize(
    ("article", "headline"),
    [
        ("Sales rose 4.20% to $1,500.", "sales up 4.2% at $1500"),
        ("A two-for-one split is due in the third quarter.", "2-for-1 split in 3rd quarter"),
        ("It cost 3 million dollars.", "cost is three mln"),
        ("The Japanese and Canadian envoys met Tokyo-based staff.", "Japan, Canada in Tokyo"),
        ("The United States sued, as did the Securities and Exchange Commission.", "U.S., SEC sue"),
        ("It paid $5m in January to twenty-five firms.", "$5 million for 25 in Jan."),
        ("Acme will not close until June.", "Acme Inc to close in June"),
        ("Britain has agreed.", "U.K. agrees"),
        ("The deal was not approved.", "deal not approved"),
        ("The deal was not approved.", "board fails to approve deal"),
        ("It was not approved in May. It was approved today.", "deal approved"),
        ("It not only approved the deal but paid.", "deal approved"),
        ("Ann Lee passed away at 86.", "Ann Lee Dies at 86"),
        ("Prices fell.", "one more fall, the first of many"),
    ],
)
def test_a_paraphrase_gives_no_warning(article, headline):
    assert make_facts(article).list_warnings(tokenize(headline)) == ()


@pytest.mark.parametrize(
    ("article", "headline", "word"),
    [
        ("Sales rose 4.2%.", "sales up 5.1%", "5.1"),
        ("Sales rose 42%.", "sales up 4.2%", "4.2"),
        ("It has 100 shops.", "10 shops", "10"),
        ("Three people died.", "five dead", "five"),
        ("It cost 3 million.", "cost is 3 billion", "billion"),
        ("Iran and Australia agreed.", "Iraq agrees", "Iraq"),
        ("Iran and Australia agreed.", "Austria agrees", "Austria"),
        ("It paid $5m.", "$5bn paid", "5bn"),
        ("Twenty-five died.", "five dead", "five"),
        ("DEAL HAS NOT BEEN FORMALLY APPROVED", "year-end deal approved, unions say", "approved"),
        ("It is not planning layoffs.", "firm plans layoffs", "plans"),
        ("Nigeria agreed.", "Niger agrees", "Niger"),
        ("They told us so.", "U.S. told", "U.S."),
        ("The deal was not approved.", "deal approved", "approved"),
        ("Acme said it won't be raising prices.", "Acme raises prices", "raises"),
    ],
)
def test_the_warning_names_the_unsupported_word(article, headline, word):
    (warning,) = make_facts(article).list_warnings(tokenize(headline))
    assert f'"{word}"' in warning
