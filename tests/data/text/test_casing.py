from collections import Counter

import pytest

from hlgen_jax.config import TextConfig
from hlgen_jax.data.text.casing import apply_case_style, infer_case_style, restore_case
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.surface import render_headline
from hlgen_jax.data.text.tokens import tokenize
from hlgen_jax.data.text.vocabulary import Vocabulary

PROSE = Vocabulary(
    ["profits", "standard", "buys", "shares", "sells", "Japan", "rose", "oil", "new", "in", "as"]
)


@pytest.mark.parametrize(
    ("article", "headline"),
    [
        (
            "Profits rose at eBay, said Bill Gates. PROFITS ROSE AGAIN. NATO agreed.",
            "eBay profits rose, Bill tells NATO",
        ),
        ("ZYXCORP SELLS ABC SHARES at a loss.", "Zyxcorp sells ABC"),
        ("ZYXCORP BUYS QELMOS IN JAPAN", "Japan buys Qelmos"),
        ("The US CDC sells shares.", "Japan buys US CDC"),
        ("Japan Buys Shares As Profits Rose\n\nIt did.", "Japan buys shares"),
        ("The New York firm made a new bid.", "Japan buys new shares"),
        ("Then Acme Oil Corp rose.", "Acme sells oil"),
        ("An anti-Soviet film rose.", "Anti-Soviet film"),
        ("Sales 9 vs 8 Profits 2 vs 1 Shares 7 vs 6", "Japan sells shares"),
        ("It said Profits 2,000 or so.", "Japan profits as at May 31"),
        ("They will march for miles.", "Japan to march 20 miles"),
        ("Zyxcorp is for sale.", "Japan buys Zyxcorp"),
        ("Standard Oil has oil, and more oil.", "Japan buys Standard Oil"),
        ("Its bank has a bank. A sale at First Bank failed.", "Sale at First Bank"),
    ],
)
def test_case_comes_from_the_article_but_not_from_position_or_upper_case_text(article, headline):
    words = restore_case(tokenize(headline.lower()), analyse_text(article, TextConfig()), PROSE)
    assert render_headline(apply_case_style(words, "sentence")) == headline


@pytest.mark.parametrize(
    ("headlines", "style", "expected"),
    [
        ("Japan Buys Shares, Sells More", "title", "Acme's Chief: A Plan to Buy U.S. Co-Op"),
        ("JAPAN BUYS SHARES", "upper", "ACME'S CHIEF: A PLAN TO BUY U.S. CO-OP"),
        ("Profits rose as Japan buys", "sentence", "Acme's chief: a plan to buy U.S. co-op"),
        ("japan buys shares", "sentence", "Acme's chief: a plan to buy U.S. co-op"),
    ],
)
def test_the_style_is_learned_from_the_training_headlines(headlines, style, expected):
    assert infer_case_style(Counter(tokenize(headlines)), PROSE) == style
    words = apply_case_style(tokenize("Acme's chief: a plan to buy U.S. co-op"), style)
    assert render_headline(words) == expected


@pytest.mark.parametrize(
    "expected",
    [
        "The Mill Plan - A Risk for the Town: The Vote Is Near",
        "Mill Plan — A Risk? In Time, Perhaps",
        "Mill Shuts; A Town Has Nothing to Hope For",
    ],
)
def test_title_case_capitalises_after_a_dash_or_a_colon(expected):
    assert " ".join(apply_case_style(expected.lower().split(), "title")) == expected
    assert render_headline(apply_case_style(tokenize(expected.lower()), "title")) == expected


def test_a_possessive_in_a_run_of_capitals_stays_lower_case():
    document = analyse_text("It said O'DOWD'S MILLWORKS rose. O'DOWD'S SHARES ROSE.", TextConfig())
    words = restore_case(["o'dowd", "'s", "shares"], document, PROSE)
    assert render_headline(words) == "O'Dowd's shares"
