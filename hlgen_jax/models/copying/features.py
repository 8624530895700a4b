"""Records as subwords: the article's lead, with features of its case and word frequencies."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np
import pyarrow as pa

from hlgen_jax.config import TextConfig
from hlgen_jax.data.records.augmentation import (
    augment_entity_name,
    remove_absent_subject,
    remove_label,
)
from hlgen_jax.data.records.buckets import (
    Arrays,
    Bucket,
    compute_document_size,
    make_target_capacity,
    pad_array,
    pad_rows,
)
from hlgen_jax.data.records.features import WORD_COLUMNS, Feature, extract_words
from hlgen_jax.data.records.featurizer import Featurizer
from hlgen_jax.data.records.lanes import pack_words
from hlgen_jax.data.text.lexicon import DANGLING_WORDS
from hlgen_jax.data.text.surface import QUOTES_AND_BRACKETS
from hlgen_jax.data.text.tokens import is_word
from hlgen_jax.data.text.vocabulary import Vocabularies, Vocabulary
from hlgen_jax.models.copying.vocabulary import SubwordVocabulary

log = logging.getLogger(__name__)

# Above this many training articles, the vocabulary grows with the cube root of their number.
_VOCABULARY_GROWTH_START = 100_000
# A token's feature id is the sum of its word's shape, whether it starts that word, and the word's
# count in the article: 1, 2, 3 or 4, and so on. Records store these ids as `piece_traits`.
_LOWER, _CAPITAL, _UPPER, _MINOR = range(4)
_WORD_START, _COUNT_STRIDE = 4, 8
TOKEN_FEATURE_COUNT = 6 * _COUNT_STRIDE
_COLUMNS = {"pieces": pa.int32(), "piece_traits": pa.int8(), "piece_lengths": pa.int16()}

_MEAN_TARGET_LENGTHS = (12, 18)


@lru_cache(2**18)
def _classify_shape(word: str) -> int:
    if not is_word(word) or word.lower() in DANGLING_WORDS:
        return _MINOR
    return _UPPER if word.isupper() and len(word) > 1 else _LOWER if word.islower() else _CAPITAL


def mark_first_subwords(token_features: np.ndarray) -> np.ndarray:
    """Return which tokens start a word, given their feature ids."""
    return token_features % _COUNT_STRIDE >= _WORD_START


def _encode_lead(
    words: list[str], lengths: list[int], vocabulary: SubwordVocabulary, config: TextConfig
) -> tuple[list[int], list[int], list[int]]:
    """Return one article's `_COLUMNS`, up to the last complete word that fits."""
    counts = Counter(map(str.lower, words))
    ids: list[int] = []
    token_features: list[int] = []
    sentences: list[int] = []
    for start, stop in pairwise(accumulate(lengths, initial=0)):
        for position, word in enumerate(words[start:stop]):
            word_ids = vocabulary.split(word)[: config.max_sentence_tokens]
            starts_sentence = (
                position == 0 or sentences[-1] + len(word_ids) > config.max_sentence_tokens
            )
            # A list of short lines must not need a larger bucket than prose does.
            size = compute_document_size(len(ids) + len(word_ids), len(sentences) + starts_sentence)
            if size > config.max_pieces:
                return ids, token_features, sentences
            if starts_sentence:
                sentences.append(0)
            sentences[-1] += len(word_ids)
            feature_id = _classify_shape(word) + _COUNT_STRIDE * min(
                (counts[word.lower()] - 1).bit_length(), 5
            )
            ids += word_ids
            token_features += [feature_id + _WORD_START] + [feature_id] * (len(word_ids) - 1)
    return ids, token_features, sentences


