"""The one path from articles to arrays, for training and decoding."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa

from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Document
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.buckets import Arrays, Bucket, compute_document_size
from hlgen_jax.data.records.features import FEATURES, Feature, mask_tokens
from hlgen_jax.data.text.tokens import TOKENIZERS, normalise_text
from hlgen_jax.data.text.vocabulary import Vocabularies, Vocabulary

# Columns of tokens, and the vocabulary that turns each into ids.
TOKEN_COLUMNS = {"words": "source", "target": "headline", "concepts": "concept", "roles": "role"}


@dataclass(frozen=True)
class Featurizer:
    """Extracts, encodes and packs the named features. A family with subwords subclasses it."""

    config: TextConfig
    features: tuple[str, ...]
    # The features that are not in `FEATURES`.
    definitions: Mapping[str, Feature] = field(default_factory=dict)

    # The class of the family's SentencePiece vocabulary, by its stored name.
    subword_classes: ClassVar[Mapping[str, Callable[[bytes], Vocabulary]]] = {}

    def get_feature(self, name: str) -> Feature:
        """Return the definition of the feature `name`."""
        definitions = {**FEATURES, **self.definitions}
        if name not in definitions:
            raise UserError(f"No feature {name!r}: use one of {', '.join(definitions)}.")
        return definitions[name]

    def extract_features(self, documents: Sequence[Document]) -> dict[str, pa.Array]:
        """Return each document's bucket `size` and feature columns, with tokens as strings."""
        columns = {"size": pa.array(map(_compute_size, documents), pa.int32())}
        # Features that differ only in packing have the same columns, and are extracted once.
        features = {tuple(f.columns): f for f in map(self.get_feature, self.features)}.values()
        # One document at a time, so that its features reuse one run of the entity recogniser.
        rows = [
            [values for feature in features for values in self._extract_columns(feature, document)]
            for document in documents
        ]
        types = [item for feature in features for item in feature.columns.items()]
        for index, (name, value_type) in enumerate(types):
            columns[name] = pa.array([row[index] for row in rows], pa.list_(value_type))
        return columns

    def extract_targets(self, headlines: Sequence[str]) -> pa.Array:
        """Return the `target` column, with tokens as strings."""
        tokenize = TOKENIZERS[self.config.preprocessing]
        tokens = [mask_tokens(tokenize(normalise_text(text)), self.config) for text in headlines]
        return pa.array(tokens, pa.list_(pa.string()))

    def _extract_columns(self, feature: Feature, document: Document) -> Sequence[list]:
        stored = document.prepared
        same_sentences = stored.get("sentence_lengths") == list(map(len, document.sentences))
        if same_sentences and feature.columns.keys() <= stored.keys():
            return [stored[name] for name in feature.columns]
        return feature.extract(document, self.config)

    def learn_subwords(
        self, token_counts: Mapping[str, Mapping[str, int]], article_count: int
    ) -> Vocabularies:
        """Return the vocabularies of `subword_classes`, learned from the training split."""
        return {}

    def encode_tokens(
        self, records: pa.RecordBatch, vocabularies: Vocabularies, training: bool = False
    ) -> pa.RecordBatch:
        """Return `records` with the tokens of `TOKEN_COLUMNS` replaced by ids."""
        for index, name in enumerate(records.schema.names):
            column = records[name]
            if name in TOKEN_COLUMNS and column.type.value_type == pa.string():
                tokens = column.values.dictionary_encode()
                ids = vocabularies[TOKEN_COLUMNS[name]].encode(tokens.dictionary.to_pylist())
                values = np.array(ids, np.int32)[tokens.indices.to_numpy()]
                encoded = pa.ListArray.from_arrays(column.offsets, values)
                records = records.set_column(index, name, encoded)
        return records

    def pack_rows(self, rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
        """Return one microbatch. Documents beyond `rows` have no sentences."""
        parts = [self.get_feature(name).pack(rows, bucket) for name in self.features]
        return {name: array for part in parts for name, array in part.items()}

    def get_max_document_size(self) -> int:
        """Return the bucket size of the longest text that the model reads."""
        text = self.config
        return compute_document_size(text.max_tokens, min(text.max_sentences, text.max_tokens))

    def list_decoding_sizes(self) -> list[int]:
        """Return bucket sizes for articles of unknown length: doublings, up to the maximum."""
        largest = max(self.get_max_document_size(), self.config.max_amr_nodes)
        largest = compute_document_size(largest, 0)
        return [size for size in (128 * 2**i for i in range(7)) if 1.5 * size <= largest] + [
            largest
        ]


def _compute_size(document: Document) -> int:
    token_count = max(sum(map(len, document.sentences)), len(document.tree.parents))
    return compute_document_size(token_count, len(document.sentences))


def read_row(records: pa.RecordBatch, index: int) -> Arrays:
    """Return views of the feature columns of one encoded record."""
    columns = zip(records.schema.names, records.columns, strict=True)
    return {name: c[index].values.to_numpy() for name, c in columns if pa.types.is_list(c.type)}
