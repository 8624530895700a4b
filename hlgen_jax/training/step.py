"""The jitted training and validation steps, for one device or many."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PyTree

from hlgen_jax.config import Experiment
from hlgen_jax.config.registry import LOSS_TERMS, get_extension
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.text.vocabulary import PAD, SPECIALS, Vocabularies
from hlgen_jax.layers.embedding import renormalise_rows, take_rows
from hlgen_jax.models.base.params import build_model, get_abstract_params
from hlgen_jax.models.base.protocol import Batch
from hlgen_jax.ops.loops import get_entry
from hlgen_jax.runtime import xla
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.sharding import Layout

# Named (sum, count) pairs, which add up exactly across micro-batches, devices and steps.
Totals = dict[str, tuple[Array, Array]]


class TrainState(NamedTuple):
    """The state that one step passes to the next."""

    step: Array
    params: PyTree[Array]
    optimizer: optax.OptState


class StepFunctions:
    """Compiled steps for one experiment, with each batch sharded across the devices."""

    def __init__(
        self,
        config: Experiment,
        vocabularies: Vocabularies,
        devices: Devices,
        is_trainable: Callable[[str], bool] = lambda name: True,
    ) -> None:
        """A parameter for whose name `is_trainable` is false is frozen, and gets no gradient."""
        self.config = config
        self.devices = devices
        self.is_trainable = is_trainable
        self.dtype = xla.get_compute_dtype(config.train.precision)
        self.model = build_model(config, vocabularies, self.dtype)
        name = config.train.loss_term
        self._loss_term = get_extension("train.loss_term", name, LOSS_TERMS) if name else None
        self._optimizer = {
            "adam": optax.adam,
            "adamw": partial(optax.adamw, b2=0.98, weight_decay=config.train.weight_decay),
            "sgd": optax.sgd,
        }[config.train.optimizer]
        replicated = devices.replicated
        data_sharding = devices.data_sharding
        self._layout = Layout(devices, config.train.shard_weights and devices.count > 1)
        # The unpadded shapes of the trainable parameters, if they are sharded.
        self._abstract_trainable: dict[str, PyTree] = {}
        if self._layout.sharded:
            self._abstract_trainable = self._filter_trainable(
                get_abstract_params(config, vocabularies, replicated)
            )
        jit_with_donation = partial(xla.jit, donate_argnums=0)
        self.init_state = jit_with_donation(self._init_state)
        self.train = jit_with_donation(
            self._run_train_step, in_shardings=(None, data_sharding, replicated)
        )
        self.renormalise = jit_with_donation(self._renormalise_embeddings)
        self.evaluate = xla.jit(
            self._run_eval_step, in_shardings=(replicated, data_sharding), out_shardings=replicated
        )
        self._jitted_gather = xla.jit(self._gather_params, out_shardings=replicated)
        self._compiled: dict[Any, Any] = {}

    def _filter_trainable(self, params: PyTree) -> dict[str, PyTree]:
        return {name: value for name, value in params.items() if self.is_trainable(name)}

    def _gather_params(self, params: PyTree) -> PyTree:
        sharded = {name: params[name] for name in self._abstract_trainable}
        return params | self._layout.gather_tree(sharded, self._abstract_trainable)

    def gather_params(self, state: TrainState) -> PyTree:
        """Return the model's parameters, unpadded and replicated."""
        return self._jitted_gather(state.params) if self._layout.sharded else state.params

    def _get_shardings(self, state: TrainState) -> TrainState:
        """Frozen parameters stay replicated: sharding them would add an all-gather per step."""
        replicated = jax.tree.map(lambda _: self.devices.replicated, state)
        trainable, optimizer = jax.tree.map(
            self._layout.get_sharding, (self._filter_trainable(state.params), state.optimizer)
        )
        return TrainState(replicated.step, replicated.params | trainable, optimizer)

    def _constrain_shardings(self, state: TrainState) -> TrainState:
        return jax.lax.with_sharding_constraint(state, self._get_shardings(state))

    def get_abstract_state(self, params: PyTree) -> TrainState:
        """Return the shapes and shardings of the initial state for `params`."""
        state = self.init_state.eval_shape(params, 0)
        return jax.tree.map(
            lambda x, sharding: x.update(sharding=sharding), state, self._get_shardings(state)
        )

    def _init_state(self, params: PyTree, step: int) -> TrainState:
        trainable = self._layout.pad_tree(self._filter_trainable(params))
        optimizer = self._optimizer(1.0).init(trainable)
        return self._constrain_shardings(TrainState(jnp.int32(step), params | trainable, optimizer))

    def _renormalise_embeddings(self, state: TrainState) -> TrainState:
        max_norm = self.config.train.max_embedding_norm or np.inf
        tables = self.model.tables.keys() & self._filter_trainable(state.params)
        renormalised = {
            name: renormalise_rows(state.params[name], max_norm) for name in sorted(tables)
        }
        return self._constrain_shardings(state._replace(params=state.params | renormalised))

    def _compute_loss(
        self, params: PyTree, batch: Batch, keys: Array | None
    ) -> tuple[Array, Totals]:
        """Return the summed negative log-likelihood of a microbatch, plus any loss term."""
        log_likelihoods, encoder_output = self.model.bind({"params": params})(batch, keys)
        loss = -log_likelihoods.sum()
        valid_mask = batch["targets"] != PAD
        totals = {"loss": (loss, valid_mask.sum()), **encoder_output.statistics}
        if self.config.train.select == "probability":
            totals["probability"] = jnp.sum(jnp.exp(log_likelihoods) * valid_mask), valid_mask.sum()
        if self._loss_term:
            terms = self._loss_term(encoder_output, batch, log_likelihoods)
            has_targets = valid_mask.any(1)
            if jnp.shape(terms) != has_targets.shape:
                raise UserError(
                    "train.loss_term must return one value for each article, with shape "
                    f"{has_targets.shape}, got {jnp.shape(terms)}."
                )
            term_sum = jnp.sum(terms, where=has_targets)
            totals["loss_term"] = term_sum, has_targets.sum()
            loss += self.config.train.loss_weight * term_sum
        return loss, totals

    def _sum_over_microbatches(
        self, function: Callable[[Any, Batch], Any], operands: Any, batch: Batch, shardings: PyTree
    ) -> Any:
        """Sum `function` over each device's microbatches, then across devices into `shardings`."""
        specs = jax.tree.map(lambda sharding: sharding.spec, shardings)
        function = jax.jit(function)  # The shape query and the scan then use one trace.

        def sum_on_device(operands: Any, batch: Batch) -> Any:
            def accumulate_gradients(total: Any, microbatch: Batch) -> tuple[Any, None]:
                return jax.tree.map(jnp.add, total, function(operands, microbatch)), None

            batch = get_entry(batch, 0)
            shapes = jax.eval_shape(function, operands, get_entry(batch, 0))
            total, _ = jax.lax.scan(
                accumulate_gradients, jax.tree.map(jnp.zeros_like, shapes), batch
            )
            return jax.tree.map(self._layout.sum_across_devices, specs, total)

        in_specs = self.devices.replicated.spec, self.devices.data_sharding.spec
        return jax.shard_map(
            sum_on_device,
            mesh=self.devices.mesh,
            in_specs=in_specs,
            out_specs=specs,
            check_vma=False,
        )(operands, batch)

    def _get_embedding_ids(self, trainable: PyTree, batch: Batch) -> dict[str, Array]:
        """Return the batch's ids into each large table. Only those rows have a gradient."""
        embedding_ids = {
            name: jnp.append(jnp.arange(len(SPECIALS)), batch[ids])
            for name, ids in self.model.tables.items()
            if name in trainable
        }
        embedding_ids = {
            name: ids for name, ids in embedding_ids.items() if len(ids) < len(trainable[name])
        }
        # If the ids stayed sharded, the devices would have to exchange entire tables.
        return jax.lax.with_sharding_constraint(embedding_ids, self.devices.replicated)

    def _run_train_step(
        self, state: TrainState, batch: Batch, learning_rate: Array
    ) -> tuple[TrainState, Totals]:
        trainable = self._filter_trainable(state.params)
        params = self._gather_params(state.params)
        embedding_ids = self._get_embedding_ids(trainable, batch)
        rows = {name: take_rows(trainable[name], ids) for name, ids in embedding_ids.items()}
        variables = self._filter_trainable(params) | {
            name: table_rows.values for name, table_rows in rows.items()
        }

        def compute_gradients(operands: Any, microbatch: Batch) -> tuple[PyTree, Totals]:
            variables, params, rows, step = operands
            key = jax.random.fold_in(jax.random.key(self.config.train.seed), step)
            keys = jax.vmap(jax.random.fold_in, (None, 0))(key, microbatch["examples"])

            def compute_loss(variables: PyTree) -> tuple[Array, Totals]:
                tables = {name: rows[name]._replace(values=variables[name]) for name in rows}
                return self._compute_loss(params | variables | tables, microbatch, keys)

            with xla.use_matmul_precision(self.dtype):
                return jax.grad(compute_loss, has_aux=True)(variables)

        replicated = self.devices.replicated
        shardings = jax.tree.map(self._layout.get_sharding, trainable) | dict.fromkeys(
            rows, replicated
        )
        operands = variables, params, rows, state.step
        grads, totals = self._sum_over_microbatches(
            compute_gradients, operands, batch, (shardings, replicated)
        )
        # Averaging over tokens and clipping are one scale factor, applied in a single pass.
        gradient_norm = optax.tree.norm(grads)
        token_count = totals["loss"][1]
        divisor = jnp.maximum(token_count, gradient_norm / self.config.train.clip_norm)
        grads = optax.tree.scale(1 / divisor, grads)
        if self.config.train.optimizer != "sgd":  # Momentum also updates the other rows.
            for name, ids in embedding_ids.items():
                grads[name] = jnp.zeros_like(trainable[name]).at[ids].add(grads[name])
            embedding_ids = {}
        updates, optimizer = self._optimizer(learning_rate).update(
            grads, state.optimizer, trainable
        )
        params = state.params | {
            name: trainable[name].at[embedding_ids[name]].add(update)
            if name in embedding_ids
            else optax.apply_updates(trainable[name], update)
            for name, update in updates.items()
        }
        gradient_norm = jax.lax.with_sharding_constraint(gradient_norm, replicated)
        totals["gradient_norm"] = gradient_norm, token_count
        return self._constrain_shardings(TrainState(state.step + 1, params, optimizer)), totals

    def _run_eval_step(self, params: PyTree, batch: Batch) -> Totals:
        def compute_totals(params: PyTree, microbatch: Batch) -> Totals:
            with xla.use_matmul_precision(self.dtype):
                return self._compute_loss(params, microbatch, None)[1]

        return self._sum_over_microbatches(compute_totals, params, batch, self.devices.replicated)

    def is_compiled(self, batch: Batch) -> bool:
        """Return whether the step for this batch's shapes is already compiled."""
        return _get_batch_shapes(batch) in self._compiled

    def compile_step(self, state: TrainState, batch: Batch) -> Any:
        """Return `train` compiled ahead of time for this batch's shapes, outside the timed step."""
        key = _get_batch_shapes(batch)
        if key not in self._compiled:
            self._compiled[key] = self.train.lower(state, batch, np.float32(0)).compile()
            xla.release_memory()
        return self._compiled[key]

    def compile_concurrently(self, state: TrainState, batches: Iterable[Batch]) -> None:
        """Call `compile_step` for each of `batches`, in threads."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(partial(self.compile_step, state), batches))


def _get_batch_shapes(batch: Batch) -> tuple[tuple[int, ...], ...]:
    return tuple(batch[name].shape for name in sorted(batch))


def sum_totals(parts: Iterable[Totals]) -> Totals:
    """Sum `parts` on the host. They are fetched one at a time, since a queued step holds memory."""
    fetched = []
    for part in parts:
        fetched.append(jax.device_get(part))
        xla.release_memory()
    return jax.tree.map(lambda *values: np.sum(values, dtype=float), *fetched)


def compute_ratios(totals: Totals) -> dict[str, float]:
    """Fetch `totals` and divide each sum by its count, omitting those whose count is 0."""
    fetched = jax.device_get(totals)
    return {name: float(total) / float(count) for name, (total, count) in fetched.items() if count}