def _encode_subwords(
    records: pa.RecordBatch,
    vocabulary: SubwordVocabulary,
    config: TextConfig,
    source_vocabulary: Vocabulary,
    training: bool,
) -> pa.RecordBatch:
    """Return `records` with `_COLUMNS` instead of `words`, and `target` and `size` in subwords."""
    columns = dict(zip(records.schema.names, records.columns, strict=True))
    texts, lengths = columns.pop("words").to_pylist(), columns["sentence_lengths"].to_pylist()
    headlines = columns["target"].to_pylist() if "target" in columns else []
    for index, (headline, words) in enumerate(zip(headlines, texts, strict=False)):
        pair = remove_absent_subject(remove_label(headline), words, source_vocabulary), words
        headlines[index], texts[index] = augment_entity_name(*pair) if training else pair
    leads = [
        _encode_lead(*article, vocabulary, config) for article in zip(texts, lengths, strict=True)
    ]
    for index, (name, value_type) in enumerate(_COLUMNS.items()):
        columns[name] = pa.array([lead[index] for lead in leads], pa.list_(value_type))
    nodes = np.diff(columns["parents"].offsets) if "parents" in columns else [0] * len(leads)
    sizes = [
        compute_document_size(max(len(ids), count), len(sentences))
        for (ids, _, sentences), count in zip(leads, nodes, strict=True)
    ]
    columns["size"] = pa.array(sizes, pa.int32())
    if "target" in columns:
        targets = [
            [
                index
                for word in words
                if word not in QUOTES_AND_BRACKETS
                for index in vocabulary.split(word)
            ]
            for words in headlines
        ]
        columns["target"] = pa.array(targets, pa.list_(pa.int32()))
    return pa.record_batch(columns)


def _pack_subwords(rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
    """Return the arrays of `lanes.pack_words`, whose words are flat indices into these:

    pieces           (batch, word)  vocabulary ids
    piece_traits     (batch, word)
    piece_sentences  (batch, word)  the index of each token's sentence
    copyable         (batch, word)  whether its word is one that a headline may end on
    target_room      (row)          a length that holds all the targets
    """
    shape, lengths = (
        (bucket.document_count, bucket.token_count),
        [row["piece_lengths"] for row in rows],
    )
    flat_indices = [i * bucket.token_count + np.arange(row.sum()) for i, row in enumerate(lengths)]
    packed = pack_words([row.astype(np.int32) for row in flat_indices], lengths, bucket)
    ids, token_features = (
        pad_rows([row[name] for row in rows], shape, np.int32)
        for name in ("pieces", "piece_traits")
    )
    sentences = [np.repeat(np.arange(len(row)), row) for row in lengths]
    return packed | {
        "distinct_words": pad_array(packed["distinct_words"], [ids.size]),
        "pieces": ids,
        "piece_traits": token_features,
        "piece_sentences": pad_rows(sentences, shape, np.int32),
        "copyable": (ids > 0) & (token_features % _WORD_START != _MINOR),
        "target_room": make_target_capacity(rows, bucket, _MEAN_TARGET_LENGTHS),
    }


SUBWORD_FEATURES = {"pieces": Feature(WORD_COLUMNS, extract_words, _pack_subwords)}


class SubwordFeaturizer(Featurizer):
    """Learns a subword vocabulary, and encodes the lead and the headline with it."""

    subword_classes: ClassVar = {"pieces": SubwordVocabulary}

    def learn_subwords(
        self, token_counts: Mapping[str, Mapping[str, int]], article_count: int
    ) -> Vocabularies:
        assert self.config.pieces
        growth = max(1, article_count / _VOCABULARY_GROWTH_START) ** (1 / 3)
        size = round(self.config.pieces * growth)
        subwords = SubwordVocabulary.learn(token_counts["source"], token_counts["headline"], size)
        if len(subwords) < size:
            log.info("The subword vocabulary shrinks from %d to %d tokens", size, len(subwords))
        return {"pieces": subwords}

    def encode_tokens(
        self, records: pa.RecordBatch, vocabularies: Vocabularies, training: bool = False
    ) -> pa.RecordBatch:
        subwords = vocabularies["pieces"]
        assert isinstance(subwords, SubwordVocabulary)
        records = _encode_subwords(records, subwords, self.config, vocabularies["source"], training)
        return super().encode_tokens(records, vocabularies)

    def get_max_document_size(self) -> int:
        return self.config.max_pieces
