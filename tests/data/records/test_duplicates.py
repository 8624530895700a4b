from dataclasses import replace

import numpy as np
import pytest

from hlgen_jax import Article
from hlgen_jax.config import load_config
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.screening import (
    SPLITS,
    TRAIN,
    FilterStatus,
    screen_articles,
    screen_corpus,
)
from hlgen_jax.data.records.sketches import PADDING, compute_sketches
from tests.texts import make_text

CONFIG = load_config("slgen")


def make_article(seed, word_count=60):
    text = make_text(seed, word_count)
    return Article(text, " ".join(text.split()[1:6]))


def screen_splits(derived_splits=(), **splits):
    """Return the keys of the articles in `splits`, in order."""
    batches = [screen_articles(articles, name, CONFIG) for name, articles in splits.items()]
    keys = np.concatenate([keys for keys, _ in batches])
    screen_corpus(keys, lambda: (sketches for _, sketches in batches), derived_splits, CONFIG.data)
    return keys


def make_versions(version_count, word_count, ending_words, related_headlines=False):
    story = make_article("story", word_count)
    for number in range(version_count):
        headline = f"{story.headline} {number}" if related_headlines else make_text(-number, 5)
        yield Article(f"{story.text} {make_text(f'ending {number}', ending_words)}", headline)


@pytest.mark.parametrize("version_count", [2, 6, 300])
@pytest.mark.parametrize(
    ("word_count", "ending_words", "related_headlines"),
    [(25, 10, False), (60, 12, False), (600, 30, False), (45, 25, True), (60, 150, True)],
)
def test_no_version_of_a_held_out_story_is_trained_on(
    version_count, word_count, ending_words, related_headlines
):
    test, *versions = make_versions(version_count, word_count, ending_words, related_headlines)
    unrelated_articles = [make_article(seed) for seed in range(20)]
    statuses = screen_splits(train=[*unrelated_articles, *versions], test=[test])[
        "verdict"
    ].tolist()
    expected_train = [FilterStatus.KEPT] * 20 + [FilterStatus.ALSO_HELD_OUT] * (version_count - 1)
    assert statuses == [*expected_train, FilterStatus.KEPT]


def test_versions_with_different_first_sentences_stay_in_one_derived_split():
    versions = [
        replace(version, text=f"{make_text(f'lead {number}', 12)} {version.text}")
        for number, version in enumerate(make_versions(600, 120, 12))
    ]
    keys = screen_splits(("test", "valid"), train=[*versions, *map(make_article, range(50))])[:600]
    assert set(keys["split"][keys["verdict"] == FilterStatus.KEPT]) == {SPLITS.index("test")}


@pytest.mark.parametrize("template", ["{notice} {text}", "{text} {notice}"])
@pytest.mark.parametrize("word_count", [30, 300])
def test_boilerplate_causes_no_false_positives_or_false_negatives(template, word_count):
    articles = [make_article(seed, word_count) for seed in range(40)]
    articles.append(Article(f"{articles[0].text} More follows.", "A second version"))
    notice = make_text("notice", 70)
    articles = [
        replace(article, text=template.format(notice=notice, text=article.text))
        for article in articles
    ]
    statuses = screen_splits(test=articles[:4], train=articles[4:])["verdict"].tolist()
    assert statuses == [FilterStatus.KEPT] * 40 + [FilterStatus.ALSO_HELD_OUT]


def test_stories_made_of_the_same_stock_sentences_are_all_kept():
    keys = screen_splits(("test", "valid"), train=sample_articles(1000))
    assert (keys["verdict"][keys["split"] == TRAIN] == FilterStatus.KEPT).sum() == 800


def test_a_sketch_depends_only_on_its_text_and_is_stable():
    words = ["łódź", "rebuilds", "its", "internationally", "known", "tram", "line"]
    single = compute_sketches([words], [["tram"]])
    batch = compute_sketches([[], ["short"], words, words[::-1]], [[], [], ["tram"], []])
    assert single[0] == batch[2]
    assert (batch["shingles"][:2] == PADDING).all()
    assert not len(compute_sketches([], []))
    # Runs store these values.
    assert single["shingles"][0, :4].tolist() == [1934132869, 2527830391, 2778477667, PADDING]


def test_ascii_and_non_ascii_texts_are_split_into_the_same_words():
    text = "".join(f"Ab{chr(code)}9c " for code in range(128))
    keys, _ = screen_articles(
        [Article(text, "A b c"), Article(f"{text} …", "A b c")], "train", CONFIG
    )
    assert keys["text"][0] == keys["text"][1]
