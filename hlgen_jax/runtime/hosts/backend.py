"""XLA backend setup for a job: autotuning flags, and a check that its accelerator starts."""

import os

from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.runtime.hosts.cluster import TPU_CLUSTERS
from hlgen_jax.runtime.xla_flags import set_default_xla_flag

_INSTALL_HINTS = {
    "cuda": "check nvidia-smi, and install the `cuda` extra (driver 580 or later) or `cuda12`",
    "tpu": "install the `tpu` extra, and check that no other process is using the TPU",
}


def get_required_platform() -> str:
    """Return the platform that the environment asks to compute on, or "" if JAX may choose."""
    platform = os.environ.get("JAX_PLATFORMS", "").partition(",")[0]
    if not platform and os.environ.get("HLGEN_CLUSTER") in TPU_CLUSTERS:
        return "tpu"
    return platform


def disable_sharded_autotuning() -> None:
    """Autotune GPU programs separately in each process, unless `XLA_FLAGS` sets that option.

    Sharded autotuning blocks until every process has compiled the same program. One that finds it
    in the compilation cache, which only process 0 writes, never does. Neither does one that
    decodes articles of another length.
    """
    if get_required_platform() not in ("cpu", "tpu"):
        set_default_xla_flag("--xla_gpu_shard_autotuning", "false")


def start_required_accelerator() -> None:
    """Start the backend of the required accelerator, if any, or raise.

    `JAX_PLATFORMS=cuda,cpu` is not enough: JAX silently skips `cuda` if no GPU is visible.
    """
    platform = get_required_platform()
    if platform in ("", "cpu"):
        return
    import jax

    try:
        jax.devices(platform)
    # JAX fails an assertion if it has skipped the only platform in JAX_PLATFORMS.
    except (RuntimeError, AssertionError) as error:
        cause = describe_cause(error) if isinstance(error, RuntimeError) else "no device is visible"
        cause = cause.partition(" (set JAX_PLATFORMS=''")[0]  # That advice selects the CPU.
        in_runtime = isinstance(error.__context__, jax.errors.JaxRuntimeError)
        if in_runtime and jax.distributed.is_initialized():
            # The runtime waits for the other processes, so one that was preempted fails it too.
            raise ConnectionError(cause) from error
        hint = _INSTALL_HINTS.get(platform, "check JAX_PLATFORMS and that platform's JAX plugin")
        raise UserError(
            f"The {platform} backend did not start ({cause}): {hint}. "
            "To run on the CPU, set JAX_PLATFORMS=cpu."
        ) from error
