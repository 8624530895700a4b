"""Featurized chunks to vocabularies and shards."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from hlgen_jax.config import Experiment
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import write_atomically
from hlgen_jax.data.records.screening import SPLITS
from hlgen_jax.data.records.sketch_files import SEEN_SPLITS, SketchBatch, write_sketches
from hlgen_jax.data.records.staging import Chunk
from hlgen_jax.data.records.statistics import (
    SplitStatistics,
    compute_corpus_statistics,
    count_records,
)
from hlgen_jax.data.text.casing import infer_case_style
from hlgen_jax.data.text.vocabulary import SPECIALS, Vocabularies, Vocabulary
from hlgen_jax.data.text.vocabulary_files import save_vocabularies

log = logging.getLogger(__name__)

CHUNKS_PER_SHARD = 64


def write_records(
    chunks: list[Chunk], config: Experiment, given_vocabularies: Vocabularies, directory: Path
) -> tuple[dict[str, list[str]], dict[str, Any]]:
    """Write the vocabularies and the shards. Return the shards' names and report entries."""
    statistics = {
        split: count_records(_iterate_records(chunks, split, Chunk.read_features))
        for split in SPLITS
    }
    vocabularies = _build_vocabularies(statistics["train"], config, given_vocabularies)
    save_vocabularies(vocabularies, directory)
    featurizer, shards = config.build_featurizer(), {}
    for split in reversed(SPLITS):
        encoded = (
            featurizer.encode_tokens(records, vocabularies, split == "train")
            for records in _iterate_records(chunks, split, _read_all_columns)
        )
        shards[split] = _write_shards(encoded, directory, split)
    write_sketches(directory, _select_sketches(chunks))
    return shards, {
        "statistics": compute_corpus_statistics(list(statistics.values())),
        "case": infer_case_style(
            statistics["train"].token_counts["headline"], vocabularies["source"]
        ),
    }


def _select_sketches(chunks: Sequence[Chunk]) -> Iterator[SketchBatch]:
    for chunk in chunks:
        shingles = chunk.read_sketches()["shingles"]
        for split in SEEN_SPLITS:
            yield split, shingles[chunk.kept & (chunk.keys["split"] == SPLITS.index(split))]


def _read_all_columns(chunk: Chunk) -> pa.RecordBatch:
    articles, features = chunk.read_articles(), chunk.read_features()
    names = articles.schema.names + features.schema.names
    return pa.record_batch(articles.columns + features.columns, names)


def _iterate_records(
    chunks: Sequence[Chunk], split: str, read: Callable[[Chunk], pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Yield the rows of `split` from `read(chunk)` for each chunk."""
    for chunk in chunks:
        if (rows := chunk.keys["split"][chunk.kept] == SPLITS.index(split)).any():
            yield read(chunk).filter(pa.array(rows))


def _build_vocabularies(
    train: SplitStatistics, config: Experiment, given_vocabularies: Vocabularies
) -> Vocabularies:
    text, vocabularies, counts = config.text, dict(given_vocabularies), train.token_counts
    for name in (name for name in counts if name not in given_vocabularies):
        size = text.headline_vocabulary if name == "headline" else text.source_vocabulary
        vocabularies[name] = Vocabulary.build(counts[name], size, counts["source"], text.min_count)
        words = len(vocabularies[name]) - len(SPECIALS)
        if not words and name == "headline":
            raise UserError(
                f"No word of the headlines is seen {text.min_count} times: give more articles, or "
                "lower text.min_count."
            )
        if words < size:
            frequency = f" {text.min_count} times" if text.min_count > 1 else ""
            log.info(
                "The %s vocabulary shrinks from %d to the %d words seen%s",
                name,
                size,
                words,
                frequency,
            )
    featurizer = config.build_featurizer()
    if featurizer.subword_classes.keys() - given_vocabularies.keys():
        vocabularies |= featurizer.learn_subwords(counts, train.pair_count)
    return vocabularies


def _write_shards(encoded: Iterator[pa.RecordBatch], directory: Path, split: str) -> list[str]:
    names: list[str] = []
    for first in encoded:
        names.append(f"{split}-{len(names):05d}.arrow")
        with (
            write_atomically(directory / names[-1]) as temporary_path,
            pa.ipc.new_file(str(temporary_path), first.schema) as writer,
        ):
            for records in chain([first], islice(encoded, CHUNKS_PER_SHARD - 1)):
                writer.write_batch(records)
    return names
