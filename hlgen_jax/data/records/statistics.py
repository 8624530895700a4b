"""A corpus's word counts, and the statistics of Zhang et al. 2020, Table 1."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from hlgen_jax.data.records.featurizer import TOKEN_COLUMNS
from hlgen_jax.data.text.tokens import is_word_or_mask

_LABELS = {
    "pairs": "Pairs",
    "document_vocabulary": "Document: vocabulary",
    "document_sentences": "Document: mean sentences",
    "document_words": "Document: mean words",
    "sentence_words": "Document sentence: mean words",
    "headline_vocabulary": "Headline: vocabulary",
    "headline_words": "Headline: mean words",
}


@dataclass
class SplitStatistics:
    """The counts of one split. `tokens` has the counts for each vocabulary."""

    pair_count: int = 0
    sentence_count: int = 0
    token_counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def count_records(staged: Iterable[pa.RecordBatch]) -> SplitStatistics:
    """Count records whose tokens are still strings."""
    total = SplitStatistics()
    for records in staged:
        total.pair_count += len(records)
        total.sentence_count += len(records["sentence_lengths"].flatten())
        for column in filter(records.schema.names.__contains__, TOKEN_COLUMNS):
            tokens, frequencies = records[column].flatten().value_counts().flatten()
            token_counts = dict(zip(tokens.to_pylist(), frequencies.to_pylist(), strict=True))
            total.token_counts[TOKEN_COLUMNS[column]].update(token_counts)
    return total


def compute_corpus_statistics(splits: Sequence[SplitStatistics]) -> dict[str, float]:
    """Return Table 1 over all `splits`. Punctuation is excluded, and words are case-folded."""

    def count_words(name: str) -> tuple[int, int]:
        word_counts = [
            (token.lower(), count)
            for split in splits
            for token, count in split.token_counts[name].items()
            if is_word_or_mask(token)
        ]
        return len({word for word, _ in word_counts}), sum(count for _, count in word_counts)

    pairs, sentences = sum(s.pair_count for s in splits), sum(s.sentence_count for s in splits)
    source_types, source_words = count_words("source")
    headline_types, headline_words = count_words("headline")
    return {
        "pairs": pairs,
        "document_vocabulary": source_types,
        "document_sentences": round(sentences / pairs, 1),
        "document_words": round(source_words / pairs, 1),
        "sentence_words": round(source_words / sentences, 1),
        "headline_vocabulary": headline_types,
        "headline_words": round(headline_words / pairs, 1),
    }


def describe_statistics(statistics: dict[str, float]) -> list[str]:
    """Return the table's lines."""
    return [f"{_LABELS[name]:30}{value:>12,}" for name, value in statistics.items()]
