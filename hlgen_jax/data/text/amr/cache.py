"""An on-disk cache of AMR parses, so that an interrupted `prepare` resumes without reparsing."""

import hashlib
import logging
import math
import sqlite3
import time
from contextlib import closing

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import get_cache_directory
from hlgen_jax.data.text.amr.parsers import Parser

log = logging.getLogger(__name__)

BATCH_SIZE = 192
_LOG_INTERVAL_SECONDS = 60


def parse_cached(parser: Parser, sentences: list[str], deadline: float = math.inf) -> list[str]:
    """Return the graph of each sentence, running `parser` only on cache misses.

    Each batch is committed when it is parsed. `deadline` is a `time.monotonic` value.
    """
    path = get_cache_directory("amr") / "graphs.sqlite"
    keys = {
        sentence: hashlib.sha256(f"{parser.name}\n{sentence}".encode()).digest()[:16]
        for sentence in sentences
    }
    try:
        with closing(sqlite3.connect(path, timeout=120)) as connection:
            connection.execute(
                "CREATE TABLE IF NOT EXISTS graphs (key BLOB PRIMARY KEY, graph TEXT)"
            )
            query = "SELECT graph FROM graphs WHERE key = ?"
            graphs = {
                sentence: row[0]
                for sentence, key in keys.items()
                for row in connection.execute(query, [key])
            }
            # A neural parser pads a batch to its longest sentence.
            uncached = sorted((sentence for sentence in keys if sentence not in graphs), key=len)
            last_log_time = time.monotonic()
            for start in range(0, len(uncached), BATCH_SIZE):
                if time.monotonic() > deadline:
                    raise UserError(
                        "The time limit was reached during AMR parsing. The parsed graphs are "
                        "cached: run the command again, or run `prepare` first."
                    )
                if time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
                    log.info("Parsed %d of this chunk's %d sentences", start, len(uncached))
                    last_log_time = time.monotonic()
                batch = uncached[start : start + BATCH_SIZE]
                graphs.update(zip(batch, parser.parse(batch), strict=True))
                with connection:
                    rows = [(keys[sentence], graphs[sentence]) for sentence in batch]
                    connection.executemany("INSERT OR REPLACE INTO graphs VALUES (?, ?)", rows)
    except sqlite3.Error as error:
        raise UserError(
            f"Cannot use the parse cache {path} ({error}): free disk space, or delete the file."
        ) from error
    return [graphs[sentence] for sentence in sentences]
