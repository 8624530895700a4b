import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlgen_jax import Article, HeadlineGenerator
from hlgen_jax.data.text.headline_removal import remove_headline

HEADLINE = "Storm shuts port of Tarvik"
STORY = "Ferries stayed in dock on Monday as gales swept the coast. Nobody was hurt."
CAPTION = "Waves break over a pier. | Ada Vell/Pictor Images"


@pytest.mark.parametrize(
    ("prefix", "headline"),
    [
        ("", "STORM SHUTS PORT OF TARVIK!\r\n"),
        ("", f"{HEADLINE}\r"),
        ("", f"{HEADLINE} - The Wire\n\n"),
        ("", f"## {HEADLINE}\n"),
        ("", "Storm shuts\nport of Tarvik\n\n"),
        ("", f"{HEADLINE}. "),
        ("", f"{HEADLINE}."),
        ("", f"{HEADLINE}: "),
        ("", f"{HEADLINE} — "),
        ("", f"{HEADLINE} | "),
        ("", f"{HEADLINE} "),
        ("", "Storm Shuts Port of Tarvik "),
        ("", f"{HEADLINE}\n{HEADLINE}\n"),
        ("By Ada Vell", f"\n{HEADLINE}\n"),
        ("By Ada Vell", f" {HEADLINE}. "),
        ("May 4, 2019", f" {HEADLINE} "),
        ("Waves break over a pier.", f" {HEADLINE}\n"),
        (CAPTION, f" {HEADLINE}\n"),
        (f"{CAPTION} 2019 weather", f" “{HEADLINE}” "),
        ("Menu\n" * 40 + "Weather", f"\n{HEADLINE}\n"),
    ],
)
def test_a_copy_of_the_headline_is_removed(prefix, headline):
    article = remove_headline(Article(prefix + headline + STORY, HEADLINE))
    assert article.text == f"{prefix}\n\n{STORY}".lstrip()


@pytest.mark.parametrize(
    "text",
    [
        HEADLINE,
        f"By Ada Vell\n{HEADLINE}",
        f"{HEADLINE} for a week. {STORY}",
        f"{HEADLINE}, officials said. {STORY}",
        f"{HEADLINE}\nagain, says Lee. {STORY}",
        f"{HEADLINE} - again - as gales sweep the\ncoast. {STORY}",
        f"{HEADLINE} Monday as gales sweep the coast. {STORY}",
        f"{HEADLINE} Island early in the season. {STORY}",
        f"{HEADLINE}'s rival. {STORY}",
        f"{HEADLINE}-Nord. {STORY}",
        f"A rare winter storm shuts port of Tarvik. {STORY}",
        f"{STORY} One paper ran it as\n{HEADLINE}\nand sold out.",
        f"{HEADLINE} as gales sweep the coast.".upper(),
        f"{HEADLINE} as gales sweep the coast .".lower(),
    ],
)
def test_a_sentence_that_contains_the_headline_is_kept(text):
    article = Article(text, HEADLINE)
    assert remove_headline(article) is article


@pytest.mark.parametrize(
    ("headline", "copy"),
    [
        (f"Exclusive: {HEADLINE} | The Wire", HEADLINE),
        (
            "Café in Łódź isn't open",
            unicodedata.normalize("NFD", "Café in Łódź isn’t open"),
        ),
        ("eBay buys rival", "eBay buys rival"),
        ("Corrections", "Corrections"),
    ],
)
def test_a_copy_may_differ_in_typography_or_labels(headline, copy):
    assert remove_headline(Article(f"{copy}\n{STORY}", headline)).text == STORY


@given(st.lists(st.sampled_from(["Talks fail", "The end", *" \n.:-\"'$(_#é"])).map("".join))
def test_removal_never_leaves_a_text_without_words(text):
    cleaned = remove_headline(Article(text, "Talks fail")).text
    assert any(map(str.isalnum, cleaned)) == any(map(str.isalnum, text))


def test_decoding_does_not_read_the_headline():
    article = Article(f"By Ada Vell\nMay 4, 2019\n{HEADLINE} {STORY}", HEADLINE)
    (result,) = HeadlineGenerator.load("prefix").generate([article])
    assert result.headline == "Ferries stayed in dock on Monday as gales swept the coast."
