"""The pass over the entire corpus that filters and splits its articles, before any parsing."""

import io
import json
from pathlib import Path

import numpy as np

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import write_atomically
from hlgen_jax.data.readers.splits import Corpus
from hlgen_jax.data.records import report
from hlgen_jax.data.records.screening import KEYS, screen_corpus
from hlgen_jax.data.records.staging import Chunk, collect_chunks, screen_chunk, split_into_chunks
from hlgen_jax.data.records.store import PreparationSettings
from hlgen_jax.data.records.workers import WorkerPool

SCAN_FILE = "scan.npz"


def scan_corpus(
    corpus: Corpus,
    config: PreparationSettings,
    directory: Path,
    workers: WorkerPool,
    deadline: float,
) -> list[Chunk]:
    """Return the filtered chunks of `corpus`, reusing the scan file in `directory` if it exists."""
    if not (directory / SCAN_FILE).exists():
        jobs = (
            (directory / str(index), split, articles, config)
            for index, (split, articles) in enumerate(split_into_chunks(corpus))
        )
        chunks = collect_chunks("Reading", workers.map(screen_chunk, jobs), None, deadline)
        _write_scan(chunks, corpus, config, directory)
    with np.load(io.BytesIO((directory / SCAN_FILE).read_bytes())) as scan:
        keys = np.split(scan["keys"], scan["ends"])
        stored_masks = np.split(scan["stored"], scan["ends"])
        metadata = json.loads(scan["notes"].tobytes())
    return [
        Chunk(directory / str(index), keys[index], stored_masks[index], errors, counts)
        for index, (errors, counts) in enumerate(metadata)
    ]


def _write_scan(
    chunks: list[Chunk], corpus: Corpus, config: PreparationSettings, directory: Path
) -> None:
    """Apply the corpus-wide filters to `chunks`, and write the scan file in `directory`."""
    keys = np.concatenate([np.zeros(0, KEYS), *(chunk.keys for chunk in chunks)])
    screen_corpus(
        keys, lambda: map(Chunk.read_sketches, chunks), corpus.derived_splits, config.data
    )
    ends = np.cumsum([len(chunk.keys) for chunk in chunks], dtype=int)
    for chunk, end in zip(chunks, ends, strict=True):
        chunk.keys[:] = keys[end - len(chunk.keys) : end]
    counts, scan_report = report.summarize_chunks(chunks)
    for split in ("train", "valid"):
        if not counts[split]:
            raise UserError(
                f"Too few usable articles for a {split} split: provide more (at least 10 for an "
                "automatic split), or relax the data.* limits. "
                + " ".join(report.describe_report(counts, scan_report))
            )
    stored_mask = np.concatenate([chunk.stored for chunk in chunks])
    metadata = json.dumps([(chunk.errors, chunk.counts) for chunk in chunks]).encode()
    metadata_array = np.frombuffer(metadata, np.uint8)
    with (
        write_atomically(directory / SCAN_FILE) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        np.savez(file, keys=keys, stored=stored_mask, ends=ends, notes=metadata_array)
