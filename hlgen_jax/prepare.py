"""`prepare`: raw articles to sharded records."""

import logging
import re
from pathlib import Path
from typing import Annotated

from typer import Option

from hlgen_jax import command
from hlgen_jax.core.errors import UserError

log = logging.getLogger("hlgen_jax.prepare")


def _parse_part(part: str) -> slice:
    """Return the slice of the corpus's chunks that `--part` selects."""
    if part == "scan":
        return slice(0)
    match = re.fullmatch(r"(\d+)/(\d+)", part)
    if not match or int(match[1]) >= int(match[2]):
        raise UserError(f"Cannot read --part {part}: give `scan`, or K/N with K from 0 to N-1.")
    return slice(int(match[1]), None, int(match[2]))


def prepare(
    *,
    config: Annotated[
        list[str],
        Option(help="A config's file or name. Repeat it for records that serve several."),
    ],
    output: Annotated[Path, Option(help="A new directory for the records, local or on gs://.")],
    data: command.Data = None,
    overrides: command.Overrides = None,
    workers: Annotated[int | None, Option(min=1, help="Processes. Default: one a core.")] = None,
    part: Annotated[
        str | None,
        Option(
            metavar="K/N|scan",
            help="Parse only part K of N, from 0, or only make the scan that every part needs. "
            "Finish with the same command without this option.",
        ),
    ] = None,
    keep_outdated: Annotated[
        bool,
        Option(
            "--keep-outdated",
            help="Accept records of the same data in --output that another version prepared.",
        ),
    ] = False,
    columns: command.CorpusColumnOptions,
) -> None:
    """Turn raw articles into sharded records, and report what was dropped and kept."""
    from hlgen_jax.api.preparing import plan_preparation, prepare_records
    from hlgen_jax.data.records.statistics import describe_statistics

    if part is not None:
        chunks = _parse_part(part)
        preparation = plan_preparation(config, data, output, overrides, keep_outdated, columns)
        preparation.prepare_part(chunks, workers)
        log.info("Part %s is done. After all the parts, run the command without --part.", part)
        return
    records = prepare_records(
        config,
        data,
        output,
        overrides=overrides,
        workers=workers,
        keep_outdated=keep_outdated,
        **columns,
    )
    for line in describe_statistics(records.statistics):
        print(line)


if __name__ == "__main__":
    command.run_command(prepare)
