"""The work of `prepare` on one chunk of articles: screening it, and featurizing what is kept."""

import io
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa

from hlgen_jax.core.console import show_progress
from hlgen_jax.core.documents import Article, Tree
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import write_atomically, write_text_atomically
from hlgen_jax.data.readers.splits import Corpus
from hlgen_jax.data.records.featurizer import Featurizer
from hlgen_jax.data.records.screening import SPLITS, FilterStatus, screen_articles
from hlgen_jax.data.records.store import PreparationSettings, read_articles, read_shard
from hlgen_jax.data.text.amr.cache import parse_cached
from hlgen_jax.data.text.amr.parsers import find_trees, serialize_tree
from hlgen_jax.data.text.headline_removal import remove_headline
from hlgen_jax.data.text.sentences import analyse_text

CHUNK_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Chunk:
    """`keys` has a row for each article read, and the file of articles has those marked `stored`.

    Its files are named `path` with a suffix. Each is written atomically and deterministically.
    """

    path: Path
    keys: np.ndarray
    stored: np.ndarray
    errors: list[str]
    # Counts for the report: of `changed` articles, and of `graphs` by source and `graph_faults`.
    counts: dict[str, dict[str, int]]

    @property
    def kept(self) -> np.ndarray:
        """Which of the `keys` have the status `KEPT`."""
        return self.keys["verdict"] == FilterStatus.KEPT

    def read_articles(self) -> pa.RecordBatch:
        """Return the articles that are kept."""
        stored = read_shard(self.path.with_suffix(".articles"))[0]
        return stored.filter(pa.array(self.kept[self.stored]))

    def read_features(self) -> pa.RecordBatch:
        """Return their features, with tokens still as strings."""
        return read_shard(self.path.with_suffix(".features"))[0]

    def read_sketches(self) -> np.ndarray:
        """Return the `SKETCH` of each article read."""
        return np.load(io.BytesIO(self.path.with_suffix(".sketches").read_bytes()))


def split_into_chunks(corpus: Corpus) -> Iterator[tuple[str, list[Article]]]:
    """Yield each split's articles, about `CHUNK_CHARACTERS` at a time."""
    for split, read in sorted(corpus.splits.items()):
        articles, characters = [], 0
        for article in read():
            articles.append(article)
            characters += len(article.text) + len(article.amr or "") + 100
            if characters >= CHUNK_CHARACTERS:
                yield split, articles
                articles, characters = [], 0
        if articles:
            yield split, articles


def _to_string_array(values: Sequence[str | None]) -> pa.Array:
    # JSON can hold half of a surrogate pair, which Arrow cannot.
    return pa.array([value and value.encode(errors="replace") for value in values], pa.string())


def _save_columns(path: Path, columns: dict[str, pa.Array]) -> None:
    records = pa.record_batch(columns)
    with (
        write_atomically(path) as temporary_path,
        pa.ipc.new_file(str(temporary_path), records.schema) as writer,
    ):
        writer.write_batch(records)


def screen_chunk(path: Path, split: str, raw: list[Article], config: PreparationSettings) -> Chunk:
    """Filter each article independently, and store those that pass."""
    articles = [remove_headline(article) for article in raw]
    keys, sketches = screen_articles(articles, split, config)
    with write_atomically(path.with_suffix(".sketches")) as temporary, temporary.open("wb") as file:
        np.save(file, sketches)
    stored = keys["verdict"] == FilterStatus.KEPT
    passed = list(compress(articles, stored))
    columns = {
        "id": _to_string_array([json.dumps(article.id) for article in passed]),
        "headline": _to_string_array([article.headline for article in passed]),
        "text": _to_string_array([article.text for article in passed]),
        "amr": _to_string_array([article.amr for article in passed]),
    }
    _save_columns(path.with_suffix(".articles"), columns)
    shortened = sum(before is not after for before, after in zip(raw, articles, strict=True))
    counts = {"changed": {"headline removed from the text": shortened}}
    return Chunk(path, keys, stored, [a.error for a in articles if a.error][:1], counts)


def featurize_chunk(chunk: Chunk, featurizer: Featurizer, deadline: float) -> Chunk:
    """Store the features of the articles that are kept, unless some job has done so."""
    counts_path = chunk.path.with_suffix(".json")
    if counts_path.exists():
        return replace(chunk, counts=json.loads(counts_path.read_bytes()))
    articles = list(read_articles(chunk.read_articles()))
    documents = [analyse_text(article.text, featurizer.config) for article in articles]
    columns = {"target": featurizer.extract_targets([article.headline for article in articles])}
    trees: dict[int, Tree] = {}
    if "tree" in featurizer.features:
        indices = np.flatnonzero(chunk.keys["needs_graph"][chunk.kept]).tolist()
        parse = partial(parse_cached, deadline=deadline)
        parsed_trees = find_trees([articles[i] for i in indices], featurizer.config, parse)
        trees = dict(zip(indices, parsed_trees, strict=True))
        documents = [replace(d, tree=trees.get(i, d.tree)) for i, d in enumerate(documents)]
        stored = [serialize_tree(trees[i]) if i in trees else None for i in range(len(articles))]
        columns["tree"] = _to_string_array(stored)
    _save_columns(
        chunk.path.with_suffix(".features"), columns | featurizer.extract_features(documents)
    )
    truncated = {"text cut at the limit": sum(document.is_truncated for document in documents)}
    counts = {
        "changed": chunk.counts["changed"] | truncated,
        "graphs": Counter(tree.source for tree in trees.values() if tree.concepts),
        "graph_faults": Counter(tree.warning for tree in trees.values() if tree.warning),
    }
    write_text_atomically(counts_path, json.dumps(counts))
    return replace(chunk, counts=counts)


def collect_chunks(
    label: str, staged: Iterator[Chunk], total: int | None, deadline: float
) -> list[Chunk]:
    """Collect the `staged` chunks, showing progress."""
    chunks: list[Chunk] = []
    with show_progress(label, total) as advance:
        for chunk in staged:
            # A small corpus has a chunk for each split, and is always finished.
            if len(chunks) >= len(SPLITS) and time.monotonic() > deadline:
                raise UserError(
                    "Time ran out in preparing: run `prepare` first, or raise --max-minutes."
                )
            chunks.append(chunk)
            advance(len(chunk.keys))
    return chunks
