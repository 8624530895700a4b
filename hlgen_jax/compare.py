"""`compare`: runs and methods to one table, with significance tests."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from hlgen_jax import command

Format = Literal["terminal", "markdown", "latex", "json"]


def compare(
    *,
    data: command.Data = None,
    model: Annotated[
        list[str] | None,
        Option(help=f"{command.MODEL_HELP} Repeat it for each row; NAME=MODEL names one."),
    ] = None,
    predictions: Annotated[
        list[str] | None, Option(help="A row from a file of headlines for the same articles.")
    ] = None,
    split: Annotated[str, Option(help="test, valid, train, or all for every article.")] = "test",
    protocol: command.Protocol = "full",
    against: Annotated[
        str | None, Option(help="The row that the others are tested against. Default: the first.")
    ] = None,
    measure: Annotated[
        str, Option(help="The score that is tested: rouge1, rouge2 or rougeL, with .f1 or .recall.")
    ] = "rouge1.f1",
    style: Annotated[Format, Option("--format", help="How the table is printed.")] = "terminal",
    as_json: command.AsJson = False,
    output: Annotated[
        list[Path] | None, Option(help="Also save it as .txt, .md, .tex or .json. Repeatable.")
    ] = None,
    samples: Annotated[int, Option(min=0, help="Articles whose headlines are shown.")] = 3,
    decode_options: command.DecodeOptions,
    overrides: command.DecodeOverrides = None,
    columns: command.ColumnOptions,
    extensions: command.Extensions = None,
) -> None:
    """Decode one split with each model, and print their ROUGE with paired tests."""
    from hlgen_jax.api.comparing import compare_models

    command.load_extension_files(extensions)
    comparison = compare_models(
        model or (),
        data,
        predictions=predictions or (),
        split=split,
        protocol=protocol,
        against=against,
        samples=samples,
        output=output or (),
        measure=measure,
        overrides=overrides,
        **decode_options,
        **columns,
    )
    print(comparison.render_table("json" if as_json else style, measure))
    if any(row.failed for row in comparison.rows):
        raise Exit(1)


if __name__ == "__main__":
    command.run_command(compare)
