"""Connects this process to the coordinator that the `HLGEN_*` environment variables name."""

import os
import socket
import time
from importlib.util import find_spec
from typing import Any

from hlgen_jax.core.errors import UserError, describe_cause

TPU_CLUSTERS = "gcetpu", "gketpu"

_COORDINATOR_VARIABLES = "HLGEN_COORDINATOR", "HLGEN_PROCESSES", "HLGEN_PROCESS_ID"
# The variables that each detection method reads. If one is unset, JAX logs it and then crashes.
_REQUIRED_VARIABLES = {
    "slurm": ("SLURM_STEP_NODELIST", "SLURM_NTASKS", "SLURM_PROCID"),
    "ompi": ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    "mpi4py": (),
    "k8s": ("KUBERNETES_SERVICE_HOST", "JOB_COMPLETION_INDEX"),
    "gcetpu": (),
    "gketpu": ("TPU_WORKER_ID",),
}
_REQUIRED_PACKAGES = {"mpi4py": "mpi4py", "k8s": "kubernetes"}
_LOOPBACK_PREFIXES = "localhost:", "127.", "[::1]:"
# A pod may wait for a node and an image for far longer than JAX's 300 s. XLA's coordinator has
# a separate registration timeout of one hour, which JAX does not expose.
_DEFAULT_JOIN_TIMEOUT_SECONDS = 3600
_RETRY_INTERVAL_SECONDS = 5
# A host that fails alone waits this long for the others to exit with it.
_SHUTDOWN_TIMEOUT_SECONDS = 30


def read_cluster_arguments() -> dict[str, Any]:
    """Return the arguments of `jax.distributed.initialize`, or none for a single process."""
    if cluster := os.environ.get("HLGEN_CLUSTER"):
        _check_cluster_environment(cluster)
        return {"cluster_detection_method": cluster}
    values = [os.environ.get(name, "") for name in _COORDINATOR_VARIABLES]
    address, count, index = values
    if not any(values):
        return {}
    numbers = address.rpartition(":")[2], count, index
    if not (":" in address and all(map(str.isdecimal, numbers)) and int(index) < int(count)):
        raise UserError(
            "Set all of HLGEN_COORDINATOR (the first process's HOST:PORT), HLGEN_PROCESSES and "
            "HLGEN_PROCESS_ID (from 0), or none."
        )
    if int(count) == 1:
        return {}
    return {
        "coordinator_address": address,
        "num_processes": int(count),
        "process_id": int(index),
        # Detection would ask a cloud's metadata address, and JAX listens on every interface.
        "cluster_detection_method": "deactivate",
        "coordinator_bind_address": address if address.startswith(_LOOPBACK_PREFIXES) else None,
    }


def connect_to_coordinator(arguments: dict[str, Any]) -> None:
    """Call `jax.distributed.initialize`, which blocks until every process has connected."""
    import jax

    timeout = _read_join_timeout()
    deadline = time.monotonic() + timeout
    cluster = arguments["cluster_detection_method"]
    if cluster == "k8s":
        # JAX selects a detector by its `name`, which this one leaves at the default, "".
        arguments = arguments | {"cluster_detection_method": ""}
    # That service would replace the trainer's SIGTERM handler.
    jax.config.update("jax_enable_preemption_service", False)
    while True:
        try:
            jax.distributed.initialize(
                **arguments,
                initialization_timeout=timeout,
                shutdown_timeout_seconds=_SHUTDOWN_TIMEOUT_SECONDS,
            )
            return
        except jax.errors.JaxRuntimeError:
            raise
        except (ValueError, KeyError, RuntimeError) as error:
            if not _is_transient(error, cluster):
                raise _make_detection_error(error, cluster) from error
            if time.monotonic() >= deadline:
                raise ConnectionError(
                    f"no coordinator found in HLGEN_JOIN_TIMEOUT={timeout} s: "
                    f"{describe_cause(error.__cause__ or error)}"
                ) from error
        time.sleep(_RETRY_INTERVAL_SECONDS)


def _check_cluster_environment(cluster: str) -> None:
    if cluster not in _REQUIRED_VARIABLES:
        choices = ", ".join(_REQUIRED_VARIABLES)
        raise UserError(f"No HLGEN_CLUSTER={cluster}: choose from {choices}.")
    if missing := [name for name in _REQUIRED_VARIABLES[cluster] if name not in os.environ]:
        raise UserError(
            f"HLGEN_CLUSTER={cluster} needs {', '.join(missing)}, which the scheduler sets: start "
            "the process through the scheduler, or unset HLGEN_CLUSTER."
        )
    if (package := _REQUIRED_PACKAGES.get(cluster)) and not find_spec(package):
        raise UserError(f"HLGEN_CLUSTER={cluster} needs {package}: run pip install {package}.")


def _read_join_timeout() -> int:
    value = os.environ.get("HLGEN_JOIN_TIMEOUT") or str(_DEFAULT_JOIN_TIMEOUT_SECONDS)
    if not (value.isdecimal() and 1 <= int(value) <= _DEFAULT_JOIN_TIMEOUT_SECONDS):
        raise UserError(
            f"HLGEN_JOIN_TIMEOUT must be from 1 to {_DEFAULT_JOIN_TIMEOUT_SECONDS} seconds, "
            f"got {value!r}."
        )
    return int(value)


def _is_transient(error: Exception, cluster: str) -> bool:
    """Return whether detection failed on a DNS lookup or on an unavailable Kubernetes API.

    JAX's Kubernetes detector ignores `initialization_timeout`: it stops waiting for pod 0's DNS
    record within a minute. Its TPU detectors raise `RuntimeError` when that timeout expires.
    """
    if cluster in TPU_CLUSTERS:
        return isinstance(error, RuntimeError)
    http_status = _get_http_status(error)
    return isinstance(error.__cause__, socket.gaierror) or http_status == 429 or http_status >= 500


def _get_http_status(error: Exception) -> int:
    """Return the status of the Kubernetes `ApiException` that caused `error`, or 0."""
    return getattr(error.__cause__, "status", None) or 0


def _make_detection_error(error: Exception, cluster: str) -> UserError:
    if _get_http_status(error) == 403:
        return UserError(
            "HLGEN_CLUSTER=k8s was denied by the Kubernetes API (403): bind the pod's service "
            "account to a Role that may list pods and services, and get jobs."
        )
    hint = "HLGEN_COORDINATOR" if cluster == "deactivate" else f"HLGEN_CLUSTER={cluster}"
    return UserError(
        f"JAX cannot find the other processes ({describe_cause(error)}): check {hint}."
    )
