"""The sketches of the `train` and `valid` articles, as records and runs store them."""

from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

import numpy as np
import pyarrow as pa

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import write_atomically
from hlgen_jax.data.records.screening import SPLITS, sketch_articles
from hlgen_jax.data.records.sketches import SKETCH_SIZE
from hlgen_jax.data.records.store import Records, read_shard

SKETCHES_FILE = "sketches.arrow"
SEEN_SPLITS = ("train", "valid")
_SCHEMA = pa.schema({"split": pa.uint8(), "shingles": pa.list_(pa.uint32(), SKETCH_SIZE)})
_BATCH_ROWS = 1000

# A split's name, and the `shingles` of some of its articles.
SketchBatch = tuple[str, np.ndarray]


def write_sketches(directory: Path, batches: Iterable[SketchBatch]) -> None:
    """Write the sketch file of `directory`."""
    with (
        write_atomically(directory / SKETCHES_FILE) as temporary_path,
        pa.ipc.new_file(str(temporary_path), _SCHEMA) as writer,
    ):
        for split, shingles in batches:
            if len(shingles):
                splits = np.full(len(shingles), SPLITS.index(split), np.uint8)
                rows = pa.FixedSizeListArray.from_arrays(shingles.ravel(), SKETCH_SIZE)
                writer.write_batch(pa.record_batch([splits, rows], schema=_SCHEMA))


def read_sketches(directory: Path) -> list[SketchBatch]:
    """Return the batches in the sketch file of `directory`. Releases before 0.8 wrote none."""
    try:
        batches = read_shard(directory / SKETCHES_FILE)
    except FileNotFoundError:
        return []
    except pa.ArrowInvalid as error:
        raise UserError(f"{directory / SKETCHES_FILE} is damaged: copy it again.") from error
    splits = (SPLITS[batch["split"][0].as_py()] for batch in batches)
    arrays = (batch["shingles"].flatten().to_numpy().reshape(-1, SKETCH_SIZE) for batch in batches)
    return list(zip(splits, arrays, strict=True))


def get_record_sketches(records: Records) -> Iterator[SketchBatch]:
    """Yield the sketches stored with `records`, or compute them from the articles if absent."""
    if stored_batches := read_sketches(records.directory):
        yield from stored_batches
        return
    for split in SEEN_SPLITS:
        for articles in batched(records.open_split(split).iterate_articles(), _BATCH_ROWS):
            yield split, sketch_articles(articles, records.settings.text)["shingles"]
