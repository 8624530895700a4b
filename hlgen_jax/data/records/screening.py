"""Filtering, deduplication and splitting of articles, so that no held-out story is trained on."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np

from hlgen_jax.config import DataConfig, TextConfig
from hlgen_jax.core.documents import Article
from hlgen_jax.data.records.dates import parse_timestamp
from hlgen_jax.data.records.duplicates import MAX_RARE_COUNT, MIN_STORY_WORDS, find_near_duplicates
from hlgen_jax.data.records.sketches import SKETCH, compute_sketches
from hlgen_jax.data.records.store import PreparationSettings
from hlgen_jax.data.text.lexicon import FUNCTION_WORDS, WIRE_JARGON
from hlgen_jax.data.text.sentences import OPENING_TOKENS, get_opening
from hlgen_jax.data.text.tokens import (
    UNKNOWN,
    list_bare_words,
    mask_digits,
    normalise_text,
    tokenize_treebank,
)

SPLITS = ("test", "valid", "train")
TEST, TRAIN = SPLITS.index("test"), SPLITS.index("train")

# Two articles are the same story if any of these match: their openings; their headlines and
# endings; all but their last sentences; or `_VERSION_OVERLAP` of the shorter article's shingles.
_OPENING_WORDS, _ENDING_WORDS = 50, 30
_VERSION_OVERLAP = 0.5
_MAX_LAST_SENTENCE_CHARACTERS = 300
# Bounds a headline's characters too, so that one pasted URL cannot widen every batch.
_MAX_CHARACTERS_PER_WORD = 20
# Less exact than `split_sentences`, and much faster.
_LAST_SENTENCE = re.compile(r"""(?s).*[^\sA-Z][.!?]["')”’]{0,2}\s+(\S.*)""")
_ASCII_FOLDING = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}


class FilterStatus(IntEnum):
    """Whether an article is kept, or why it is dropped. The manifest stores the member names."""

    KEPT = 0
    UNREADABLE = 1
    NO_TEXT = 2
    NO_HEADLINE = 3
    HEADLINE_TOO_SHORT = 4
    HEADLINE_TOO_LONG = 5
    TEXT_TOO_SHORT = 6
    TEXT_TOO_LONG = 7
    HEADLINE_OF_MANY_ARTICLES = 8
    DUPLICATE = 9
    ALSO_HELD_OUT = 10
    LENGTH_OUTSIDE_THE_PAPER_FILTER = 11
    NO_SHARED_WORD = 12
    WIRE_JARGON_OR_A_QUESTION = 13
    NOT_IN_THE_TEST_SAMPLE = 14
    NO_DATE = 15


# The only per-article data held in memory. `verdict` is a `FilterStatus`, and `filter_verdict` is
# the status under `data.paper_filter`, which applies only outside the test split.
_HASHES = ("headline", "text", "opening", "ending", "body")
KEYS = np.dtype(
    [(name, "u1") for name in ("verdict", "filter_verdict", "split")]
    + [(name, "?") for name in ("has_graph", "needs_graph", "headline_in_opening")]
    + [(name, "u8") for name in _HASHES]
    + [("date", "f8")]
)


def _check_limits(article: Article, config: DataConfig) -> FilterStatus:
    """Return the status of the first check that `article` fails, or `KEPT`."""
    headline_word_count = len(article.headline.split())
    text_word_count = len(article.text.split())
    failures = {
        FilterStatus.UNREADABLE: article.error,
        FilterStatus.NO_TEXT: not any(map(str.isalnum, article.text)),
        FilterStatus.NO_HEADLINE: not any(map(str.isalnum, article.headline)),
        FilterStatus.HEADLINE_TOO_SHORT: headline_word_count < config.min_headline_words,
        FilterStatus.HEADLINE_TOO_LONG: headline_word_count > config.max_headline_words
        or len(article.headline) > _MAX_CHARACTERS_PER_WORD * config.max_headline_words,
        FilterStatus.TEXT_TOO_SHORT: text_word_count < config.min_text_words,
        FilterStatus.TEXT_TOO_LONG: text_word_count > config.max_text_words,
    }
    return next((status for status, failed in failures.items() if failed), FilterStatus.KEPT)


def _list_masked_tokens(sentences: list[str]) -> list[str]:
    return [mask_digits(token) for text in sentences for token in tokenize_treebank(text.lower())]


def _apply_paper_filter(article: Article) -> FilterStatus:
    """Apply the training filter of Rush et al. 2015, which Takase et al. 2016 also use."""
    source = _list_masked_tokens(get_opening(normalise_text(article.text)))
    title = _list_masked_tokens([normalise_text(article.headline)])
    if not (OPENING_TOKENS <= len(source) < 100 and 4 <= len(title) < 50):
        return FilterStatus.LENGTH_OUTSIDE_THE_PAPER_FILTER
    if "?" in title or not WIRE_JARGON.isdisjoint(title):
        return FilterStatus.WIRE_JARGON_OR_A_QUESTION
    common_words = set(source).intersection(title) - {UNKNOWN}
    has_long_word = any(len(word) >= 4 for word in common_words)
    return FilterStatus.KEPT if has_long_word else FilterStatus.NO_SHARED_WORD


