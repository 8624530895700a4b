import pytest

from hlgen_jax import Candidate
from hlgen_jax.config import DecodeConfig, TextConfig
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.decoding.short_texts import is_headline_length, select_abridgements


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One two three four five six seven eight nine - ten.", True),
        ("One two three four five six seven eight nine ten eleven.", False),
        ("市议会决定关闭旧磨坊", True),
        ("市议会在周一决定关闭旧磨坊并出售土地。居民表示强烈反对。", False),
    ],
)
def test_a_headline_has_ten_words_at_most(text, expected):
    assert is_headline_length(analyse_text(text, TextConfig())) == expected


def test_an_abridgement_keeps_the_subject_the_order_and_the_negation():
    document = analyse_text("Tarvik will not sell its mill to Vrexcorp on Monday.", TextConfig())
    headlines = [
        "Tarvik to sell mill",
        "Mill not sold",
        "Tarvik not to buy mill",
        "Tarvik mill not to sell",
        "Tarvik not to sell mill",
    ]
    candidates = [Candidate(headline, -1.0) for headline in headlines]
    assert select_abridgements(candidates, document, DecodeConfig(max_words=5)) == candidates[-1:]
