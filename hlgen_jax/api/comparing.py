"""`compare_models`: runs, methods and saved predictions to one table, with significance tests."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hlgen_jax.api.conventions import (
    PathLike,
    check_minimum,
    resolve_optional_path,
    use_library_conventions,
)
from hlgen_jax.api.evaluating import Predictions, load_predictions
from hlgen_jax.comparison.articles import open_test_set
from hlgen_jax.comparison.scores import compare_outputs
from hlgen_jax.comparison.systems import System, find_row_name, group_seeds, open_model
from hlgen_jax.config.decoding import list_decode_options
from hlgen_jax.config.options import (
    COLUMN_OPTIONS,
    Overrides,
    check_option_names,
    format_options,
    list_decode_overrides,
)
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.remote import resolve_path
from hlgen_jax.data.records.inputs import list_all_input_files, list_input_files
from hlgen_jax.evaluation.results import RougeScores, ScoreTable
from hlgen_jax.evaluation.rouge import get_protocol
from hlgen_jax.reports.comparison import FORMATS, check_measure, render_comparison
from hlgen_jax.reports.headlines import list_run_files
from hlgen_jax.reports.outputs import open_stream

log = logging.getLogger(__name__)

Paths = PathLike | Iterable[PathLike]


@dataclass(frozen=True, kw_only=True)
class ComparisonRow(RougeScores):
    """One model, or the mean over its seeds. docs/comparing.md defines the fields."""

    name: str
    models: list[str]
    failed: int
    doubtful_fraction: float | None = None
    headlines_per_second: float | None = None
    steps: list[int] | None = None
    edge_density: float | None = None
    spread: ScoreTable[float] | None = None
    # These are None in the row that the others are tested against.
    difference: ScoreTable[float] | None = None
    difference_intervals: ScoreTable[list[float]] | None = None
    t_test: ScoreTable[float] | None = None
    bootstrap: ScoreTable[float] | None = None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The result of `compare_models`. `comparison[name]` is the row of that name."""

    protocol: str
    count: int
    against: str
    rows: list[ComparisonRow]
    samples: list[dict[str, Any]]
    split: str
    synthetic: bool

    def __getitem__(self, name: str) -> ComparisonRow:
        return {row.name: row for row in self.rows}[name]

    def to_dict(self) -> dict[str, Any]:
        """Return what `compare --json` prints."""
        return vars(self) | {"rows": [row.to_dict() for row in self.rows]}

    def render_table(self, style: str = "terminal", measure: str = "rouge1.f1") -> str:
        """Return the table as "terminal", "markdown", "latex" or "json", testing `measure`."""
        return render_comparison(self.to_dict(), style, measure)


def _list_paths(paths: Paths) -> list[str]:
    is_single = isinstance(paths, str | os.PathLike)
    return list(map(os.fspath, [paths] if is_single else paths))  # type: ignore[arg-type]


def _split_label(argument: str) -> tuple[str, str | None]:
    """Return the source and the label of `SOURCE` or `NAME=SOURCE`."""
    label, separator, source = argument.partition("=")
    is_labelled = separator and label and not Path(argument).exists()
    return (source, label) if is_labelled else (argument, None)


def _open_models(models: Paths | Mapping[str, Paths]) -> list[System]:
    if not isinstance(models, Mapping):
        return [open_model(*_split_label(argument)) for argument in _list_paths(models)]
    return [
        open_model(source, label)
        for label, seeds in models.items()
        for source in _list_paths(seeds)
    ]


def _open_predictions(predictions: Paths | Mapping[str, Predictions]) -> list[System]:
    pairs: list[tuple[Predictions, str | None]]
    if isinstance(predictions, Mapping):
        pairs = [(source, label) for label, source in predictions.items()]
    else:
        pairs = list(map(_split_label, _list_paths(predictions)))
    systems = []
    for source, label in pairs:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"<{label}>"
        systems.append(System(name, label, predictions=load_predictions(source, name)))
    return systems


def _list_inputs(data: Path | None, systems: Sequence[System]) -> list[Path]:
    """Return the files that no output may replace."""
    inputs = list_all_input_files(data, list_input_files(data)) if data and data.exists() else []
    for system in systems:
        saved = system.predictions
        inputs += saved.files if saved else list_run_files(resolve_path(system.source))
    return inputs


@use_library_conventions()
def compare_models(
    models: Paths | Mapping[str, Paths] = (),
    data: PathLike | None = None,
    *,
    predictions: Paths | Mapping[str, Predictions] = (),
    split: str = "test",
    protocol: str = "full",
    against: PathLike | None = None,
    samples: int = 3,
    output: Paths = (),
    measure: str = "rouge1.f1",
    overrides: Overrides = None,
    **options: Any,
) -> Comparison:
    """Decode `split` of `data` with each of `models`, and test each row against the row `against`.

    `models` and `predictions` are lists, or mappings from a row's name. The table, with the tests
    of `measure`, is saved to each `output` file. `options` are the decode options and the column
    options, and `overrides` are `decode.*` settings.
    """
    check_option_names(options, [*list_decode_options(), *COLUMN_OPTIONS])
    check_minimum("samples", samples, 0)
    check_measure(measure)
    columns = {name: options.pop(name, None) for name in COLUMN_OPTIONS}
    defaults = {"candidates": 1, "max_words": get_protocol(protocol).word_limit}
    assignments = format_options("decode", defaults) + list_decode_overrides(overrides, options)
    data_path, output_paths = (
        resolve_optional_path(data),
        set(map(resolve_path, _list_paths(output))),
    )
    for path in output_paths:
        if path.suffix not in FORMATS:
            raise UserError(f"No format for {path}: end its name in one of {', '.join(FORMATS)}.")
    systems = _open_models(models) + _open_predictions(predictions)
    if not systems:
        raise UserError("There is nothing to compare: give a --model for each row.")
    rows = group_seeds(systems)
    baseline_name = find_row_name(rows, None if against is None else os.fspath(against))
    first_run = next((system.run for system in systems if system.run), None)
    test_set = open_test_set(data_path, split, first_run, format_options("data", columns))
    for system in systems:
        system.check_test_set(test_set)
    inputs = _list_inputs(data_path, systems) if output_paths else []

    with ExitStack() as stack:
        # Opened first, so that an unwritable path fails before any decoding.
        files = {path: stack.enter_context(open_stream(path, inputs)) for path in output_paths}
        outputs = {
            name: [system.decode_test_set(test_set, assignments) for system in row]
            for name, row in rows.items()
        }
        values = compare_outputs(test_set.articles, outputs, protocol, baseline_name, samples)
        values["rows"] = list(map(ComparisonRow.from_dict, values["rows"]))
        comparison = Comparison(**values, split=split, synthetic=test_set.synthetic or data is None)
        for path, file in files.items():
            table = comparison.render_table(FORMATS[path.suffix], measure)
            file.write(f"{table}\n".encode(errors="backslashreplace"))
    for row in comparison.rows:
        if row.failed:
            log.warning("%s has no headline for %d articles, which score 0.", row.name, row.failed)
    return comparison
