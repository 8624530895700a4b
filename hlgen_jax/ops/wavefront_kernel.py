"""The wavefront as two Mosaic GPU kernels, forward and backward, where a scan launches thousands.

A thread block takes one tile, 128 lanes of one document, through all of that document's steps. A
tile owns only complete sentences, so no state passes between blocks. Within a block, a state
reaches the next lane through shared memory. Outputs are indexed by slot: 128 for each tile, after
128 unused ones, so that every slot has one before it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array, Bool, Float, Int

from hlgen_jax.ops.mosaic_rewrite import call_rewritten
from hlgen_jax.runtime import xla

# One lane for each thread of a warpgroup.
TILE = 128
# The saved states start with the zero states of steps -2 and -1.
_INITIAL_STEPS = 2

# Every value in a kernel is a scalar or a vector of `TILE` lanes. These are lists of such values.
Rows = list[Array]
# `cell(gates, [left, top, diagonal], apply_recurrent)` returns the next state.
Cell = Callable[..., Rows]


class _Spec(NamedTuple):
    """The static arguments of both kernels."""

    cell: Cell
    unit_count: int
    weight_shapes: tuple[tuple[int, ...], ...]
    approximate: bool


class _Tiles(NamedTuple):
    """Each tile's first lane, its number of steps (0 if it is unused), and the lanes it owns."""

    starts: Int[Array, " tile"]
    step_counts: Int[Array, " tile"]
    ownership_mask: Int[Array, "tile thread"]
    # For each lane, its slot in the tile that owns it, or 0 for padding.
    slots: Int[Array, " lane"]


class _Inputs(NamedTuple):
    """The arrays that both kernels read. Lane axes are padded by one tile."""

    tiles: _Tiles
    offsets: Int[Array, " lane"]
    has_left: Int[Array, "step lane"]
    weights: Float[Array, " weight"]
    lane_inputs: Float[Array, "row lane"]
    step_inputs: list[Float[Array, "step lane"]]


