"""`train`: articles or records to a run directory."""

import re
import time
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from hlgen_jax import command
from hlgen_jax.core.errors import UserError
from hlgen_jax.runtime import processor


def _parse_steps(argument: str | None) -> range:
    """Return the steps that `--profile` selects."""
    if argument is None:
        return range(0)
    match = re.fullmatch(r"([1-9]\d*)(?:-(\d+))?", argument)
    steps = match and range(int(match[1]), int(match[2] or match[1]) + 1)
    if not steps:
        raise UserError(f"Cannot read --profile {argument}: give a step, or a range such as 20-25.")
    return steps


def train(
    *,
    config: Annotated[str, Option(help="A Python config file, or a shipped one's name.")],
    data: command.Data = None,
    workdir: Annotated[
        Path | None, Option(help="The run directory, local or on gs://. Default: runs/CONFIG-DATA.")
    ] = None,
    overrides: command.Overrides = None,
    max_steps: Annotated[int | None, Option(min=1, help="The step to stop at.")] = None,
    max_minutes: Annotated[
        float | None, Option(min=0, help="A time limit for the entire command.")
    ] = None,
    init_from: Annotated[
        Path | None, Option(help="A run whose weights this one starts from.")
    ] = None,
    profile: Annotated[
        str | None, Option(metavar="FIRST-LAST", help="Write a JAX trace of these steps.")
    ] = None,
    compile_for: Annotated[
        str | None,
        Option(metavar="h100[:COUNT]", help="Train nothing: estimate a step's cost on such GPUs."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print that estimate as JSON.")] = False,
    columns: command.CorpusColumnOptions,
) -> None:
    """Train a model on raw articles or prepared records. Run it again to resume."""
    processor.use_huge_pages()
    start_time = time.monotonic()
    from hlgen_jax.api.conventions import make_config_factory, resolve_optional_path
    from hlgen_jax.runtime import hosts

    profiled_steps = _parse_steps(profile)
    make_config = make_config_factory(config, overrides, columns)
    is_scan_bound = make_config(0).model.is_scan_bound
    if compile_for is not None:
        from hlgen_jax.training.compile_for import report_estimate

        print(report_estimate(make_config, resolve_optional_path(data), compile_for, as_json))
        return
    if as_json:
        raise UserError("--json needs --compile-for. A run's metrics are in its summary.json.")
    hosts.join_cluster()
    if is_scan_bound and hosts.process_info.count == 1 and processor.configure_two_cpu_devices():
        overrides = ["train.shard_weights=true", *(overrides or ())]  # They use the same memory.

    from hlgen_jax.api.training import train_model
    from hlgen_jax.training.job import TrainingInterrupted
    from hlgen_jax.training.summary import format_result

    if max_minutes is not None:
        max_minutes = max(0, max_minutes - (time.monotonic() - start_time) / 60)
    try:
        result = train_model(
            config,
            data,
            workdir,
            overrides=overrides,
            max_steps=max_steps,
            max_minutes=max_minutes,
            init_from=init_from,
            profile=profiled_steps,
            **columns,
        )
    except TrainingInterrupted as interruption:
        raise Exit(128 + interruption.signal_number) from None
    if hosts.process_info.is_primary:
        print(format_result(result))


if __name__ == "__main__":
    command.run_command(train)
