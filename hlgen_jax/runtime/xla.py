"""Platform-specific settings: precision, compiler options, batch sizes and the XLA cache."""

import ctypes
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from hlgen_jax.core.files import get_cache_directory

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # YNNPACK is fast for individual matmuls, and slow once reductions are fused into them.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # This pass removes `optimization_barrier` before fusion, which is where the layers need it.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}


class Target(NamedTuple):
    """The kind of device that programs are traced for."""

    platform: str
    # NVIDIA's major compute capability, or 0.
    generation: int = 0

    @classmethod
    def from_device(cls, device: Any) -> "Target":
        """Describe a JAX device."""
        major = str(getattr(device, "compute_capability", "")).partition(".")[0]
        return cls(device.platform, int(major) if major.isdigit() else 0)


# `with use_target(target)` traces for another platform. It is part of `jit`'s cache key.
use_target = jax.make_user_context(None)


def get_target() -> Target:
    """Return the value of `use_target`, or else describe JAX's default device."""
    return use_target.value or Target.from_device(jax.local_devices()[0])


def targets_cpu() -> bool:
    """Return whether programs are traced for a CPU."""
    return get_target().platform == "cpu"


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Apply `jax.jit` to a top-level function, with the target platform's compiler options."""
    return jax.jit(function, compiler_options=_CPU_OPTIONS if targets_cpu() else None, **options)


def use_matmul_precision(dtype: DTypeLike) -> AbstractContextManager:
    """Set the precision of float32 matmuls for a model whose large matmuls are in `dtype`.

    JAX's default is TF32 on a GPU and bfloat16 on a TPU. A float32 model gets all 24 bits. The
    small float32 matmuls of a bfloat16 model get TF32 on a GPU and three passes on a TPU.
    """
    needs_full_precision = targets_cpu() or dtype == jnp.float32
    return jax.default_matmul_precision("highest" if needs_full_precision else "high")


def use_compilation_cache() -> None:
    """Enable the persistent compilation cache, unless JAX already has a cache directory."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(get_cache_directory("xla")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def release_memory() -> None:
    """Return free heap memory to the OS. glibc would retain hundreds of MB after a compilation."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def get_microbatch_tokens(grids: bool = False) -> int:
    """Return the default number of padded tokens in one device's micro-batch.

    Virtual CPU devices use the same memory, so the budget is divided among them if the model has
    `grids` of word pairs.
    """
    if not targets_cpu():
        return 65_536
    return 11_000 // (jax.local_device_count() if grids else 1)


def get_search_capacity(tokens: int) -> int:
    """Return the maximum search batch size for documents of `tokens` tokens.

    It is a power of two, so that it divides most batches. On a CPU a larger batch is no faster, and
    its buffers are too large for glibc to reuse.
    """
    capacity = 1 << (get_microbatch_tokens() // (2 * tokens)).bit_length()
    return min(capacity, 32) if targets_cpu() else capacity


def count_search_parts(documents: int) -> int:
    """Return the number of sub-batches in which to search a batch of `documents`.

    A CPU's cost grows with the number of rows, and an accelerator's with the number of steps.
    """
    return 4 if targets_cpu() and documents >= 32 and documents % 4 == 0 else 1


def get_compute_dtype(precision: str) -> DTypeLike:
    """Return the dtype of matmul operands. `auto` is bfloat16 if the target supports it."""
    if precision == "auto":
        precision = "bfloat16" if _has_bfloat16(get_target()) else "float32"
    return jnp.dtype(precision)


@cache
def _has_bfloat16(target: Target) -> bool:
    if target.platform == "cpu":
        cpuinfo = Path("/proc/cpuinfo")
        return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    # NVIDIA GPUs support bfloat16 from Ampere (generation 8) on, and so does every TPU.
    return not 0 < target.generation < 8
