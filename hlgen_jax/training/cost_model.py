"""A compiled program's cost on an H100: launches, host synchronizations, traffic and time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from hlgen_jax.training.hlo import Instruction, Program

# Assumed, not measured: the rates are 30% to 60% of the data sheet's peaks.
_LAUNCH_SECONDS = 2.5e-6
_HOST_SYNC_SECONDS = 2e-5
_MEMORY_BYTES_PER_SECOND = 2e12
_OPERATIONS_PER_SECOND = {16: 4e14, 32: 1.5e14}
_KERNEL_BYTES_PER_SECOND = 1e12
# NVLink's rate in each direction, from the data sheet.
_LINK_BYTES_PER_SECOND = 4.5e11

_ZERO_COST_OPCODES = {
    "parameter",
    "constant",
    "tuple",
    "get-tuple-element",
    "bitcast",
    "opt-barrier",
    "after-all",
}
_PARTIAL_READ_OPCODES = {"slice", "dynamic-slice", "gather"}
# For each in-place update, the index of the operand that is written.
_UPDATE_OPERAND_INDEX = {"dynamic-update-slice": 1, "scatter": 2}
# In a ring, each device sends (N - 1) / N of the full array this many times.
_RING_PASSES = {"all-reduce": 2, "all-gather": 1, "reduce-scatter": 1, "all-to-all": 1}


class Cost(NamedTuple):
    """Totals for one device. A loop's body counts once for each iteration."""

    launch_count: int = 0
    host_sync_count: int = 0
    exchanged_bytes: float = 0.0
    seconds: float = 0.0


def _find_users(instruction: Instruction, body: list[Instruction]) -> Iterator[Instruction]:
    for user in body:
        if any(operand is instruction for operand in user.operands):
            yield from _find_users(user, body) if user.opcode == "bitcast" else [user]


def _count_fusion_bytes(fusion: Instruction, body: list[Instruction]) -> float:
    """Return the memory traffic of `fusion`. A slice or update touches only part of its array."""
    total = fusion.count_bytes()
    for instruction in body:
        size = instruction.count_bytes()
        if instruction.opcode in _UPDATE_OPERAND_INDEX:
            total += (
                instruction.operands[_UPDATE_OPERAND_INDEX[instruction.opcode]].count_bytes() - size
            )
        elif instruction.opcode == "parameter":
            users = list(_find_users(instruction, body))
            if all(user.opcode in _PARTIAL_READ_OPCODES for user in users):
                total += min(size, sum(user.count_bytes() for user in users))
            elif not any(
                user.opcode in _UPDATE_OPERAND_INDEX and user.count_bytes() == size
                for user in users
            ):
                total += size
    return max(total, 0)


def _estimate_matmul_seconds(instruction: Instruction) -> float:
    """Return 0 unless `instruction` is a dot or a cuBLAS call."""
    axes = instruction.find_attribute(r'lhs_contracting_dim\w*(?:=\{|":\[)([\d,"]+)')
    if axes is None:
        return 0
    bits, sizes = instruction.operands[0].list_arrays()[0]
    contracted_size = math.prod(sizes[int(axis.strip('"'))] for axis in axes.split(","))
    operations = 2 * contracted_size * math.prod(instruction.list_arrays()[0][1])
    return operations / _OPERATIONS_PER_SECOND[16 if bits <= 16 else 32]


def _estimate_kernel_seconds(kernel: Instruction, body: list[Instruction]) -> float:
    operand_bytes = sum(operand.count_bytes() for operand in kernel.operands)
    if "mosaic_gpu" in (kernel.find_attribute(r'custom_call_target="(\w+)') or ""):
        return operand_bytes / _KERNEL_BYTES_PER_SECOND
    if body:
        byte_count = _count_fusion_bytes(kernel, body)
    else:
        bits, sizes = kernel.list_arrays()[0]
        byte_count = operand_bytes + bits / 8 * math.prod(sizes)
    matmul_seconds = sum(map(_estimate_matmul_seconds, body or [kernel]))
    return max(byte_count / _MEMORY_BYTES_PER_SECOND, matmul_seconds)


def _estimate_instruction(instruction: Instruction, program: Program, device_count: int) -> Cost:
    opcode = instruction.opcode.removesuffix("-start")
    callee = instruction.find_attribute(
        r"\b(?:body|calls|to_apply|\w+_computations?)=\{?%([\w.-]+)"
    )
    if (
        opcode in _ZERO_COST_OPCODES
        or opcode.endswith("-done")
        or "AllocateBuffer" in instruction.attributes[:99]
    ):
        return Cost()
    if opcode in _RING_PASSES:
        size = sum(operand.count_bytes() for operand in instruction.operands)
        size *= device_count if opcode == "all-gather" else 1
        sent_bytes = _RING_PASSES[opcode] * size * (device_count - 1) / device_count
        return Cost(
            1, 0, sent_bytes, device_count * _LAUNCH_SECONDS + sent_bytes / _LINK_BYTES_PER_SECOND
        )
    if callee and opcode in ("while", "conditional", "call", "async"):
        body = estimate_cost(program, device_count, callee)
        if trip_count := instruction.find_attribute(r'known_trip_count":\{"n":"(\d+)'):
            return Cost(*(int(trip_count) * value for value in body))  # type: ignore[arg-type]
        if opcode in ("call", "async"):
            return body
        return body._replace(
            host_sync_count=body.host_sync_count + 1, seconds=body.seconds + _HOST_SYNC_SECONDS
        )
    fused = program[callee] if callee and opcode == "fusion" else []
    return Cost(1, 0, 0, _LAUNCH_SECONDS + _estimate_kernel_seconds(instruction, fused))


def estimate_cost(program: Program, device_count: int, computation: str = "") -> Cost:
    """Sum the costs of the instructions of `computation`, with no overlap between them.

    A loop whose trip count is not static, or a conditional, counts as one iteration and one host
    synchronization, which is a lower bound.
    """
    costs = (
        _estimate_instruction(instruction, program, device_count)
        for instruction in program[computation]
    )
    return Cost(*map(sum, zip(Cost(), *costs, strict=True)))
