"""`prepare_records`: raw articles to sharded records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hlgen_jax.api.conventions import (
    ConfigLike,
    PathLike,
    check_minimum,
    make_config_factory,
    resolve_optional_path,
    use_library_conventions,
)
from hlgen_jax.config.options import Overrides
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.remote import resolve_path
from hlgen_jax.data.readers.splits import open_corpus
from hlgen_jax.data.records.preparation import Preparation
from hlgen_jax.data.records.store import is_records


@dataclass(frozen=True)
class PreparedRecords:
    """A records directory and its report. It can be passed wherever a path is taken."""

    directory: Path
    # The number of records in each split.
    counts: dict[str, int]
    # For each split, the number of articles that were dropped for each reason.
    dropped: dict[str, dict[str, int]]
    # The corpus statistics of Zhang et al. 2020, Table 1.
    statistics: dict[str, float]
    synthetic: bool

    def __fspath__(self) -> str:
        return str(self.directory)

    __str__ = __fspath__


def plan_preparation(
    configs: Sequence[ConfigLike],
    data: PathLike | None,
    output: PathLike,
    overrides: Overrides,
    keep_outdated: bool,
    columns: Mapping[str, str | None],
) -> Preparation:
    """Validate the arguments of `prepare_records`, and return the job without running it."""
    data_path, output_directory = resolve_optional_path(data), resolve_path(output)
    if data_path is not None and is_records(data_path):
        raise UserError(
            f"{data_path} is prepared already: give it to `train`, or give raw articles."
        )
    if not configs:
        raise UserError("config must have at least one config, got an empty list.")
    first, *others = (make_config_factory(config, overrides, columns)(0) for config in configs)
    corpus = open_corpus(data_path, first.data)
    return Preparation(corpus, first, output_directory, others=others, keep_outdated=keep_outdated)


@use_library_conventions()
def prepare_records(
    config: ConfigLike | Sequence[ConfigLike],
    data: PathLike | None,
    output: PathLike,
    *,
    overrides: Overrides = None,
    workers: int | None = None,
    keep_outdated: bool = False,
    **columns: str | None,
) -> PreparedRecords:
    """Prepare `data`, or for None the synthetic sample, into the directory `output`.

    With a list of configs, the records serve them all. `workers` is the number of processes, by
    default one for each core. `columns` are the column options of `hlgen prepare`.
    """
    check_minimum("workers", workers, 1)
    configs = config if isinstance(config, Sequence) and not isinstance(config, str) else [config]
    preparation = plan_preparation(configs, data, output, overrides, keep_outdated, columns)
    records = preparation.finish(workers)
    manifest = records.manifest
    return PreparedRecords(
        records.directory,
        manifest.counts,
        manifest.report["dropped"],
        manifest.report.get("statistics", {}),
        manifest.synthetic,
    )
