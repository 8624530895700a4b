"""The one set of articles that every row is scored on, and the check that no run has seen them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hlgen_jax.config import DataConfig, Experiment, TextConfig, apply_overrides
from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.splits import Corpus, open_corpus, parse_split_name
from hlgen_jax.data.records.duplicates import find_near_duplicates
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.records.recovery import load_run_records
from hlgen_jax.data.records.screening import SPLITS, hash_texts, sketch_articles
from hlgen_jax.data.records.sketch_files import read_sketches
from hlgen_jax.data.records.store import Records, is_records
from hlgen_jax.data.text.headline_removal import remove_headline
from hlgen_jax.data.text.tokens import list_bare_words

if TYPE_CHECKING:
    from hlgen_jax.storage.runs import Run

log = logging.getLogger(__name__)

ALL = "all"
# The fraction of the shorter text that a near-copy overlaps. `prepare`'s threshold is lower.
_NEAR_COPY_OVERLAP = 0.6


@dataclass(frozen=True)
class TestSet:
    """Articles that all have a text and a reference, and any records that they are from."""

    split: str
    articles: Sequence[Article]
    # Whether the user supplied them as a separate split, which no run need have trained on.
    is_given: bool
    records: Records | None = None

    @property
    def synthetic(self) -> bool:
        """Whether the records are of the built-in sample."""
        return bool(self.records and self.records.manifest.synthetic)

    def get_articles(self, text: TextConfig) -> Sequence[Article]:
        """Return the articles, with their stored features if those were extracted with `text`."""
        if self.records is None or self.records.settings.text == text:
            return self.articles
        return [replace(article, prepared={}) for article in self.articles]

    @cached_property
    def _cleaned_articles(self) -> list[Article]:
        return [remove_headline(article) for article in self.articles]

    @cached_property
    def _text_hashes(self) -> np.ndarray:
        """Two hashes of each text, since an earlier release may have left its headline in."""
        versions = self.articles, self._cleaned_articles
        return np.stack([hash_texts(article.text for article in articles) for articles in versions])

    def _find_exact_copies(self, hashes: np.ndarray) -> np.ndarray:
        return np.isin(self._text_hashes, hashes).any(0)

    def _find_near_copies(self, run: "Run", split: str) -> np.ndarray:
        """Return a mask of the articles that are near-copies of one in `split` of `run`."""
        is_copy = np.zeros(len(self.articles), bool)
        if batches := [batch for name, batch in read_sketches(run.directory) if name == split]:
            sketches = sketch_articles(self._cleaned_articles, run.config.text)
            rows, copies = find_near_duplicates(
                sketches, lambda: [sketches["shingles"], *batches], _NEAR_COPY_OVERLAP
            )
            is_copy[copies[rows >= len(sketches)]] = True
        return is_copy

    def check_unseen_by(self, run: "Run") -> None:
        """Raise `UserError` if `run` was trained or validated on any of these articles."""
        if self.split == "train":
            return
        hint = "train every row on the same splits, or give --data that none of them has seen"
        seen = run.read_seen_hashes()
        for split, verb in (("train", "trained"), ("valid", "validated")):
            if not seen or split == self.split:
                continue
            is_near_copy = self._find_near_copies(run, split)
            # Records of an earlier release may have versions of a story in two splits.
            is_held_out = self._find_exact_copies(
                seen.get(self.split, seen.get("test", np.zeros(0)))
            )
            is_seen = self._find_exact_copies(seen[split]) | (is_near_copy & ~is_held_out)
            if is_seen.any():
                raise UserError(
                    f"{run.directory} has another test set: it was {verb} on {is_seen.sum():,} of "
                    f"these {len(self.articles):,} articles, or on near-copies of them; {hint}."
                )
            if is_near_copy.any():
                log.warning(
                    "%s was %s on near-copies of %d articles of its held-out split: prepare "
                    "its data again and retrain to remove them.",
                    *(run.directory, verb, is_near_copy.sum()),
                )
        if seen or self._is_held_out_by(run):
            return
        if not self.is_given:
            raise UserError(
                f"{run.directory} has another test set, and may have seen this: {hint}."
            )
        log.warning("%s is too old to say whether it has seen these articles.", run.directory)

    def _is_held_out_by(self, run: "Run") -> bool:
        if self.records is None or self.split == ALL:
            return False
        is_same_partition = self.records.held_out and run.held_out == self.records.held_out
        return bool(is_same_partition) or run.data == self.records.manifest.fingerprint


def open_test_set(
    data: Path | None, split: str, run: "Run | None", overrides: Sequence[str] = ()
) -> TestSet:
    """Return `split` of `data`. If it must be held out, it is the one that `run` held out."""
    config = apply_overrides(run.config if run else Experiment(), overrides)
    if split not in (*SPLITS, ALL):
        raise UserError(f"No split {split}: choose from {', '.join(SPLITS)} and {ALL}.")
    if data is not None and is_records(data):
        return _read_test_set(Records(data), split)
    # Only a split that must be held out needs dates.
    corpus = open_corpus(data, replace(config.data, split_by="hash", date_column=""))
    if split == ALL or _is_one_split(data, corpus, split):
        names = sorted(corpus.splits)
    elif split in corpus.splits and split != "train":
        names = [split]
    elif "train" in corpus.splits and split in ("train", *corpus.derived_splits):
        log.info(
            "The %s split is held out by preparing the data as `train` does. Prepared records are "
            "quicker, and `--split all` takes every article.",
            split,
        )
        if run is None:
            return _read_test_set(load_records(data, config), split)
        return _read_test_set(load_run_records(data, config, run.records_origin), split)
    else:
        raise UserError(f"{data} has no {split} split: add one, or choose another --split.")
    all_articles = [article for name in names for article in corpus.splits[name]()]
    if not (articles := _select_scorable(all_articles, config.data)):
        cause = next((f" ({article.error})" for article in all_articles if article.error), "")
        raise UserError(
            f"{data} has no article with a text and a distinct headline{cause}: add some."
        )
    return TestSet(split, articles, is_given=len(names) == 1)


def _is_one_split(data: Path | None, corpus: Corpus, split: str) -> bool:
    """Whether `data` is a file named for `split`, or has several references, as only tests do."""
    if data is None or "test" not in corpus.derived_splits:
        return False
    is_named = data.is_file() and parse_split_name(data.name) == split
    return is_named or any(article.references for article in islice(corpus.splits["train"](), 1))


def _select_scorable(all_articles: Sequence[Article], config: DataConfig) -> list[Article]:
    complete_articles = [
        a for a in all_articles if not a.error and a.text.strip() and a.headline.strip()
    ]
    if dropped_count := len(all_articles) - len(complete_articles):
        log.warning("Left out %d articles that lack a readable text or a headline.", dropped_count)
    titles = [tuple(list_bare_words(article.headline)) for article in complete_articles]
    title_counts, max_repeats = Counter(titles), config.max_headline_repeats
    kept = [
        article
        for article, title in zip(complete_articles, titles, strict=True)
        if title_counts[title] <= max_repeats
    ]
    if dropped_count := len(complete_articles) - len(kept):
        log.warning(
            "Left out %d articles whose headline occurs over %d times.", dropped_count, max_repeats
        )
    return kept


def _read_test_set(records: Records, split: str) -> TestSet:
    names = [name for name in SPLITS if records.manifest.counts[name]] if split == ALL else [split]
    articles = [
        article for name in names for article in records.open_split(name).iterate_articles(True)
    ]
    is_given = split not in (ALL, *records.manifest.report.get("cut", ()))
    return TestSet(split, articles, is_given, records)
