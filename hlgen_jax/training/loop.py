"""The training loop: phases, steps, validation, checkpoints and early stopping."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from hlgen_jax.core.console import show_progress
from hlgen_jax.core.errors import DivergenceError
from hlgen_jax.data.records.store import Records
from hlgen_jax.models.base.params import (
    get_abstract_params,
    initialise_params,
    load_pretrained_params,
)
from hlgen_jax.runtime import hosts, xla
from hlgen_jax.storage.checkpoints import Checkpoints, read_best
from hlgen_jax.storage.runs import Run
from hlgen_jax.training.clock import Clock
from hlgen_jax.training.mesh import Devices, Poll
from hlgen_jax.training.metrics import MetricsLog
from hlgen_jax.training.phases import Phase, plan_phases
from hlgen_jax.training.profiler import Profiler
from hlgen_jax.training.progress import Progress, list_graph_warnings
from hlgen_jax.training.step import TrainState
from hlgen_jax.training.step_queue import StepQueue

log = logging.getLogger(__name__)

LOG_EVERY = 10


class Trainer:
    """Trains one run on its records, from its latest checkpoint if it has one.

    Every host runs the loop, and branches only on values that are the same on all hosts.
    """

    def __init__(self, run: Run, records: Records, clock: Clock) -> None:
        xla.use_compilation_cache()
        self.run = run
        self.clock = clock
        self.config = run.config.train
        self.devices = Devices()
        self.phases = plan_phases(run.config, records, self.devices)
        self.progress = Progress()
        if run.base and (seen := run.read_seen_hashes()):
            for phase in self.phases:
                phase.exclude_from_validation(seen["train"])
        # The number of the stop signal that any host received, or 0.
        self.interrupted = 0
        self._status = ""

    @property
    def phase(self) -> Phase:
        """The current phase."""
        return self.phases[self.progress.phase]

    def fit(
        self,
        max_steps: int | None = None,
        base: Run | None = None,
        profiled_steps: range = range(0),
    ) -> None:
        """Train until `train.epochs`, early stopping, `max_steps` or the deadline ends the run.

        A `base` run supplies the initial weights, and replaces the first of two phases. Without
        one, the first phase gets half of `max_steps` and half of the remaining time.
        """
        step_limit = max_steps or 2**62
        with ExitStack() as stack:
            stack.enter_context(self.clock.handle_stop_signals())
            self._latest = stack.enter_context(closing(Checkpoints(self.run.directory, "latest")))
            self._best = stack.enter_context(closing(Checkpoints(self.run.directory, "best")))
            state = self._restore_state(base)
            step = self._latest.step
            self._metrics_log = None
            if hosts.process_info.is_primary:
                self._metrics_log = MetricsLog(self.run.directory, step, self.config.tensorboard)
                stack.callback(self._metrics_log.close)
            self._profiler = stack.enter_context(
                closing(Profiler(self.run.directory, profiled_steps))
            )
            if not self._is_last_phase() and base:
                state = self._start_second_phase(state, self._read_best_params(base), step)
            elif not self._is_last_phase():
                half_steps = (step_limit + 1) // 2
                half_seconds = self.clock.get_remaining_seconds() / 2
                state, step = self._train_phase(state, step, half_steps, half_seconds)
                if step < step_limit and not self._poll_hosts(self.devices.all_reduce_max)[0]:
                    self._best.wait()
                    params = self._read_best_params(self.run) if self.best else {}
                    state = self._start_second_phase(state, params, step)
            if self._is_last_phase():
                state, step = self._train_phase(state, step, step_limit)
            if not self.best:  # An earlier job saved this step, and was killed during validation.
                self._run_validation(self.phase, state, step)
        if profiled_steps and not self._profiler.written:
            log.warning("None of the steps to profile was run, so there is no trace.")
        if self._is_last_phase() and self._should_stop_early():
            log.info("Stopped at step %d: validation no longer improves (train.patience).", step)
        elif not self._is_last_phase() or step < self._get_last_step():
            log.info("Stopped at step %d. Train in the same --workdir to resume.", step)
        else:
            log.info("Finished %d epochs at step %d.", self.config.epochs, step)

    def _restore_state(self, base: Run | None) -> TrainState:
        self.best: dict[str, float] = self._best.read_metadata() if self._best.saved else {}
        self._last_save_time = time.monotonic()
        full_model = self.phases[-1].step_functions.model
        init_params = xla.jit(
            lambda: initialise_params(
                full_model, self.run.config, jax.random.key(self.config.seed)
            ),
            out_shardings=self.devices.replicated,
        )
        if not self._latest.saved:
            if base and len(self.phases) == 1:
                inherited = self._read_best_params(base)
            else:
                with hosts.synchronize_errors():
                    inherited = load_pretrained_params(
                        self.run.config, self.run.vocabularies, self.devices.replicated
                    )
            params = {name: inherited.get(name, value) for name, value in init_params().items()}
            return self.phase.step_functions.init_state(params, 0)
        log.info("Resuming from step %d", self._latest.step)
        stored = Progress(**self._latest.read_metadata())
        self.progress = replace(stored, time_used=0.0)
        phase_step = self._latest.step - stored.start
        previous_rate = self.phase.get_learning_rate(phase_step, stored)
        if previous_rate < self.phase.get_learning_rate(phase_step, self.progress):
            # `--max-minutes` decayed the learning rate in the previous job; restart warmup.
            self.progress.warm_from = phase_step
        abstract_state = self.phase.step_functions.get_abstract_state(init_params.eval_shape())
        return self._latest.restore_arrays(abstract_state)

    def _read_best_params(self, run: Run) -> PyTree:
        abstract_params = get_abstract_params(run.config, run.vocabularies, self.devices.replicated)
        with hosts.synchronize_errors():
            step, params = read_best(run.directory, abstract_params)
        hosts.check_same_on_all_hosts(
            step, f"{run.directory} changed as it was read: let its training finish."
        )
        return params

    def _start_second_phase(self, state: TrainState, trained: PyTree, step: int) -> TrainState:
        """Freeze `trained`, and train the other parameters, which still have initial values."""
        if step and step < self._get_last_step() and not self._should_stop_early():
            log.warning(
                "--max-steps or --max-minutes ends phase one early, and its weights stay frozen "
                "even on resuming."
            )
        step_functions = self.phases[1].step_functions
        params = {
            name: value if step_functions.is_trainable(name) else trained.get(name, value)
            for name, value in self.phase.step_functions.gather_params(state).items()
        }
        state = step_functions.init_state(params, step)
        loss = self._run_validation(self.phases[1], state, step, select=not self.best)["valid_loss"]
        self.progress = Progress(lowest=loss, phase=1, start=step, start_loss=loss)
        log.info(
            "Phase two starts at step %d, from a validation loss of %.4f, on %s pairs.",
            step,
            loss,
            f"{len(self.phase.examples):,}",
        )
        # If phase one has saved this step already, the next logged step records the change.
        self._save_checkpoint(state, step)
        self._last_save_time = -math.inf
        return state

    def _is_last_phase(self) -> bool:
        return self.phase is self.phases[-1]

    def _should_stop_early(self) -> bool:
        return self.progress.failures >= self.config.patience

    def _poll_hosts(
        self, all_reduce_max: Callable[[list[int]], Any], reserved_seconds: float = -math.inf
    ) -> tuple[bool, bool]:
        """Return whether to stop, and whether a checkpoint is overdue.

        All hosts stop if any has received a signal, or if the primary host has reached its deadline
        or has less than `reserved_seconds` left.
        """
        is_primary = hosts.process_info.is_primary
        is_late = self.clock.must_stop() or self.clock.get_remaining_seconds() < reserved_seconds
        is_overdue = time.monotonic() - self._last_save_time > 60 * self.config.checkpoint_minutes
        used_ppm = int(1e6 * self.clock.get_used_fraction()) if is_primary else 0
        local_values = [self.clock.interrupted or 0, is_primary and is_late, is_overdue, used_ppm]
        maxima = np.asarray(all_reduce_max(local_values))
        self.interrupted, any_late, any_overdue, used_ppm = map(int, maxima)
        self.progress.time_used = used_ppm / 1e6
        return bool(self.interrupted or any_late), bool(any_overdue)

    def _get_last_step(self) -> int:
        return self.progress.start + self.config.epochs * self.phase.schedule.steps_per_epoch

    def _train_phase(
        self, state: TrainState, step: int, step_limit: int, reserved_seconds: float = -math.inf
    ) -> tuple[TrainState, int]:
        """Train the current phase up to `step_limit`, or until `reserved_seconds` remain."""
        phase = self.phase
        step_functions = phase.step_functions
        steps_per_epoch = phase.schedule.steps_per_epoch
        validation_interval = self.config.validate_every or steps_per_epoch
        last_step = min(self._get_last_step(), step_limit)
        should_stop = step >= last_step or self._should_stop_early()
        steps = range(step - self.progress.start, last_step - self.progress.start)
        if not (should_stop or xla.targets_cpu()):
            bucket_steps = phase.find_bucket_steps(steps)
            with self.clock.pause("compilation", len(bucket_steps)):
                step_functions.compile_concurrently(state, phase.iterate_batches(bucket_steps))
        queue = StepQueue(self._check_metrics_finite, self._write_metrics)
        poll = Poll(self.devices)
        self.clock.start_timing()
        with (
            closing(phase.iterate_batches(steps)) as batches,
            show_progress("Training", last_step, step) as advance,
        ):
            while not should_stop:
                if self._profiler.toggles_at(step + 1):
                    queue.drain()
                    with self.clock.pause("profile"):
                        self._profiler.toggle_trace()
                # The device still runs earlier steps while this batch is packed and transferred.
                load_start = time.monotonic()
                batch = next(batches)
                phase_step = step - self.progress.start
                learning_rate = phase.get_learning_rate(phase_step, self.progress)
                input_wait_seconds = time.monotonic() - load_start if queue.is_idle() else 0.0
                if not step_functions.is_compiled(batch):
                    queue.drain()
                    with self.clock.pause("compilation"):
                        step_functions.compile_step(state, batch)
                compiled_step = step_functions.compile_step(state, batch)
                with jax.profiler.StepTraceAnnotation("train", step_num=step + 1):
                    state, totals = compiled_step(state, batch, learning_rate)
                step += 1
                phase_step += 1
                queue.append(step, totals)
                if phase_step % steps_per_epoch == 0 and self.config.max_embedding_norm:
                    state = step_functions.renormalise(state)
                self.clock.record_step(len(phase.get_examples(phase_step - 1)), input_wait_seconds)

                should_stop, is_overdue = self._poll_hosts(poll, reserved_seconds)
                should_stop = should_stop or step == last_step
                is_scheduled = phase_step % validation_interval == 0
                should_save = should_stop or is_scheduled or (is_overdue and step % LOG_EVERY == 0)
                if should_save or step % LOG_EVERY == 0:
                    values = {
                        "epoch": phase_step / steps_per_epoch,
                        "learning_rate": float(str(learning_rate)),
                    }
                    if len(self.phases) > 1:
                        values["phase"] = self.progress.phase + 1
                    if should_save:
                        values = queue.drain() | self.clock.collect_throughput_metrics() | values
                        self._log_and_save(state, step, values, is_scheduled, should_stop)
                        should_stop = should_stop or self._should_stop_early()
                    else:
                        queue.log_when_ready(self.clock.collect_throughput_metrics() | values)
                advance(1, self._status)
        return state, step

    def _write_metrics(self, step: int, values: dict[str, float]) -> None:
        self._status = "loss {loss:.2f}, {examples_per_second:.0f}/s".format(**values)
        if self._metrics_log:
            self._metrics_log.write(step, values)

    def _log_and_save(
        self,
        state: TrainState,
        step: int,
        values: dict[str, float],
        is_scheduled: bool,
        should_stop: bool,
    ) -> None:
        """Log and save this step, and validate it if that is due."""
        if self.interrupted and not is_scheduled:
            # A pre-empted host may have no time to validate.
            self._save_checkpoint(state, step)
        if is_scheduled or (should_stop and not (self.interrupted and self.best)):
            values |= self._run_validation(self.phase, state, step)
            if is_scheduled:
                self.progress.record_validation(values["valid_loss"])
        self._write_metrics(step, values)
        self._save_checkpoint(state, step)

    def _save_checkpoint(self, state: TrainState, step: int) -> None:
        with self.clock.pause("save"):
            # Otherwise a kill could leave `latest` ahead of a `best` that was never finalized.
            self._best.wait()
            self._latest.save(step, state, asdict(self.progress))
            if self._metrics_log:
                self._metrics_log.flush()
        self._last_save_time = time.monotonic()

    def _run_validation(
        self, phase: Phase, state: TrainState, step: int, select: bool = True
    ) -> dict[str, float]:
        with self.clock.pause("validation"):
            params = phase.step_functions.gather_params(state)
            values = self._check_metrics_finite(phase.validate(params), step)
            values["perplexity"] = math.exp(min(values["loss"], 700))
            values = {f"valid_{name}": value for name, value in values.items()}
            if select:
                self._update_best(params, step, values)
        return values

    def _update_best(self, params: PyTree, step: int, values: dict[str, float]) -> None:
        """Log the validation `values`, and save `params` if they are the best so far."""
        key = f"valid_{self.config.select}"
        sign = 1 if self.config.select == "loss" else -1
        # After a kill, the best checkpoint can be ahead of the steps that are being run again.
        is_best = not self.best or (
            step > self._best.step and sign * values[key] < sign * self.best[key]
        )
        if is_best:
            self.best = {"step": step, **values}
            self._best.save(step, params, self.best)
        summary = ", ".join(
            f"{name.removeprefix('valid_').replace('_', ' ')} {value:.3f}"
            for name, value in values.items()
        )
        log.info("Validation at step %d%s: %s", step, " (best)" if is_best else "", summary)
        for warning in list_graph_warnings(values):
            log.warning("%s", warning)

    def _check_metrics_finite(self, values: dict[str, float], step: int) -> dict[str, float]:
        if all(map(math.isfinite, values.values())):
            return values
        checkpoint_status = (
            f"The checkpoint of step {self._latest.step} is intact"
            if self._latest.saved
            else "Nothing was saved yet"
        )
        setting = "train.amr_learning_rate" if self.progress.phase else "train.learning_rate"
        raise DivergenceError(
            f"The loss or its gradient turned NaN or infinite at step {step}. "
            f"{checkpoint_status}: run again with a lower {setting}. In a custom model, `embed` "
            "also returns NaN for an id that is not in the batch array that `tables` names."
        )
