"""CPU settings that `train` applies before JAX starts: huge pages and two virtual devices."""

import os
import platform
import sys
from pathlib import Path

from hlgen_jax.runtime.xla_flags import set_default_xla_flag

_HUGE_PAGES_TUNABLE = "glibc.malloc.hugetlb"
# Prevents an exec loop: glibc removes the tunable from a privileged process's environment.
_RESTARTED_VARIABLE = "HLGEN_RESTARTED"
# XLA aborts if a device waits 60 s for a collective, as it may while a laptop is suspended.
_COLLECTIVE_TIMEOUT_FLAG = "--xla_cpu_collective_call_terminate_timeout_seconds"


def _is_hlgen_command() -> bool:
    """Return whether Python was started to run `hlgen`, and not a notebook, debugger or script."""
    *flags, name = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1] or [""]
    is_hlgen = Path(name).name in ("hlgen", "hlgen_jax", "hlgen_jax.train")
    return is_hlgen and all(flag.startswith("-") for flag in flags)


def use_huge_pages() -> None:
    """Re-execute this command with glibc's allocator set to use 2 MB pages.

    XLA reallocates its buffers at every step, and with 4 kB pages the page faults can take as long
    as the arithmetic. glibc reads the tunable only at process start.
    """
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    is_configured = _HUGE_PAGES_TUNABLE in tunables or _RESTARTED_VARIABLE in os.environ
    if _is_hlgen_command() and platform.libc_ver()[0] == "glibc" and not is_configured:
        variables = {
            "GLIBC_TUNABLES": f"{tunables}:{_HUGE_PAGES_TUNABLE}=1".lstrip(":"),
            _RESTARTED_VARIABLE: "1",
        }
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | variables)


def configure_two_cpu_devices() -> bool:
    """Configure two CPU devices unless a count is already set, and return whether JAX uses them.

    XLA cannot parallelize a scan's small iterations across cores, but two devices can each process
    half of a batch.
    """
    import jax

    from hlgen_jax.data.records.workers import count_usable_cores

    flags = set_default_xla_flag(_COLLECTIVE_TIMEOUT_FLAG, "100000000")
    has_device_count = jax.config.values["jax_num_cpu_devices"] > 0 or "device_count" in flags
    if has_device_count or count_usable_cores() < 2:
        return False
    try:
        jax.config.update("jax_num_cpu_devices", 2)
    except RuntimeError:  # The backend is already initialized.
        return False
    return jax.default_backend() == "cpu"
