"""One training job: it opens the run and its records, trains, and summarizes the result."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import jax

from hlgen_jax.config import Experiment
from hlgen_jax.core.errors import DivergenceError, UserError
from hlgen_jax.core.files import RUN_FILE_NAME, hash_json
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.records.recovery import load_run_records
from hlgen_jax.data.records.store import Records
from hlgen_jax.runtime import hosts
from hlgen_jax.storage.checkpoints import discard_uncommitted, list_checkpoint_steps
from hlgen_jax.storage.history import (
    load_trained_run,
    store_divergence,
    store_job_end,
    store_job_start,
)
from hlgen_jax.storage.runs import Run, lock_run
from hlgen_jax.training.base import list_shared_vocabularies, open_base_run
from hlgen_jax.training.clock import Clock
from hlgen_jax.training.loop import Trainer
from hlgen_jax.training.phases import Phase
from hlgen_jax.training.seen import extend_seen_articles, store_seen_articles
from hlgen_jax.training.summary import TrainingResult, summarize_run

log = logging.getLogger(__name__)


class TrainingInterrupted(KeyboardInterrupt):
    """A signal stopped training, and a checkpoint has been saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(f"Signal {signal_number} stopped training: repeat the call to resume.")
        self.signal_number = signal_number


def _open_run(
    make_config: Callable[[int], Experiment],
    data: Path | None,
    directory: Path,
    previous: Run | None,
    base: Run | None,
    deadline: float,
) -> tuple[Run, Records, Run | None]:
    """Return the run, its records, and the run whose weights it starts from.

    `previous` is the stored description of a run that is being resumed.
    """
    # The corpus size that a config is chosen for stays fixed once a run or its base has trained.
    sizing_run = previous or base
    config = make_config(sizing_run.articles if sizing_run else 0)
    identity = base.identity if base else None
    inherited_names = list_shared_vocabularies(base, config) if base else []
    if previous:
        if base and identity != previous.base:
            raise UserError(
                f"{directory} holds a run that did not start from {base.directory} as it is now: "
                "leave out --init-from to resume it, or choose another --workdir."
            )
        # A run that has started stores all that it needs of its base.
        identity, inherited_names = previous.base, previous.shared
        base = previous if previous.base else None
    if previous and previous.config.model.family != config.model.family:
        raise UserError(
            f"{directory} holds a run with model.family={previous.config.model.family}: "
            "choose another --workdir."
        )
    if previous:
        records = load_run_records(data, config, previous.records_origin, deadline)
    else:
        vocabularies = {name: base.vocabularies[name] for name in inherited_names} if base else {}
        records = load_records(data, config, deadline, vocabularies)
    manifest = records.manifest
    # Validation excludes a base's articles only if it stored their hashes. A two-phase run also
    # compares against its base's loss, so it needs the same split.
    if (
        base
        and not previous
        and (config.two_phase or not base.read_seen_hashes())
        and records.held_out not in ("", base.held_out)
    ):
        raise UserError(
            "The run that this one starts from may have trained on the articles that would be "
            "held out here: give that run's data, or a directory with train, valid and test files."
        )
    for name in ("train", "valid"):
        records.open_split(name)  # A shard that one host cannot read then fails on all.
    article_count = sizing_run.articles if sizing_run else manifest.counts["train"]
    config = make_config(article_count).resolve_model(sizing_run.config if sizing_run else None)
    records.check_compatible(config, {})
    held_out = records.held_out
    if previous and previous.data != manifest.fingerprint:
        held_out = previous.held_out  # Rebuilt records may hold out articles that it trained on.
    run = Run(
        directory,
        config,
        records.vocabularies,
        manifest.fingerprint,
        manifest.synthetic,
        graphs=list(manifest.report.get("graphs", ())),
        base=identity,
        shared=inherited_names,
        held_out=held_out,
        case=manifest.report.get("case", "sentence"),
        articles=article_count,
    )
    return run, records, base


def _log_start(trainer: Trainer, phase: Phase) -> None:
    host_count = hosts.process_info.count
    log.info(
        "Training on %s %s in %s: %d steps an epoch, %d x %s%s, %s",
        f"{len(phase.examples):,}",
        "synthetic articles" if trainer.run.synthetic else "articles",
        trainer.run.directory,
        phase.schedule.steps_per_epoch,
        jax.device_count(),
        jax.devices()[0].device_kind,
        f" in {host_count} processes" if host_count > 1 else "",
        phase.step_functions.dtype,
    )


def _fit_and_record(
    trainer: Trainer, max_steps: int | None, base: Run | None, profiled_steps: range
) -> None:
    """Train, and store a description with only the settings that a saved step used."""
    try:
        trainer.fit(max_steps, base, profiled_steps)
    except DivergenceError:
        if hosts.process_info.is_primary:
            store_divergence(trainer.run.directory)
        raise
    with hosts.synchronize_errors():
        if hosts.process_info.is_primary:
            store_job_end(trainer.run)


def train_run(
    make_config: Callable[[int], Experiment],
    data: Path | None,
    directory: Path,
    max_steps: int | None,
    deadline: float,
    init_from: Path | None,
    profiled_steps: range,
) -> TrainingResult:
    """Prepare, train and summarize, or raise `TrainingInterrupted`.

    `make_config` returns the config for a number of training articles. `deadline` is a value of
    `time.monotonic`.
    """
    clock, is_primary = Clock(deadline), hosts.process_info.is_primary
    with ExitStack() as stack:
        with hosts.synchronize_errors():
            base = None if init_from is None else open_base_run(init_from, make_config)
            if is_primary:
                stack.enter_context(lock_run(directory))
                discard_uncommitted(directory)
        is_resuming = hosts.broadcast_from_primary_host(
            is_primary and bool(list_checkpoint_steps(directory, "latest"))
        )
        with hosts.synchronize_errors():
            previous = load_trained_run(directory) if is_resuming else None
            run, records, base = _open_run(make_config, data, directory, previous, base, deadline)
        hosts.check_same_on_all_hosts(
            hash_json([asdict(run.config), run.data, run.base, max_steps]),
            "The processes differ in their settings or data: give each the same command and files.",
        )
        with hosts.synchronize_errors():
            if is_primary:
                store_job_start(run)
                if previous and previous.data != run.data:
                    extend_seen_articles(run, records, previous)
                elif not (previous and run.read_seen_hashes()):
                    store_seen_articles(run, records, base)
        hosts.check_same_on_all_hosts(
            [(directory / RUN_FILE_NAME).exists(), list_checkpoint_steps(directory, "latest")],
            f"The processes do not share {directory}: put it on a shared file system, or on gs://.",
        )
        trainer = Trainer(run, records, clock)
        _log_start(trainer, trainer.phases[-1 if base else 0])
        _fit_and_record(trainer, max_steps, base, profiled_steps)
        if signal_number := max(hosts.gather_from_hosts(clock.interrupted or 0)):
            raise TrainingInterrupted(signal_number)
        return summarize_run(trainer)
