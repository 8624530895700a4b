"""Training examples: the labelled headlines, and corruptions of good ones."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from checker_training.corruptions import HeadlineCorrupter, negate_article
from hlgen_jax.checking.alignment import ArticleIndex
from hlgen_jax.checking.features import AlignedHeadline, Features
from hlgen_jax.checking.words import WordAnalyser, tokenize_headline
from hlgen_jax.core.documents import Document

EDITORS = "editors"
# The two sources of examples that have no model label.
CORRUPTIONS = "corruptions"
UNLABELLED_EDITORS = "unlabelled editors"
_CORRUPTIONS_PER_ARTICLE = 2
# A line of labels.jsonl.
Record = Mapping[str, Any]


@dataclass(frozen=True)
class Example:
    """One headline. `source` is its generator, or one of this module's constants."""

    article_index: int
    source: str
    label: str
    rows: list[Features]
    score: float | None = None
    rank: int = 0

    @property
    def is_synthetic(self) -> bool:
        """Whether `label` is assumed, and not model-labelled."""
        return self.source in (CORRUPTIONS, UNLABELLED_EDITORS)

    @property
    def is_wrong(self) -> bool:
        return self.label in ("false", "broken")


def _make_synthetic_record(tokens: Sequence[str], label: str) -> Record:
    return {"headline": " ".join(tokens), "generator": CORRUPTIONS, "label": label}


def _build_example(
    article_index: int, article: ArticleIndex, record: Record, analyser: WordAnalyser
) -> Example:
    words = analyser.analyse_headline(tokenize_headline(record["headline"]))
    rows = AlignedHeadline(words, article, analyser.counts).extract_features()
    score, rank = record.get("score"), record.get("rank", 0)
    return Example(article_index, record["generator"], record["label"], rows, score, rank)


def build_examples(
    articles: Sequence[tuple[str, str, Document]], labels: Sequence[Record], analyser: WordAnalyser
) -> Iterator[Example]:
    """Yield the examples of `articles`, each an id, the editors' headline and a document."""
    labels_by_id = defaultdict(list)
    for record in labels:
        labels_by_id[record["id"]].append(record)
    for index, (article_id, editors_headline, document) in enumerate(articles):
        article = ArticleIndex(document, analyser)
        unlabelled = {"headline": editors_headline, "generator": UNLABELLED_EDITORS}
        records = labels_by_id.get(article_id, [unlabelled | {"label": "good"}])
        yield from (_build_example(index, article, record, analyser) for record in records)

        good_headlines = [record["headline"] for record in records if record["label"] == "good"]
        if not good_headlines:
            continue
        random = Random(article_id)
        tokens = tokenize_headline(random.choice(good_headlines))
        words = analyser.analyse_headline(tokens)
        _, unrelated_headline, _ = articles[index - 1]
        unrelated = analyser.analyse_headline(tokenize_headline(unrelated_headline))
        corrupter = HeadlineCorrupter(words, article, unrelated, random)
        for corrupted in corrupter.list_corruptions(_CORRUPTIONS_PER_ARTICLE):
            record = _make_synthetic_record(corrupted, "false")
            yield _build_example(index, article, record, analyser)
        if negation := negate_article(words, document, random):
            negated_document, negated_tokens = negation
            negated_article = ArticleIndex(negated_document, analyser)
            for headline_tokens, label in ((tokens, "false"), (negated_tokens, "good")):
                record = _make_synthetic_record(headline_tokens, label)
                yield _build_example(index, negated_article, record, analyser)
