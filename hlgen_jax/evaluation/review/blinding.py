"""Joins articles with each system's headlines, and removes what would identify a system."""

import heapq
import logging
import random
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ftfy.fixes import uncurl_quotes

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import hash_json
from hlgen_jax.data.text.headline_removal import remove_headline
from hlgen_jax.evaluation.review.key import KeyEntry, ReviewKey
from hlgen_jax.evaluation.review.predictions import ArticlePredictions, Prediction, read_predictions

log = logging.getLogger(__name__)

EDITORS_SYSTEM = "editors"
_CANDIDATES_SUFFIX = " (candidates)"
_MAX_HEADLINE_CHARACTERS = 1000
# Control characters other than tab and line breaks, and the other code points that XML forbids.
_ILLEGAL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# A sentence's period, but not the last one of "u.s." or of an ellipsis.
_FINAL_PERIOD = re.compile(r"(?<!\.[a-z])(?<=[^.\s])\.$")
# A spreadsheet program converts no string of consonants to a number or a date.
_HEX_TO_CONSONANTS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")
_ID_HINT = "give the same --input, --split and column options as to `decode`"

# An article, with each system's name and headline. A system may occur several times.
_JoinedArticle = tuple[Article, list[tuple[str, Prediction]]]


@dataclass(frozen=True)
class BlindArticle:
    """What an editor sees of one article. `headlines` maps each item to its text."""

    number: int
    text: str
    headlines: dict[str, str]


def normalize_headline(headline: str) -> str:
    """Return `headline` in the case, spacing and punctuation that all systems share.

    >>> normalize_headline(" Mayor’s  PLAN fails. ")
    "mayor's plan fails"
    >>> normalize_headline("Storm reaches U.S.")
    'storm reaches u.s.'
    """
    text = unicodedata.normalize("NFC", _ILLEGAL_CHARACTER.sub(" ", headline))
    text = " ".join(uncurl_quotes(text).lower().split())
    text = _FINAL_PERIOD.sub("", text)
    return text if len(text) <= _MAX_HEADLINE_CHARACTERS else f"{text[:_MAX_HEADLINE_CHARACTERS]}…"


def _index_by_id(path: Path) -> dict[str, deque[ArticlePredictions]]:
    """Return the records of `path` by id. Records that share an id keep their order."""
    records: dict[str, deque[ArticlePredictions]] = defaultdict(deque)
    for record in read_predictions(path):
        records[record.article_id.strip()].append(record)
    return records


def _join_predictions(
    articles: Iterable[Article], paths: Mapping[str, Path]
) -> Iterator[_JoinedArticle]:
    """Yield each article that has text. Every file must have exactly one record per article."""
    unmatched = {name: _index_by_id(path) for name, path in paths.items()}
    skipped_count = 0
    for article in articles:
        predictions = []
        for name, path in paths.items():
            records = unmatched[name].get(str(article.id).strip())
            if not records:
                raise UserError(f"{path} has no record for article id {article.id!r}: {_ID_HINT}.")
            record = records.popleft()
            predictions.append((name, record.best))
            candidates = (each for each in record.further_candidates if each.headline)
            predictions += [(name + _CANDIDATES_SUFFIX, each) for each in candidates]
        if article.headline.strip():
            predictions.append((EDITORS_SYSTEM, Prediction(article.headline)))
        if article.error or not article.text.strip():
            skipped_count += 1
        else:
            yield article, predictions
    for name, path in paths.items():
        if extra_ids := [key for key, records in unmatched[name].items() for _ in records]:
            raise UserError(
                f"{path} has {len(extra_ids)} record(s) that match no article, such as id "
                f"{extra_ids[0]!r}: {_ID_HINT}."
            )
    if skipped_count:
        log.warning("Skipping %d article(s) with no readable text.", skipped_count)


def _sample_articles(
    articles: Iterable[_JoinedArticle], sample_size: int | None, rng: random.Random
) -> list[_JoinedArticle]:
    """Return a uniform sample, holding only `sample_size` articles in memory. None selects all."""
    if sample_size is None:
        return list(articles)
    return heapq.nsmallest(sample_size, articles, key=lambda _: rng.random())


def _shuffle_headlines(predictions: list[tuple[str, Prediction]], rng: random.Random) -> list[str]:
    """Return the distinct normalized headlines, in an order that is independent of the systems."""
    headlines = {normalize_headline(prediction.headline) for _, prediction in predictions} - {""}
    return rng.sample(sorted(headlines), len(headlines))


def _generate_items(headlines: list[list[str]]) -> Iterator[str]:
    """Yield an item for each headline. Their prefix is a hash, so another sheet's key fails."""
    prefix = hash_json(headlines)[:5].translate(_HEX_TO_CONSONANTS)
    item_count = sum(map(len, headlines))
    for number in range(1, item_count + 1):
        yield f"{prefix}-{number:0{len(str(item_count))}}"


def _check_system_names(names: Iterable[str]) -> None:
    for name in names:
        if not name.strip() or name == EDITORS_SYSTEM or name.endswith(_CANDIDATES_SUFFIX):
            raise UserError(f"The system name {name!r} is empty or reserved: choose another.")


def _build_key(names: Iterable[str], entries: list[KeyEntry]) -> ReviewKey:
    used_names = {entry.system for entry in entries}
    possible_names = [name + suffix for name in names for suffix in ("", _CANDIDATES_SUFFIX)]
    systems = [name for name in (*possible_names, EDITORS_SYSTEM) if name in used_names]
    candidate_systems = [name for name in systems if name.endswith(_CANDIDATES_SUFFIX)]
    return ReviewKey(systems, candidate_systems, entries)


def blind_articles(
    articles: Iterable[Article], paths: Mapping[str, Path], sample_size: int | None, seed: int
) -> tuple[list[BlindArticle], ReviewKey]:
    """Return a sheet's articles and its key. `paths` has each system's `decode` output."""
    _check_system_names(paths)
    rng = random.Random(seed)
    selected = _sample_articles(_join_predictions(articles, paths), sample_size, rng)
    headlines = [_shuffle_headlines(predictions, rng) for _, predictions in selected]
    if not any(headlines):
        raise UserError("No article has both text and a headline to label: check the inputs.")
    item_names = _generate_items(headlines)
    sheet_articles, entries = [], []
    for number, (article, predictions) in enumerate(selected, 1):
        items = {headline: next(item_names) for headline in headlines[number - 1]}
        for system, prediction in predictions:
            item = items.get(normalize_headline(prediction.headline))
            entry = KeyEntry(
                system, number, str(article.id), item, prediction.headline, prediction.is_warned
            )
            entries.append(entry)
        if items:
            # A copy of the editors' headline in the text would identify it.
            text = _ILLEGAL_CHARACTER.sub(" ", remove_headline(article).text)
            headline_by_item = {item: headline for headline, item in items.items()}
            sheet_articles.append(BlindArticle(number, text, headline_by_item))
    return sheet_articles, _build_key(paths, entries)
