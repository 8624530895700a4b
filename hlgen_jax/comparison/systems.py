"""The systems to compare: their sources, their grouping into rows by seed, and their outputs."""

import logging
import os
import re
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from hlgen_jax.comparison.articles import TestSet
from hlgen_jax.config import Experiment, apply_overrides
from hlgen_jax.core.console import show_progress
from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import hash_json
from hlgen_jax.data.text.headline_removal import remove_headline
from hlgen_jax.decoding.generator import find_run_directory
from hlgen_jax.decoding.overrides import load_generator
from hlgen_jax.decoding.support import HeadlineAssessor, compute_doubtful_fraction
from hlgen_jax.evaluation.headlines import Headlines, check_aligned

if TYPE_CHECKING:
    from hlgen_jax.storage.runs import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SystemOutput:
    """One system's headline for each article, "" where it failed, and its metrics."""

    source: str
    headlines: Sequence[str]
    metrics: Mapping[str, float] = field(default_factory=dict)


def _compute_support_metrics(probabilities: Iterable[float | None]) -> dict[str, float]:
    fraction = compute_doubtful_fraction(probabilities)
    return {} if fraction is None else {"doubtful_fraction": fraction}


def _assess_prediction(article: Article, headline: str) -> float | None:
    """Return the support probability of a saved `headline`, or None if it is empty."""
    if not headline.strip():
        return None
    assessor = HeadlineAssessor.from_text(remove_headline(article).text)
    return assessor.assess_external_headline(headline).support_probability


@dataclass(frozen=True)
class System:
    """A run, an extractive method, or saved `predictions`. `label` is the user's name for it."""

    source: str
    label: str | None = None
    run: "Run | None" = None
    predictions: Headlines | None = None

    def check_test_set(self, test_set: TestSet) -> None:
        """Raise `UserError` if the run has seen `test_set`, or the predictions are of another."""
        if self.run:
            test_set.check_unseen_by(self.run)
        if self.predictions:
            references = [article.headline for article in test_set.articles]
            ids = [article.id for article in test_set.articles]
            expected = Headlines(Path(f"the {test_set.split} split"), references, ids)
            check_aligned(self.predictions, [expected])

    def decode_test_set(self, test_set: TestSet, overrides: Sequence[str]) -> SystemOutput:
        """Decode `test_set` with the `decode.*` `overrides`. The speed excludes compilation."""
        if self.predictions:
            texts = self.predictions.texts
            is_checked = apply_overrides(Experiment(), overrides).decode.checks_headlines
            assessed = map(_assess_prediction, test_set.articles, texts) if is_checked else ()
            return SystemOutput(self.source, texts, _compute_support_metrics(assessed))
        generator = load_generator(self.source, overrides)
        articles, headlines = test_set.get_articles(generator.config.text), []
        probabilities = []
        start = time.perf_counter()
        with show_progress("Decoding", len(articles)) as advance:
            for result in generator.stream(articles):
                headlines.append(result.headline or "")
                probabilities.append(result.support_probability)
                advance(1)
        seconds = time.perf_counter() - start - generator.backend.programs.compilation_seconds
        log.info("Decoded %s", self.source)
        run_metrics = self.run.read_metrics() if self.run else {}
        speed = {"headlines_per_second": len(articles) / seconds}
        metrics = speed | _compute_support_metrics(probabilities) | run_metrics
        return SystemOutput(self.source, headlines, metrics)


def open_model(source: str, label: str | None) -> System:
    """Return the system for the model `source`, without loading its weights."""
    if (directory := find_run_directory(source)) is None:
        return System(source, label)
    from hlgen_jax.storage.runs import Run

    return System(source, label, run=Run.load(directory))


def _compute_row_key(system: System) -> Hashable:
    """Return a key that is equal for the seeds of one row."""
    if system.label or not system.run:
        return system.label or (system.source,)
    from hlgen_jax.storage.history import MACHINE_SETTINGS, STOPPING_SETTINGS

    settings = asdict(system.run.config)
    for key in ("seed", *MACHINE_SETTINGS):
        del settings["train"][key]
    settings["decode"] = system.run.config.decode.get_output_options()
    # A seed that was resumed with more epochs is still a seed, unlike one with another rate.
    earlier_values = [
        (key, value)
        for entry in system.run.history
        for key, value in entry["values"].items()
        if key.removeprefix("train.") not in STOPPING_SETTINGS
    ]
    return (hash_json([settings, earlier_values]), system.run.data)


def _get_row_name(row: Sequence[System]) -> str:
    """Return the label, or the common prefix of the directories' names without a seed suffix."""
    paths = [Path(os.path.abspath(system.source)) for system in row]
    words = zip(*(re.split(r"(?=[-_])", path.name) for path in paths), strict=False)
    common_prefix = "".join(
        column[0] for column in takewhile(lambda column: len(set(column)) == 1, words)
    )
    return row[0].label or re.sub(r"(^|[-_])seed\d+$", "", common_prefix) or paths[0].parent.name


def group_seeds(systems: Sequence[System]) -> dict[str, list[System]]:
    """Return the rows by name. A row's runs have one label, or differ only in `train.seed`.

    Machine-specific settings are ignored.
    """
    sources = Counter(os.path.realpath(system.source) for system in systems)
    if duplicates := [s.source for s in systems if sources[os.path.realpath(s.source)] > 1]:
        raise UserError(f"{duplicates[0]} is given twice: give each model once.")
    rows: dict[Hashable, list[System]] = {}
    seeds: Counter[Hashable] = Counter()
    for system in systems:
        # A second run of one seed, stopped at another step perhaps, is a separate row.
        row_key, seed = (
            _compute_row_key(system),
            system.run.config.train.seed if system.run else None,
        )
        occurrence = 0 if system.label else seeds[row_key, seed]
        rows.setdefault((row_key, occurrence), []).append(system)
        seeds[row_key, seed] += 1
    name_counts, named_rows = Counter(map(_get_row_name, rows.values())), {}
    for row in rows.values():
        name = (
            _get_row_name(row)
            if row[0].label or name_counts[_get_row_name(row)] == 1
            else row[0].source
        )
        if name in named_rows:
            raise UserError(f"Two rows are named {name}: give one another name, as NAME=MODEL.")
        named_rows[name] = row
    return named_rows


def find_row_name(rows: Mapping[str, Sequence[System]], query: str | None) -> str:
    """Return the name of the row whose name or model is `query`, or for None of the first."""
    if query is None or query in rows:
        return query or next(iter(rows))
    for name, row in rows.items():
        if any(Path(system.source) == Path(query) for system in row):
            return name
    raise UserError(f"No row {query} to test against: choose from {', '.join(rows)}.")
