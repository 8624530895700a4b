"""`train_model`: articles or records to a run directory."""

import math
import re
import time
from importlib.util import find_spec
from pathlib import Path

import jax

from hlgen_jax.api.conventions import (
    ConfigLike,
    PathLike,
    check_minimum,
    make_config_factory,
    resolve_optional_path,
    use_library_conventions,
)
from hlgen_jax.config import Experiment
from hlgen_jax.config.options import Overrides
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.remote import resolve_path
from hlgen_jax.data.readers.tfds import get_tfds_name
from hlgen_jax.runtime import hosts
from hlgen_jax.training.job import train_run
from hlgen_jax.training.metrics import METRICS_FILE
from hlgen_jax.training.summary import TrainingResult


def _get_default_workdir(config: ConfigLike, data: Path | None) -> Path:
    """Return `runs/CONFIG-DATA`."""
    if data is None:
        data_name = "sample"
    elif data == Path("-"):
        data_name = "stdin"
    elif tfds_name := get_tfds_name(data):
        data_name = re.sub(r"\W+", "-", tfds_name)
    else:
        data_name = data.resolve().name.partition(".")[0]
    config_name = config.model.family if isinstance(config, Experiment) else Path(config).stem
    return Path("runs") / f"{config_name}-{data_name}"


def _join_cluster_once() -> None:
    if not jax.distributed.is_initialized():
        hosts.join_cluster()
    if jax.process_count() != hosts.process_info.count:
        raise UserError(
            "jax.distributed was initialized before train_model: set HLGEN_CLUSTER or "
            "HLGEN_COORDINATOR, and let train_model initialize it."
        )


@use_library_conventions()
def train_model(
    config: ConfigLike,
    data: PathLike | None = None,
    workdir: PathLike | None = None,
    *,
    overrides: Overrides = None,
    max_steps: int | None = None,
    max_minutes: float | None = None,
    init_from: PathLike | None = None,
    profile: range = range(0),
    **columns: str | None,
) -> TrainingResult:
    """Train on `data`, or for None the synthetic sample. The same call resumes a stopped run.

    The arguments are the options of `hlgen train`, and `columns` its column options. After SIGINT
    or SIGTERM, it saves a checkpoint and raises `KeyboardInterrupt`.
    """
    check_minimum("max_steps", max_steps, 1)
    check_minimum("max_minutes", max_minutes, 0)
    deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
    make_config = make_config_factory(config, overrides, columns)
    make_config(0)  # An invalid config fails before the run directory is created.
    if workdir is None:
        workdir = _get_default_workdir(config, None if data is None else Path(data))
    _join_cluster_once()
    with hosts.synchronize_errors():
        data_path, run_directory = resolve_optional_path(data), resolve_path(workdir)
        base_directory = resolve_optional_path(init_from)
    result = train_run(
        make_config, data_path, run_directory, max_steps, deadline, base_directory, profile
    )
    if hosts.process_info.is_primary and find_spec("matplotlib"):  # A worker's image may lack it.
        from hlgen_jax.reports.plots import draw_learning_curves, render_image

        curves = draw_learning_curves(run_directory / METRICS_FILE)
        (run_directory / "curves.png").write_bytes(render_image(curves, "png"))
    return result
