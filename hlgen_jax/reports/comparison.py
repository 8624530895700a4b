"""What a comparison shows: its table's cells, a caption, and sample headlines."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from hlgen_jax.core.errors import UserError
from hlgen_jax.evaluation.intervals import RESAMPLE_COUNT
from hlgen_jax.evaluation.rouge import METRICS
from hlgen_jax.reports.tables import STYLES, Table

Row = dict[str, Any]

# By the suffix of a file.
FORMATS = {".txt": "terminal", ".md": "markdown", ".tex": "latex", ".json": "json"}
_MEASURES = [f"{metric}.{kind}" for kind in ("recall", "f1") for metric in METRICS]


def _format_p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _format_range(values: Sequence[int]) -> str:
    return "–".join(f"{value:,}" for value in sorted({min(values), max(values)})) if values else ""


def _build_score_table(comparison: dict[str, Any], measure: str) -> Table:
    def make_rouge_column(kind: str) -> Callable[[Row], str]:
        def format_cell(row: Row, metric: str) -> str:
            spread = f" ± {row['spread'][metric][kind]:.2f}" if "spread" in row else ""
            return f"{row[metric][kind]:5.2f}{spread}"

        return lambda row: " / ".join(format_cell(row, metric) for metric in METRICS)

    def make_test_column(key: str, format_value: Callable[[Any], str]) -> Callable[[Row], str]:
        return lambda row: format_value(row[key][metric][kind]) if key in row else ""

    def make_number_column(key: str, style: str) -> Callable[[Row], str]:
        return lambda row: format(row[key], style) if row.get(key) is not None else ""

    metric, kind = measure.split(".")
    columns = {
        "Model": lambda row: row["name"],
        "Recall 1 / 2 / L": make_rouge_column("recall"),
        "F1 1 / 2 / L": make_rouge_column("f1"),
        "Words": make_number_column("mean_words", ".1f"),
        "95%": make_test_column("intervals", lambda bounds: "{:.1f}–{:.1f}".format(*bounds)),
        "Diff.": make_test_column("difference", "{:+.2f}".format),
        "p (t)": make_test_column("t_test", _format_p_value),
        "p (boot.)": make_test_column("bootstrap", _format_p_value),
        "Doubtful": make_number_column("doubtful_fraction", ".0%"),
        "Seeds": lambda row: str(len(row["models"])) if "spread" in row else "",
        "Steps": lambda row: _format_range(row.get("steps", ())),
        "Edges": make_number_column("edge_density", ".2f"),
        "Per s": make_number_column("headlines_per_second", ",.0f"),
    }
    cells = {
        name: [format_value(row) for row in comparison["rows"]]
        for name, format_value in columns.items()
    }
    cells = {name: column for name, column in cells.items() if any(column)}
    label = f"ROUGE-{metric[-1]} {'F1' if kind == 'f1' else kind}"
    noun = "synthetic articles" if comparison.get("synthetic") else "articles"
    caption = (
        f"ROUGE on {comparison['count']:,} {noun}, protocol {comparison['protocol']}. "
        f"The interval is for {label}"
    )
    if "Diff." in cells:
        caption += (
            f", as are the difference from {comparison['against']} and its two-sided paired t-test "
            f"and bootstrap ({RESAMPLE_COUNT:,} resamples)"
        )
    caption += ". ± is the standard deviation over seeds." if "Seeds" in cells else "."
    return Table(caption, list(cells), list(zip(*cells.values(), strict=True)), text_columns=1)


def _build_sample_table(comparison: dict[str, Any]) -> Table:
    rows = [
        ("" if index else str(sample["id"]), name, headline)
        for sample in comparison["samples"]
        for index, (name, headline) in enumerate(
            [("(reference)", sample["reference"]), *sample["headlines"].items()]
        )
    ]
    return Table("The first articles' headlines.", ["Article", "Model", "Headline"], rows, 3)


def check_measure(measure: str) -> None:
    """Raise `UserError` unless a table can show the tests of `measure`."""
    if measure not in _MEASURES:
        raise UserError(f"measure must be one of {', '.join(_MEASURES)}, got {measure!r}.")


def render_comparison(comparison: dict[str, Any], style: str, measure: str) -> str:
    """Return `comparison` in one of the `FORMATS`, with the tests of `measure`."""
    check_measure(measure)
    if style not in FORMATS.values():
        raise UserError(f"style must be one of {', '.join(FORMATS.values())}, got {style!r}.")
    if style == "json":
        return json.dumps(comparison)
    tables = [_build_score_table(comparison, measure), _build_sample_table(comparison)]
    return "\n\n".join(STYLES[style](table) for table in tables if table.rows)
