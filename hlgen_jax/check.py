"""`check`: articles with their headlines to support probabilities and warnings."""

from typer import Exit

from hlgen_jax import command


def check(
    *,
    model: command.Model,
    source: command.Input,
    output: command.RecordOutput = None,
    scoring_options: command.ScoringOptions,
    split: command.SplitName = "test",
    columns: command.ColumnOptions,
    restart: command.Restart = False,
    extensions: command.Extensions = None,
) -> None:
    """Estimate whether each article supports its headline, and warn of doubtful words."""
    from dataclasses import replace

    from hlgen_jax.config.options import format_options
    from hlgen_jax.data.records.inputs import make_reader_options
    from hlgen_jax.reports.decoding import DecodeJob, run_job

    command.load_extension_files(extensions)
    reader_options = replace(make_reader_options(columns), required_fields=("text", "headline"))
    overrides = format_options("decode", scoring_options)
    job = DecodeJob(model, source, output, split, reader_options, overrides, restart, is_check=True)
    if run_job(job)["error"]:
        raise Exit(1)


if __name__ == "__main__":
    command.run_command(check)