def _plan_tiles(offsets: Array, lengths: Array, longest_sentence: int) -> _Tiles:
    """Start each tile at the first sentence that the tile before it cannot hold."""
    batch_size, width = offsets.shape
    documents, positions = jnp.arange(batch_size), jnp.arange(width)

    def add_tile(start: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        limit = start + TILE
        sentence_start = limit - offsets[documents, jnp.minimum(limit, width - 1)]
        stop = jnp.where(limit < lengths, sentence_start, lengths)
        return stop, (start, stop)

    tile_count = 1 + pl.cdiv(max(width - TILE, 0), TILE - longest_sentence + 1)
    _, bounds = jax.lax.scan(add_tile, jnp.zeros_like(lengths), length=tile_count)
    starts, stops = (bound.T for bound in bounds)

    members = (starts[..., None] <= positions) & (positions < stops[..., None])
    last_offsets = jnp.where(members, offsets[:, None], 0).max(-1)
    step_counts = jnp.where(stops > starts, lengths[:, None] + last_offsets, 0)
    first_slots = TILE * jnp.arange(1, starts.size + 1).reshape(starts.shape)
    slots = jnp.where(members, (first_slots - starts)[..., None] + positions, 0).max(1)
    ownership_mask = jnp.arange(TILE) < (stops - starts).reshape(-1, 1)
    starts += documents[:, None] * width
    return _Tiles(
        starts.ravel(), step_counts.ravel(), ownership_mask.astype(jnp.int32), slots.ravel()
    )


def _multiply_scalars(matrix: Sequence[Sequence[Array]], vector: Sequence[Array]) -> Rows:
    return [reduce(jnp.add, map(jnp.multiply, row, vector)) for row in matrix]


def _fill_vector(value: float) -> Array:
    layout = plgpu.Layout.WG_STRIDED((TILE,), vec_size=1)
    return plgpu.layout_cast(jnp.full(TILE, value, jnp.float32), layout)


def _mask_rows(condition: Array, rows: Rows) -> Rows:
    return [jnp.where(condition, row, 0.0) for row in rows]


class _Block:
    """One thread block's view of the inputs and of its shared memory."""

    def __init__(self, spec: _Spec, refs: _Inputs, weights: Any, exchange: Any) -> None:
        self.spec, self._refs, self._weights, self._exchange = spec, refs, weights, exchange
        self.index = jax.lax.axis_index("tile")
        self.step_count = refs.tiles.step_counts[self.index]
        self.start = refs.tiles.starts[self.index]
        self.first_slot = (self.index + 1) * TILE
        self.lanes, self.slots = pl.ds(self.start, TILE), pl.ds(self.first_slot, TILE)
        self.has_top = refs.offsets[self.lanes] > 0
        self.lane_inputs = [
            refs.lane_inputs[row, self.lanes] for row in range(refs.lane_inputs.shape[0])
        ]
        for first in range(0, weights.shape[0], TILE):
            weights[pl.ds(first, TILE)] = refs.weights[pl.ds(first, TILE)]

    def load_weights(self) -> list[list[Rows]]:
        """Read the gates' kernel, the recurrent kernel and the first's transpose, as scalars.

        Registers cannot hold both the weights and their gradients, so each step reads them again.
        """
        values = (self._weights[index] for index in range(self._weights.shape[0]))
        return [
            [[next(values) for _ in range(column_count)] for _ in range(row_count)]
            for row_count, column_count in self.spec.weight_shapes
        ]

    def load_step(self, step: Array | int) -> tuple[Array, Rows]:
        """Read `has_left` and the step inputs."""
        refs = self._refs
        return refs.has_left[step, self.lanes], [ref[step, self.lanes] for ref in refs.step_inputs]

    def gather_inputs(self, neighbours: list[Rows], step_inputs: Rows) -> Rows:
        """Return q, which the gates' kernel multiplies."""
        return [*chain(*neighbours), *self.lane_inputs, *step_inputs, _fill_vector(1.0)]

    def apply_cell(self, gates: Rows, neighbours: list[Rows], recurrent: list[Rows]) -> Rows:
        size = self.spec.unit_count
        grouped = [gates[first : first + size] for first in range(0, len(gates), size)]

        def apply_recurrent(gated: list[Rows]) -> Rows:
            return _multiply_scalars(recurrent, [*chain(*gated)])

        return self.spec.cell(grouped, neighbours, apply_recurrent)

    def shift_lanes(self, rows: Rows, distance: int) -> Rows:
        """Move values `distance` lanes up, 1 or -1. The lane that gets none is arbitrary."""
        for row, values in enumerate(rows):
            self._exchange[row, pl.ds(1 + distance, TILE)] = values
        return [self._exchange[row, pl.ds(1, TILE)] for row in range(len(rows))]


def _forward_kernel(block: _Block, refs: _Inputs, states: Any) -> None:
    zeros = [_fill_vector(0.0)] * block.spec.unit_count

    def store_state(step: Array | int, state: Rows) -> None:
        for unit, values in enumerate(state):
            states[step + _INITIAL_STEPS, unit, block.slots] = values

    def run_step(step: Array, carry: Any) -> Any:
        left, top, diagonal, (has_left, step_inputs) = carry
        # Loading a step ahead hides the latency of global memory.
        prefetched = block.load_step(jnp.minimum(step + 1, block.step_count - 1))
        neighbours = [_mask_rows(has_left != 0, left), top, _mask_rows(has_left != 0, diagonal)]
        kernel, recurrent, _ = block.load_weights()
        gates = _multiply_scalars(kernel, block.gather_inputs(neighbours, step_inputs))
        state = call_rewritten(block.apply_cell, gates, neighbours, recurrent)
        store_state(step, state)
        return state, _mask_rows(block.has_top, block.shift_lanes(state, 1)), top, prefetched

    for step in range(-_INITIAL_STEPS, 0):
        store_state(step, zeros)
    jax.lax.fori_loop(0, block.step_count, run_step, (zeros, zeros, zeros, block.load_step(0)))


def _backward_kernel(
    block: _Block, refs: _Inputs, states: Any, states_grad: Any, sums: Any, step_grads: Any
) -> None:
    units, lane_count = range(block.spec.unit_count), len(block.lane_inputs)
    add = partial(jax.tree.map, jnp.add)
    ownership_mask = refs.tiles.ownership_mask[block.index] != 0
    has_below = ownership_mask & (refs.offsets[pl.ds(block.start + 1, TILE)] > 0)
    above = pl.ds(block.first_slot - 1, TILE)

    def load_residuals(step: Array) -> Any:
        step = jnp.maximum(step, 0)
        sources = (step + 1, block.slots), (step + 1, above), (step, above)
        neighbours = [[states[index, unit, slots] for unit in units] for index, slots in sources]
        return (
            neighbours,
            [states_grad[step, unit, block.lanes] for unit in units],
            block.load_step(step),
        )

    def pull_back(primals: Any, state_grad: Rows) -> Any:
        return jax.vjp(block.apply_cell, *primals)[1](state_grad)

    def run_step(iteration: Array, carry: Any) -> Any:
        totals, later_grad, diagonal_grad, loaded = carry
        (left, top, diagonal), output_grad, (has_left, step_inputs) = loaded
        step, has_left = block.step_count - 1 - iteration, has_left != 0
        prefetched = load_residuals(step - 1)
        has_diagonal = has_left & block.has_top
        neighbours = [
            _mask_rows(has_left, left),
            _mask_rows(block.has_top, top),
            _mask_rows(has_diagonal, diagonal),
        ]
        inputs = block.gather_inputs(neighbours, step_inputs)
        kernel, recurrent, transposed_kernel = block.load_weights()
        recurrent = jax.tree.map(lambda weight: weight * _fill_vector(1.0), recurrent)
        primals = _multiply_scalars(kernel, inputs), neighbours, recurrent
        state_grad = add(later_grad, _mask_rows(ownership_mask, output_grad))
        gates_grad, neighbours_grad, recurrent_grad = call_rewritten(pull_back, primals, state_grad)

        inputs_grad = iter(_multiply_scalars(transposed_kernel[:-1], gates_grad))
        left_grad, top_grad, next_diagonal_grad = (
            [grad + next(inputs_grad) for grad in rows] for rows in neighbours_grad
        )
        lane_grads = [next(inputs_grad) for _ in range(lane_count)]
        for row, grad in enumerate(inputs_grad):
            step_grads[row, step, block.slots] = grad
        kernel_grad = [gate * value for gate in gates_grad for value in inputs]
        totals = add(totals, [*kernel_grad, *chain(*recurrent_grad), *lane_grads])
        # This step's top state was the next step's diagonal state.
        from_below = _mask_rows(has_below, block.shift_lanes(add(top_grad, diagonal_grad), -1))
        later_grad = add(_mask_rows(has_left, left_grad), from_below)
        return totals, later_grad, _mask_rows(has_left, next_diagonal_grad), prefetched

    zeros = [_fill_vector(0.0)] * len(units)
    initial = (
        [_fill_vector(0.0)] * sums.shape[0],
        zeros,
        zeros,
        load_residuals(block.step_count - 1),
    )
    for row, total in enumerate(jax.lax.fori_loop(0, block.step_count, run_step, initial)[0]):
        sums[row, block.slots] = total


def _launch_kernel(
    kernel: Any, spec: _Spec, shapes: list[tuple[int, ...]], *arrays: Any
) -> list[Array]:
    """Run `kernel` on every tile, or off a GPU interpret it. `arrays` starts with `_Inputs`."""
    operands, structure = jax.tree.flatten(arrays)
    inputs = arrays[0]

    def run_block(*refs: Any) -> None:
        *outputs, weights, exchange = refs[len(operands) :]
        input_refs = jax.tree.unflatten(structure, refs[: len(operands)])
        kernel(_Block(spec, input_refs[0], weights, exchange), *input_refs, *outputs)

    scratch_shapes = inputs.weights.shape, (spec.unit_count, 2 * TILE)
    return plgpu.kernel(
        run_block,
        out_type=[jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes],
        scratch_types=[plgpu.SMEM(shape, jnp.float32) for shape in scratch_shapes],
        grid=inputs.tiles.starts.shape,
        grid_names=("tile",),
        compiler_params=plgpu.CompilerParams(
            approx_math=spec.approximate, lowering_semantics=plgpu.LoweringSemantics.Lane
        ),
        interpret=None if xla.get_target().platform == "gpu" else plgpu.InterpretGPUParams(),
        kernel_name=f"wavefront{kernel.__name__}",
    )(*operands)


def _pad_lanes(x: Array) -> Array:
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 2 * TILE)])


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _compute_corners(spec: _Spec, arrays: Any, indices: Any) -> Array:
    return _run_forward(spec, arrays, indices)[0]