def _get_statuses(
    article: Article, split: str, config: DataConfig
) -> tuple[FilterStatus, FilterStatus]:
    """Return the status of `article`, and the status it gets if it is outside the test split."""
    if not config.paper_filter or article.error:
        return _check_limits(article, config), FilterStatus.KEPT
    if split == "test" and article.text.strip() and article.headline.strip():
        return FilterStatus.KEPT, FilterStatus.KEPT
    return _check_limits(article, config), _apply_paper_filter(article)


def _limit_to_model_input(article: Article, config: TextConfig) -> Article:
    """Truncate `article` to its opening if `config.opening_only` hides the rest from the model."""
    if not config.opening_only:
        return article
    return replace(article, text="\n\n".join(get_opening(normalise_text(article.text))))


def _split_words(text: str) -> list[str]:
    """Return `list_bare_words(text)`, with a fast path for ASCII."""
    return text.translate(_ASCII_FOLDING).split() if text.isascii() else list_bare_words(text)


def _select_keywords(headline_words: list[str]) -> list[str]:
    return [word for word in headline_words if len(word) > 2 and word not in FUNCTION_WORDS]


def _is_about(keywords: list[str], words: list[str]) -> bool:
    """Return whether `words` contains more than half of a headline's `keywords`."""
    return 2 * len(set(keywords).intersection(words)) > len(keywords)


def _drop_last_sentence(text: str, words: list[str], keywords: list[str]) -> list[str]:
    """Return the `words` of `text` without its last sentence, unless that may be the story."""
    match = _LAST_SENTENCE.match(text, max(0, len(text) - _MAX_LAST_SENTENCE_CHARACTERS))
    last_words = _split_words(match[1]) if match else []
    body = words[: len(words) - len(last_words)]
    is_story = len(last_words) >= MIN_STORY_WORDS and _is_about(keywords, last_words)
    return words if is_story or len(body) < max(MIN_STORY_WORDS, 2 * len(last_words)) else body


def sketch_articles(articles: Sequence[Article], config: TextConfig) -> np.ndarray:
    """Return the `SKETCH` of each article, as `screen_articles` computes it."""
    texts = [_split_words(_limit_to_model_input(article, config).text) for article in articles]
    keywords = [_select_keywords(list_bare_words(article.headline)) for article in articles]
    return compute_sketches(texts, keywords)


