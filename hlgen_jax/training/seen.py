"""Stores hashes of a run's articles, with which `compare` detects test-set leakage."""

from itertools import chain

import numpy as np

from hlgen_jax.data.records.screening import hash_texts
from hlgen_jax.data.records.sketch_files import (
    SEEN_SPLITS,
    get_record_sketches,
    read_sketches,
    write_sketches,
)
from hlgen_jax.data.records.store import Records
from hlgen_jax.storage.runs import Run


def _hash_seen_splits(records: Records) -> dict[str, np.ndarray]:
    return {split: hash_texts(records.open_split(split).iterate_texts()) for split in SEEN_SPLITS}


def store_seen_articles(run: Run, records: Records, source: Run | None) -> None:
    """Store the articles of `records`, and those of the `source` of the run's initial weights.

    Nothing is stored if `source` has no stored hashes.
    """
    hashes = _hash_seen_splits(records)
    has_test = records.manifest.counts.get("test")
    hashes["test"] = hash_texts(records.open_split("test").iterate_texts() if has_test else ())
    inherited_sketches = []
    if source is not None:
        if not (inherited := source.read_seen_hashes()):
            return
        hashes |= {split: np.append(hashes[split], inherited[split]) for split in SEEN_SPLITS}
        hashes["test"] = np.intersect1d(hashes["test"], inherited.get("test", hashes["test"]))
        inherited_sketches = read_sketches(source.directory)
    # ABS+AMR starts from a run on the same articles, which need not be stored twice.
    is_same_data = source is not None and source.data == run.data and inherited_sketches
    record_sketches = () if is_same_data else get_record_sketches(records)
    write_sketches(run.directory, chain(inherited_sketches, record_sketches))
    run.store_seen_hashes(hashes)


def extend_seen_articles(run: Run, records: Records, previous: Run) -> None:
    """Add the articles of rebuilt `records` to those that the `previous` jobs of `run` saw."""
    if seen := previous.read_seen_hashes():
        hashes = _hash_seen_splits(records)
        if not all(np.isin(hashes[split], seen[split]).all() for split in SEEN_SPLITS):
            store_seen_articles(run, records, previous)