def _run_forward(spec: _Spec, arrays: Any, indices: Any) -> tuple[Array, Any]:
    kernel, recurrent, lane_inputs, step_inputs = arrays
    tiles, offsets, has_left, corner_steps, corner_lanes = indices
    weights = jnp.concatenate([kernel.ravel(), recurrent.ravel(), kernel.T.ravel()])
    inputs = _Inputs(
        tiles,
        _pad_lanes(offsets),
        _pad_lanes(has_left.astype(jnp.int8)),
        jnp.pad(weights, (0, -len(weights) % TILE)),
        _pad_lanes(lane_inputs),
        list(map(_pad_lanes, step_inputs)),
    )
    shape = len(has_left) + _INITIAL_STEPS, spec.unit_count, (len(tiles.starts) + 1) * TILE
    (states,) = _launch_kernel(_forward_kernel, spec, [shape], inputs)
    corners = states[corner_steps + _INITIAL_STEPS, :, tiles.slots[corner_lanes]]
    return corners, (inputs, states, corner_steps, corner_lanes)


def _run_backward(spec: _Spec, residuals: Any, corners_grad: Array) -> Any:
    inputs, states, corner_steps, corner_lanes = residuals
    (step_count, lane_count), slot_count = inputs.has_left.shape, states.shape[-1]
    kernel_shape, recurrent_shape, _ = spec.weight_shapes
    kernel_size = math.prod(kernel_shape)
    weight_count = kernel_size + math.prod(recurrent_shape)
    states_grad = jnp.zeros((step_count, spec.unit_count, lane_count))
    states_grad = states_grad.at[corner_steps, :, corner_lanes].add(corners_grad)
    shapes = [
        (weight_count + len(inputs.lane_inputs), slot_count),
        (len(inputs.step_inputs), step_count, slot_count),
    ]
    sums, step_grads = _launch_kernel(_backward_kernel, spec, shapes, inputs, states, states_grad)

    # The kernel leaves the slots of padding, and each tile's later steps, uninitialised.
    slots = inputs.tiles.slots
    step_counts = jnp.pad(inputs.tiles.step_counts, (1, 0))[slots // TILE]
    written = jnp.arange(step_count)[:, None] < step_counts
    kernel_grad, recurrent_grad = jnp.split(sums[:weight_count, TILE:].sum(1), [kernel_size])
    grads = (
        kernel_grad.reshape(kernel_shape),
        recurrent_grad.reshape(recurrent_shape),
        jnp.where(slots > 0, sums[weight_count:, slots], 0),
        [jnp.where(written, grad[:, slots], 0) for grad in step_grads],
    )
    return grads, None


_compute_corners.defvjp(_run_forward, _run_backward)


def run_wavefront_kernel(
    cell: Cell,
    weights: tuple[Float[Array, "gates q"], Float[Array, "unit neighbours"]],
    lane_inputs: Float[Array, "row lane"],
    step_inputs: list[Float[Array, "step lane"]],
    has_left: Bool[Array, "step lane"],
    offsets: Int[Array, "batch word"],
    corners: tuple[Int[Array, "batch sentence sentence"], Int[Array, "batch sentence 1"]],
    longest_sentence: int,
    approximate: bool,
) -> Float[Array, "batch sentence sentence unit"]:
    """Return the states at `corners`: their steps, and the lanes of the sentences' last words.

    The gates are `weights[0] @ [left, top, diagonal, *lane_inputs, *step_inputs, 1]`.
    `approximate` uses the GPU's own tanh and exp, which are right to about three digits.
    """
    (kernel, recurrent), (batch_size, width) = weights, offsets.shape
    lengths = corners[1].max((1, 2)) + 1 - width * jnp.arange(batch_size)
    tiles = _plan_tiles(offsets, lengths, longest_sentence)
    spec = _Spec(cell, len(recurrent), (kernel.shape, recurrent.shape, kernel.T.shape), approximate)
    indices = tiles, offsets.ravel(), has_left, *corners
    return _compute_corners(spec, (kernel, recurrent, lane_inputs, step_inputs), indices)
