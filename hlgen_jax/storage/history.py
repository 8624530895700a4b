"""Which settings may change when a run resumes, and the record of the steps that each applied to.

`Run.config` has the settings of the newest steps. Each entry of `Run.history` has an `until_step`,
and the `values` that were replaced after that step.
"""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import get_cache_directory
from hlgen_jax.data.records.fingerprints import get_inputs_hash
from hlgen_jax.data.records.origin import have_same_tokens
from hlgen_jax.data.records.store import is_records
from hlgen_jax.storage.checkpoints import get_checkpoint_directory, list_checkpoint_steps
from hlgen_jax.storage.runs import Run

log = logging.getLogger(__name__)

# These `train` settings depend on the hardware, and change the weights by rounding at most.
MACHINE_SETTINGS = ("shard_weights", "microbatch_tokens", "checkpoint_minutes", "tensorboard")
# These determine when to validate and when to stop.
STOPPING_SETTINGS = ("epochs", "patience", "validate_every")
# These determine each step's examples and the checkpoint's contents, so they never change. Any
# other `train` setting may change only after the loss has diverged.
_FIXED_SETTINGS = ("seed", "batch_size", "buckets", "optimizer", "select", "loss_term")
# The key of the records' fingerprint among an entry's `values`.
DATA_KEY = "data"


def _get_latest_step(directory: Path) -> int:
    return max(list_checkpoint_steps(directory, "latest"), default=0)


def _revert_unused_changes(run: Run, step: int) -> Run:
    """Revert the changes of settings that `run.history` records at or after `step`."""
    if not run.history or run.history[-1]["until_step"] < step:
        return run
    values = dict(run.history[-1]["values"])
    data = values.pop(DATA_KEY, run.data)
    settings = {key.removeprefix("train."): value for key, value in values.items()}
    config = replace(run.config, train=replace(run.config.train, **settings))
    reverted = replace(run, config=config, data=data, history=run.history[:-1])
    return _revert_unused_changes(reverted, step)


def load_trained_run(directory: Path) -> Run:
    """Load the run in `directory`, with the settings and data of its `latest` checkpoint."""
    return _revert_unused_changes(Run.load(directory), _get_latest_step(directory))


def _list_changes(previous: Run, run: Run) -> list[tuple[str, str, Any, Any]]:
    """Return the section, key, old value and new value of each setting that differs."""
    old_config, new_config = asdict(previous.config), asdict(run.config)
    return [
        (section, key, value, new_config[section].get(key))
        for section, values in old_config.items()
        for key, value in values.items()
        if value != new_config[section].get(key)
    ]


def _check_resumable(previous: Run, run: Run, step: int) -> None:
    hint = "use its settings and data to resume, or choose another --workdir"
    changes = [change for change in _list_changes(previous, run) if change[0] != "decode"]
    for section, key, value, _ in changes:
        if section != "train" or key in _FIXED_SETTINGS:
            raise UserError(f"{run.directory} holds a run with {section}.{key}={value}: {hint}.")
    is_same_input = get_inputs_hash(previous.data) == get_inputs_hash(run.data)
    if not (is_same_input and have_same_tokens(previous.vocabularies, run.vocabularies)):
        if is_records(cached := get_cache_directory("records") / previous.data):
            hint += f". Its records can be given as --data {cached}"
        elif is_same_input:
            hint = "these records have other vocabularies, so give the raw articles as --data"
        raise UserError(f"{run.directory} holds a run on different data: {hint}.")
    if not get_checkpoint_directory(run.directory, "latest").exists():
        raise UserError(
            f"{run.directory} has no latest checkpoint to resume: choose another --workdir."
        )
    for _, key, value, new_value in changes:
        if key not in MACHINE_SETTINGS + STOPPING_SETTINGS and previous.diverged_at != step:
            raise UserError(
                f"{run.directory} holds a run with train.{key}={value}, not {new_value}: --set "
                "that to resume it, or choose another --workdir, with --init-from to keep its "
                "weights."
            )


def store_job_start(run: Run) -> None:
    """Write `run.json`. Raise `UserError` if the directory has a run that `run` cannot resume."""
    if not any(list_checkpoint_steps(run.directory, name) for name in ("latest", "best")):
        run.create()
        return
    previous = load_trained_run(run.directory)
    step = _get_latest_step(run.directory)
    _check_resumable(previous, run, step)
    values = {DATA_KEY: previous.data} if previous.data != run.data else {}
    for section, key, value, new_value in _list_changes(previous, run):
        log.info("%s.%s changes from %s to %s", section, key, value, new_value)
        if section == "train" and key not in MACHINE_SETTINGS:
            values[f"train.{key}"] = value
    entries = [{"until_step": step, "values": values}] if values else []
    replace(run, history=previous.history + entries, diverged_at=previous.diverged_at).store()


def store_divergence(directory: Path) -> None:
    """Record that the loss diverged after the `latest` checkpoint, so that settings may change."""
    replace(load_trained_run(directory), diverged_at=_get_latest_step(directory)).store()


def store_job_end(run: Run) -> None:
    """Restore the previous settings if this job trained no step with the new ones.

    In that case raise `UserError`, unless the job only raised a limit or changed `decode` settings.
    """
    trained = load_trained_run(run.directory)
    changes = [change for change in _list_changes(trained, run) if change[0] == "train"]
    if changes or trained.data != run.data:
        trained.store()
    for section, key, value, new_value in changes:
        message = (
            f"No step was left to train with {section}.{key}={new_value}, so {run.directory} keeps "
            f"{section}.{key}={value}"
        )
        if key not in ("epochs", "patience") or new_value < value:
            raise UserError(f"{message}: train it for longer, or choose another --workdir.")
        log.info("%s.", message)