def screen_articles(
    articles: Sequence[Article], split: str, config: PreparationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Apply the per-article filters, and return each article's `KEYS` and `SKETCH`."""
    seed = config.data.split_seed.to_bytes(4)

    def hash_words(words: list[str]) -> int:
        content = " ".join(words).encode(errors="replace")
        return int.from_bytes(hashlib.blake2b(content, digest_size=8, key=seed).digest())

    keys, texts, keywords = [], [], []
    for article in articles:
        article = _limit_to_model_input(article, config.text)
        headline, text = _split_words(article.headline), _split_words(article.text)
        texts.append(text)
        keywords.append(_select_keywords(headline))
        body = _drop_last_sentence(article.text, text, keywords[-1])
        parts = headline, text, text[:_OPENING_WORDS], headline + text[-_ENDING_WORDS:], body
        statuses = _get_statuses(article, split, config.data)
        needs_date = config.data.split_by == "date" and statuses[0] == FilterStatus.KEPT
        date = parse_timestamp(article.date, config.data.date_order) if needs_date else 0.0
        if date is None:
            statuses = FilterStatus.NO_DATE, FilterStatus.KEPT
        flags = bool(article.amr), False, _is_about(keywords[-1], text[:_OPENING_WORDS])
        keys.append((*statuses, SPLITS.index(split), *flags, *map(hash_words, parts), date or 0.0))
    return np.array(keys, KEYS), compute_sketches(texts, keywords)


def hash_texts(texts: Iterable[str]) -> np.ndarray:
    """Hash each text, ignoring whitespace. Runs store the hashes, so they must never change."""
    contents = (text.encode(errors="replace").translate(None, b" \t\r\n") for text in texts)
    digests = (hashlib.sha256(content).digest()[:8] for content in contents)
    return np.fromiter(map(int.from_bytes, digests), np.uint64)


def _count_occurrences(values: np.ndarray) -> np.ndarray:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[inverse]


def _find_boilerplate_openings(keys: np.ndarray) -> np.ndarray:
    """Return a mask of the articles whose opening occurs under many, mostly unrelated headlines."""
    pairs = np.stack([keys["opening"], keys["headline"]], 1)
    _, distinct_rows = np.unique(pairs, return_index=True, axis=0)
    distinct = keys[["opening", "headline_in_opening"]][distinct_rows]
    openings, inverse, counts = np.unique(
        distinct["opening"], return_inverse=True, return_counts=True
    )
    story_votes = np.bincount(inverse, distinct["headline_in_opening"])
    is_boilerplate = (counts > MAX_RARE_COUNT) & (2 * story_votes < counts)
    return np.isin(keys["opening"], openings[is_boilerplate])


def _find_versions(
    split: np.ndarray, read_sketches: Callable[[], Iterable[np.ndarray]]
) -> np.ndarray:
    """Return the rows of the near-duplicates of an article whose split is earlier in `SPLITS`."""
    batches = [np.zeros(0, SKETCH)]
    start = 0
    for sketches in read_sketches():
        batches.append(sketches[split[start : start + len(sketches)] != TRAIN])
        start += len(sketches)
    # Test articles come first, since only the first versions of a story are paired.
    order = np.argsort(split[split != TRAIN], kind="stable")
    held_out = np.concatenate(batches)[order]
    held_out_split = split[split != TRAIN][order]
    rows, held_out_rows = find_near_duplicates(
        held_out, lambda: (batch["shingles"] for batch in read_sketches()), _VERSION_OVERLAP
    )
    return rows[split[rows] > held_out_split[held_out_rows]]


def screen_corpus(
    keys: np.ndarray,
    read_sketches: Callable[[], Iterable[np.ndarray]],
    derived_splits: Sequence[str],
    config: DataConfig,
) -> None:
    """Apply the corpus-wide filters to `keys` in place, and fill `derived_splits` from `train`.

    `read_sketches` yields a `SKETCH` for each row of `keys`, in batches.
    """
    statuses, split = keys["verdict"], keys["split"]

    def find_kept_rows(split_index: int) -> np.ndarray:
        return np.flatnonzero((statuses == FilterStatus.KEPT) & (split == split_index))

    def sort_by_hash(rows: np.ndarray) -> np.ndarray:
        return rows[np.argsort(keys["text"][rows])]

    # The paper scores its test set unfiltered.
    is_screened = (split != TEST) | (not config.paper_filter)
    for index in np.unique(split[is_screened]):
        rows = find_kept_rows(index)
        _, first_indices = np.unique(keys["text"][rows], return_index=True)
        statuses[np.delete(rows, first_indices)] = FilterStatus.DUPLICATE

    headline_rows = np.flatnonzero(
        np.isin(statuses, [FilterStatus.KEPT, FilterStatus.HEADLINE_TOO_SHORT]) & is_screened
    )
    repeated_rows = headline_rows[
        _count_occurrences(keys["headline"][headline_rows]) > config.max_headline_repeats
    ]
    statuses[repeated_rows] = FilterStatus.HEADLINE_OF_MANY_ARTICLES

    rows = sort_by_hash(find_kept_rows(TRAIN))
    if config.split_by == "date":
        rows = rows[np.argsort(-keys["date"][rows], kind="stable")]
    held_out_count = min(config.held_out, len(rows) // 10)
    for index, name in enumerate(derived_splits):
        split[rows[index * held_out_count : (index + 1) * held_out_count]] = SPLITS.index(name)
    is_filtered = (statuses == FilterStatus.KEPT) & (split != TEST)
    statuses[is_filtered] = keys["filter_verdict"][is_filtered]
    if config.test_sample:
        statuses[sort_by_hash(find_kept_rows(TEST))[config.test_sample :]] = (
            FilterStatus.NOT_IN_THE_TEST_SAMPLE
        )

    openings = np.where(_find_boilerplate_openings(keys), keys["text"], keys["opening"])
    # Drop the training copy, so that a test file that the user provided is scored unchanged.
    for index in range(1, len(SPLITS)):
        rows, held_out = find_kept_rows(index), split < index
        for story_hashes in (openings, keys["ending"], keys["body"]):
            statuses[rows[np.isin(story_hashes[rows], story_hashes[held_out])]] = (
                FilterStatus.ALSO_HELD_OUT
            )
    rows = _find_versions(split, read_sketches)
    statuses[rows[statuses[rows] == FilterStatus.KEPT]] = FilterStatus.ALSO_HELD_OUT

    # For the AMR phase, prefer articles that already have a graph, since they need no parsing.
    rows = sort_by_hash(find_kept_rows(TRAIN))
    keys["needs_graph"] = split != TRAIN
    graph_rows = rows[np.argsort(~keys["has_graph"][rows], kind="stable")][: config.amr_pairs]
    keys["needs_graph"][graph_rows] = True
