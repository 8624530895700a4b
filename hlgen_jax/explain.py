"""`explain`: articles to a report of a model's sentence graph, attention and copying."""

import logging
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from hlgen_jax import command
from hlgen_jax.core.errors import UserError

log = logging.getLogger("hlgen_jax.explain")


def explain(
    *,
    model: command.Model,
    source: command.Input,
    output: Annotated[Path, Option(help="The HTML report.")],
    limit: Annotated[int, Option(min=1, max=100, help="The most articles to explain.")] = 5,
    plots: Annotated[Path | None, Option(help="Also save each plot in this directory.")] = None,
    plot_format: Annotated[Literal["png", "svg"], Option(help="The saved plots' format.")] = "png",
    decode_options: command.DecodeOptions,
    overrides: command.DecodeOverrides = None,
    split: command.SplitName = "test",
    columns: command.ColumnOptions,
    extensions: command.Extensions = None,
) -> None:
    """Write one HTML file that shows the sentence graph, attention and copying."""
    from hlgen_jax.config.options import list_decode_overrides
    from hlgen_jax.core.remote import resolve_path
    from hlgen_jax.data.records import inputs
    from hlgen_jax.decoding.generator import assign_ids
    from hlgen_jax.decoding.overrides import load_generator
    from hlgen_jax.reports.explanation import build_section, render_report, save_plots
    from hlgen_jax.reports.headlines import list_run_files
    from hlgen_jax.reports.outputs import open_stream

    command.load_extension_files(extensions)
    source, reader_options = resolve_path(source), inputs.make_reader_options(columns)
    files = inputs.list_input_files(source)
    protected = [*inputs.list_all_input_files(source, files), *list_run_files(resolve_path(model))]
    with open_stream(resolve_path(output), protected) as report:
        generator = load_generator(model, list_decode_overrides(overrides, decode_options))
        text_config = generator.config.text
        articles = assign_ids(
            inputs.read_articles(source, files, split, text_config, reader_options)
        )
        sections = [build_section(*generator.explain(a)) for a in islice(articles, limit)]
        if not sections:
            raise UserError(f"{source} holds no article: give a file that has one.")
        if next(articles, None):
            log.info("These are the first %d articles: --limit takes more.", limit)
        report.write(render_report(Path(model).name, sections).encode(errors="replace"))
    if plots:
        save_plots(sections, resolve_path(plots), plot_format, protected)
    log.info("The report is in %s", output)
    if any(section["result"].error for section in sections):
        raise Exit(1)


if __name__ == "__main__":
    command.run_command(explain)
