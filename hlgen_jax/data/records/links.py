"""The features that link the parts of a document: entities, markers and fixed graphs."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Document
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.buckets import (
    TOKENS_PER_MENTION,
    Arrays,
    Bucket,
    compute_document_size,
    pad_rows,
)
from hlgen_jax.data.text.discourse import has_marker
from hlgen_jax.data.text.entities import ENTITY_FINDERS, find_antecedents
from hlgen_jax.data.text.sentence_graphs import build_discourse_graph, build_tfidf_graph


def extract_entities(document: Document, config: TextConfig) -> Sequence[list]:
    """Return each mention's sentence and entity. Entities are numbered within the document."""
    numbers: dict[str, int] = {}
    named = sorted({(m.sentence, m.name) for m in ENTITY_FINDERS[config.entities](document)})
    entities = [numbers.setdefault(name, len(numbers)) for _, name in named]
    return [sentence for sentence, _ in named], entities


def pack_entities(rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
    """Return E(s_i, s_j), the number of entities that two sentences have in common."""
    shared = np.zeros(
        (bucket.document_count, bucket.sentence_count, bucket.sentence_count), np.uint8
    )
    for matrix, row in zip(shared, rows, strict=False):
        entities, sentences = row["mention_entities"], row["mention_sentences"]
        one, other = np.nonzero(entities[:, None] == entities)
        np.add.at(matrix, (sentences[one], sentences[other]), 1)
    return {"shared_entities": shared}


def extract_markers(document: Document, config: TextConfig) -> Sequence[list]:
    """Return 1 for each sentence that a discourse marker connects to the one before."""
    return ([int(has_marker(sentence)) for sentence in document.sentences],)


def pack_markers(rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
    """Pad the markers to (batch, sentence)."""
    shape = bucket.document_count, bucket.sentence_count
    return {"markers": pad_rows([row["markers"] for row in rows], shape, bool)}


def extract_mentions(document: Document, config: TextConfig) -> Sequence[list]:
    """Return each mention's token span, and the index of its antecedent or -1."""
    offsets = list(accumulate(map(len, document.sentences), initial=0))
    # The limit depends on the document alone, so its bucket cannot change what the model reads.
    capacity = compute_document_size(offsets[-1], len(document.sentences)) // TOKENS_PER_MENTION
    mentions = ENTITY_FINDERS[config.entities](document)[:capacity]
    return (
        [offsets[mention.sentence] + mention.start for mention in mentions],
        [offsets[mention.sentence] + mention.stop for mention in mentions],
        find_antecedents(mentions),
    )


def pack_mentions(rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
    """Pack the spans of the sentences, then of the mentions. `antecedents` has 0 for none."""
    sentences = bucket.document_count, bucket.sentence_count
    mentions = bucket.document_count, bucket.token_count // TOKENS_PER_MENTION
    lengths = pad_rows([row["sentence_lengths"] for row in rows], sentences, np.int32)
    ends = lengths.cumsum(1, np.int32)
    starts, stops = (
        pad_rows([row[name] for row in rows], mentions, np.int32)
        for name in ("span_starts", "span_stops")
    )
    return {
        "group_starts": np.hstack([ends - lengths, starts]),
        "group_stops": np.hstack([ends, stops]),
        "antecedents": pad_rows([row["span_antecedents"] + 1 for row in rows], mentions, np.int32),
    }


def _to_sparse(graph: np.ndarray) -> Sequence[list]:
    pairs = np.flatnonzero(np.triu(graph, 1))
    return pairs.tolist(), graph.ravel()[pairs].tolist()


def extract_tfidf(document: Document, config: TextConfig) -> Sequence[list]:
    """Return the flat indices and the weights of the tf-idf cosines above the diagonal."""
    return _to_sparse(build_tfidf_graph(document.sentences))


def extract_adg(document: Document, config: TextConfig) -> Sequence[list]:
    """Return the flat indices and the weights of the approximate discourse graph."""
    return _to_sparse(
        build_discourse_graph(document.sentences, ENTITY_FINDERS[config.entities](document))
    )


def extract_custom_graph(
    build_graph: Callable[[Document], np.ndarray], document: Document, config: TextConfig
) -> Sequence[list]:
    """Return the sparse form of a user's graph, averaged with its transpose."""
    graph = np.asarray(build_graph(document), float)
    expected_shape = (len(document.sentences),) * 2
    if graph.shape != expected_shape:
        raise UserError(f"model.graph_builder must return {expected_shape}, got {graph.shape}.")
    if not (np.isfinite(graph).all() and (graph >= 0).all()):
        raise UserError("model.graph_builder must return finite, non-negative edge weights.")
    return _to_sparse((graph + graph.T) / 2)


def pack_graph(name: str, rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
    """Pack the sparse graph `name` as a symmetric matrix."""
    graphs = np.zeros(
        (bucket.document_count, bucket.sentence_count, bucket.sentence_count), np.float32
    )
    for matrix, row in zip(graphs, rows, strict=False):
        one, other = np.divmod(row[f"{name}_pairs"], len(row["sentence_lengths"]))
        matrix[one, other] = matrix[other, one] = row[f"{name}_weights"]
    return {f"{name}_graph": graphs}
