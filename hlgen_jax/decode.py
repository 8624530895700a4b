"""`decode`: articles to headlines."""

from typing import Annotated

from typer import Exit, Option

from hlgen_jax import command


def decode(
    *,
    model: command.Model,
    source: command.Input,
    output: command.RecordOutput = None,
    decode_options: command.DecodeOptions,
    overrides: command.DecodeOverrides = None,
    with_text: Annotated[
        bool, Option("--with-text", help="Add each article, so that `train` can read the output.")
    ] = False,
    split: command.SplitName = "test",
    lines: Annotated[bool, Option("--lines", help="A text file has an article a line.")] = False,
    columns: command.ColumnOptions,
    restart: command.Restart = False,
    extensions: command.Extensions = None,
) -> None:
    """Write a headline for each article, in order. Run it again to resume."""
    from hlgen_jax.config.options import list_decode_overrides
    from hlgen_jax.data.records.inputs import make_reader_options
    from hlgen_jax.reports.decoding import DecodeJob, run_job

    command.load_extension_files(extensions)
    reader_options = make_reader_options(columns, lines)
    overrides = list_decode_overrides(overrides, decode_options)
    job = DecodeJob(model, source, output, split, reader_options, overrides, restart, with_text)
    if run_job(job)["error"]:
        raise Exit(1)


if __name__ == "__main__":
    command.run_command(decode)
