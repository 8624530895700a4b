"""`review`: headlines to a blind sheet for editors, and their labels to a table."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from hlgen_jax import command
from hlgen_jax.core.errors import UserError

log = logging.getLogger("hlgen_jax.review")


def _parse_predictions(arguments: list[str]) -> dict[str, str]:
    """Return the file of each name in the `NAME=FILE` `arguments`."""
    files = {}
    for argument in arguments:
        name, _, file = argument.partition("=")
        if not file:
            raise UserError(f"--predictions must be NAME=FILE, got {argument!r}.")
        if name in files:
            raise UserError(f"--predictions names {name!r} twice: give each file its own name.")
        files[name] = file
    return files


def _create_sheet(sheet: Path, key: Path | None, as_json: bool, options: dict[str, Any]) -> None:
    from hlgen_jax.api.reviewing import create_review_sheet

    if not {"input", "predictions"} <= options.keys():
        raise UserError("`review create` needs --input and at least one --predictions NAME=FILE.")
    source, predictions = options.pop("input"), _parse_predictions(options.pop("predictions"))
    result = create_review_sheet(sheet, source, predictions, key=key, **options)
    if as_json:
        print(json.dumps(asdict(result), default=str))
    log.info(
        "Wrote %d headlines for %d articles to %s. Do not give its key, %s, to the editors.",
        result.headline_count,
        result.article_count,
        result.sheet,
        result.key,
    )


def _tally_sheet(sheet: Path, key: Path | None, as_json: bool, options: dict[str, Any]) -> None:
    from hlgen_jax.api.reviewing import tally_review_sheet
    from hlgen_jax.reports.review import format_tally

    if unsupported_names := sorted(options.keys() - {"encoding"}):
        option = unsupported_names[0].replace("_", "-")
        raise UserError(f"--{option} applies only to `review create`: remove it.")
    tally = tally_review_sheet(sheet, key=key, **options)
    print(json.dumps(tally.to_dict()) if as_json else format_tally(tally))


def review(
    *,
    action: Annotated[
        Literal["create", "tally"], Argument(help="Create a sheet, or tally a labelled one.")
    ],
    sheet: Annotated[Path, Option(help="The sheet: .xlsx or .csv.")],
    key: Annotated[
        Path | None, Option(help="The sheet's key. Default: its name, ending in .key.json.")
    ] = None,
    as_json: command.AsJson = False,
    source: Annotated[
        Path | None, Option("--input", help="create: the articles that `decode` read.")
    ] = None,
    predictions: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="create: a system's output of `decode`. Repeatable."),
    ] = None,
    sample: Annotated[
        int | None, Option(min=1, help="create: the size of a random sample. Default: all.")
    ] = None,
    seed: Annotated[
        int | None, Option(help="create: seeds the sample and the shuffle. Default: 0.")
    ] = None,
    split: Annotated[
        str | None, Option(help="create: the split of prepared records. Default: test.")
    ] = None,
    lines: Annotated[
        bool | None, Option("--lines", help="create: a text file has an article a line.")
    ] = None,
    columns: command.ColumnOptions,
) -> None:
    """Create a blind sheet of headlines for editors to label, or tally their labels."""
    values = {
        "input": source,
        "predictions": predictions,
        "sample": sample,
        "seed": seed,
        "split": split,
        "lines": lines,
    }
    options = {name: value for name, value in values.items() if value is not None}
    run_action = _create_sheet if action == "create" else _tally_sheet
    run_action(sheet, key, as_json, options | columns)


if __name__ == "__main__":
    command.run_command(review)
