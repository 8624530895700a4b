"""What `prepare` kept, dropped and changed."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from hlgen_jax.data.records.screening import SPLITS, FilterStatus
from hlgen_jax.data.records.staging import Chunk

log = logging.getLogger(__name__)


def summarize_chunks(chunks: Sequence[Chunk]) -> tuple[dict[str, int], dict[str, Any]]:
    """Return the number of records kept in each split, and the manifest's report."""
    status_counts = np.zeros((len(SPLITS), len(FilterStatus)), int)
    for chunk in chunks:
        np.add.at(status_counts, (chunk.keys["split"], chunk.keys["verdict"]), 1)
    counts, dropped = {}, {}
    for split in reversed(SPLITS):
        counts[split], *drop_counts = status_counts[SPLITS.index(split)].tolist()
        reasons = (status.name.lower().replace("_", " ") for status in list(FilterStatus)[1:])
        dropped[split] = {reason: n for reason, n in zip(reasons, drop_counts, strict=True) if n}

    def sum_counts(name: str) -> dict[str, int]:
        return dict(sum((Counter(chunk.counts.get(name)) for chunk in chunks), Counter[str]()))

    return counts, {
        "read": int(status_counts.sum()),
        "dropped": dropped,
        "changed": sum_counts("changed"),
        "errors": [error for chunk in chunks for error in chunk.errors][:3],
        "graphs": sum_counts("graphs"),
        "graph_faults": sum_counts("graph_faults"),
    }


def describe_report(counts: dict[str, int], report: dict[str, Any]) -> list[str]:
    """Return the report as sentences, without its warnings."""
    kept = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    lines = [f"Read {report['read']:,} articles and kept {kept}."]
    for split, reasons in report["dropped"].items():
        lines += [f"Dropped {count:,} from {split}: {reason}." for reason, count in reasons.items()]
    lines += [f"Changed {count:,}: {change}." for change, count in report["changed"].items()]
    lines += [f"AMR graphs from {source}: {n:,}." for source, n in report["graphs"].items()]
    return lines + [f"Unreadable: {error}." for error in report["errors"]]


def log_report(counts: dict[str, int], report: dict[str, Any]) -> None:
    """Log the report and its warnings."""
    for line in describe_report(counts, report):
        log.info("%s", line)
    for problem, count in report["graph_faults"].items():
        log.warning("For %s of the records, %s.", f"{count:,}", problem)
