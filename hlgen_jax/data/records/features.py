"""The features that any model may read, and how each is extracted, stored and batched."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Document
from hlgen_jax.data.records import links
from hlgen_jax.data.records.buckets import Arrays, Bucket, pad_rows
from hlgen_jax.data.records.frontiers import pack_trees
from hlgen_jax.data.records.lanes import pack_words
from hlgen_jax.data.text.tokens import mask_digits

_FRAME = re.compile(r"[a-z][a-z-]*-\d\d")


@dataclass(frozen=True)
class Feature:
    """`extract` gives one list for each of `columns`; `pack` turns such rows into a micro-batch."""

    columns: Mapping[str, pa.DataType]
    extract: Callable[[Document, TextConfig], Sequence[list]]
    pack: Callable[[Sequence[Arrays], Bucket], Arrays]


def mask_tokens(tokens: Iterable[str], config: TextConfig) -> list[str]:
    """Return `tokens` as the model sees them."""
    return list(map(mask_digits, tokens) if config.preprocessing == "paper" else tokens)


def extract_words(document: Document, config: TextConfig) -> Sequence[list]:
    """Return the values of `WORD_COLUMNS`."""
    words = mask_tokens(chain.from_iterable(document.sentences), config)
    return words, list(map(len, document.sentences))


def _pack_words(rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
    return pack_words([r["words"] for r in rows], [r["sentence_lengths"] for r in rows], bucket)


def _pack_tokens(rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
    """Pack each document's words in one row."""
    shape, words = (bucket.document_count, bucket.token_count), [row["words"] for row in rows]
    return {
        "tokens": pad_rows(words, shape, np.int32),
        "token_mask": pad_rows([np.ones_like(row) for row in words], shape, bool),
    }


def _pack_sequence(rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
    """As `_pack_tokens`, with `target_room`, whose length is a capacity for all targets."""
    targets = sum(len(row["target"]) + 1 for row in rows if "target" in row)
    capacity = np.zeros(targets + -targets % max(64, bucket.document_count), bool)
    return _pack_tokens(rows, bucket) | {"target_room": capacity}


def _extract_tree(document: Document, config: TextConfig) -> Sequence[list]:
    tree = document.tree
    depths: list[int] = []
    for parent in tree.parents:
        depths.append(0 if parent < 0 else depths[parent] + 1)
    # The digits of say-01 are its sense, not a number.
    pairs = zip(tree.concepts, mask_tokens(tree.concepts, config), strict=True)
    concepts = [concept if _FRAME.fullmatch(concept) else mask for concept, mask in pairs]
    return concepts, list(tree.roles), list(tree.parents), list(Counter(depths).values())


def _define_sparse_graph(name: str, extract: Callable[..., Sequence[list]]) -> Feature:
    columns = {f"{name}_pairs": pa.int32(), f"{name}_weights": pa.float32()}
    return Feature(columns, extract, partial(links.pack_graph, name))


def define_graph_feature(name: str, build_graph: Callable[[Document], np.ndarray]) -> Feature:
    """Return the feature that puts `build_graph`'s edge weights in the batch as `{name}_graph`."""
    return _define_sparse_graph(name, partial(links.extract_custom_graph, build_graph))


WORD_COLUMNS = {"words": pa.string(), "sentence_lengths": pa.int16()}
_TREE = {
    "concepts": pa.string(),
    "roles": pa.string(),
    "parents": pa.int16(),
    "level_sizes": pa.int16(),
}
_MENTIONS = {"span_starts": pa.int16(), "span_stops": pa.int16(), "span_antecedents": pa.int16()}
FEATURES = {
    "words": Feature(WORD_COLUMNS, extract_words, _pack_words),
    "tokens": Feature(WORD_COLUMNS, extract_words, _pack_tokens),
    "sequence": Feature(WORD_COLUMNS, extract_words, _pack_sequence),
    "tree": Feature(_TREE, _extract_tree, pack_trees),
    "entities": Feature(
        {"mention_sentences": pa.int16(), "mention_entities": pa.int16()},
        links.extract_entities,
        links.pack_entities,
    ),
    "markers": Feature({"markers": pa.int8()}, links.extract_markers, links.pack_markers),
    "mentions": Feature(_MENTIONS, links.extract_mentions, links.pack_mentions),
    "tfidf": _define_sparse_graph("tfidf", links.extract_tfidf),
    "adg": _define_sparse_graph("adg", links.extract_adg),
}
