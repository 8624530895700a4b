"""JAX's cluster detection against mock schedulers. No test opens a socket."""

import os
import socket
import sys
import time
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest.mock import MagicMock

import jax
import pytest
from jax._src import distributed, xla_bridge
from jax._src.clusters import K8sCluster, cloud_tpu_cluster

from hlgen_jax.core.errors import UserError
from hlgen_jax.runtime.hosts import cluster

OMPI_RANKS = {
    "OMPI_COMM_WORLD_SIZE": "2",
    "OMPI_COMM_WORLD_RANK": "1",
    "OMPI_COMM_WORLD_LOCAL_RANK": "0",
}
# For each name: the environment of process 1 of 2, and the expected coordinator host.
CLUSTERS = {
    "slurm": (
        {
            "SLURM_JOB_ID": "7",
            "SLURM_STEP_NODELIST": "node[01-02]",
            "SLURM_NTASKS": "2",
            "SLURM_PROCID": "1",
            "SLURM_LOCALID": "0",
        },
        "node01",
    ),
    "ompi": (OMPI_RANKS | {"OMPI_MCA_orte_hnp_uri": "1531576320.0;tcp://node01:34911"}, "node01"),
    "mpi4py": ({}, "rank0"),
    "k8s": (
        {"KUBERNETES_SERVICE_HOST": "api", "JOB_COMPLETION_INDEX": "1", "HOSTNAME": "pod"},
        "hlgen-workers-0-0.hlgen",
    ),
    "gcetpu": ({}, "worker0"),
    "gketpu": ({"TPU_WORKER_ID": "1", "TPU_WORKER_HOSTNAMES": "pod0,pod1"}, "pod0"),
}
TPU_METADATA = {
    "agent-worker-number": "1",
    "worker-network-endpoints": "worker0,worker1",
    "tpu-env": "",
}


class ApiException(Exception):
    def __init__(self, status):
        self.status, self.reason = status, "mock"


def install_module(monkeypatch, name):
    module = MagicMock(__spec__=ModuleSpec(name, None))
    monkeypatch.setitem(sys.modules, name, module)
    return module


@pytest.fixture
def kubernetes_api(monkeypatch):
    """The API's view of a pod in a JobSet."""
    client = install_module(monkeypatch, "kubernetes").client
    client.exceptions.ApiException = ApiException
    api = client.CoreV1Api.return_value = client.BatchV1Api.return_value
    pod, job = MagicMock(), api.read_namespaced_job.return_value
    pod.metadata.owner_references = [SimpleNamespace(controller=True, kind="Job")]
    api.list_namespaced_pod.return_value.items = [pod]
    job.metadata.name = "hlgen-workers-0"
    job.metadata.labels = {"jobset.sigs.k8s.io/jobset-name": "hlgen"}
    job.spec.parallelism = 2
    monkeypatch.setattr(K8sCluster, "_namespace", lambda: "default")
    for method in (K8sCluster._pod, K8sCluster._job, K8sCluster._controller):
        method.cache_clear()
    return api


@pytest.fixture
def connect(monkeypatch, kubernetes_api):
    """Return a function that connects under a cluster's name, and returns the mock client call."""
    world = install_module(monkeypatch, "mpi4py").MPI.COMM_WORLD
    world.Get_rank.return_value, world.Get_size.return_value = 1, 2
    world.bcast.return_value = "rank0:61440"
    monkeypatch.setattr(cloud_tpu_cluster, "get_metadata", lambda key: (TPU_METADATA[key], 200))
    monkeypatch.setattr(cloud_tpu_cluster, "running_in_cloud_tpu_vm", True)
    monkeypatch.setattr(socket, "gethostbyname", lambda name: "127.0.0.1")
    # Sleeping advances a mock clock.
    clock = MagicMock(return_value=0.0)
    monkeypatch.setattr(time, "sleep", lambda s: clock.configure_mock(return_value=clock() + s))
    monkeypatch.setattr(cluster, "time", SimpleNamespace(monotonic=clock, sleep=time.sleep))
    runtime = MagicMock()
    monkeypatch.setattr(distributed, "_jax", runtime)
    monkeypatch.setattr(distributed, "global_state", distributed.State())
    monkeypatch.setattr(xla_bridge, "backends_are_initialized", lambda: False)
    monkeypatch.setattr(jax.config, "update", lambda name, value: None)

    def connect_as(name, environment=None):
        environment = CLUSTERS[name][0] if environment is None else environment
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", environment | {"HLGEN_CLUSTER": name})
            cluster.connect_to_coordinator(cluster.read_cluster_arguments())
        return runtime.get_distributed_runtime_client.call_args

    return connect_as


@pytest.mark.parametrize("name", cluster._REQUIRED_VARIABLES)
def test_jax_detects_every_accepted_cluster_and_waits_an_hour(connect, name):
    call = connect(name)
    address, process_id = call.args
    assert (address.partition(":")[0], process_id) == (CLUSTERS[name][1], 1)
    assert distributed.global_state.num_processes == 2
    assert call.kwargs["init_timeout"] == 3600


@pytest.mark.parametrize("name", ["slurm", "ompi", "k8s", "gketpu"])
def test_a_process_outside_its_scheduler_is_rejected(connect, name):
    with pytest.raises(UserError, match=f"HLGEN_CLUSTER={name} needs [A-Z]+_"):
        connect(name, {})


@pytest.mark.parametrize(
    ("name", "environment", "package"),
    [("k8s", None, "kubernetes"), ("mpi4py", None, "mpi4py"), ("ompi", OMPI_RANKS, "mpi4py")],
)
def test_a_missing_package_is_named(connect, monkeypatch, name, environment, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UserError, match=f"(needs|requires) {package}"):
        connect(name, environment)


def test_missing_kubernetes_permissions_are_named(connect, kubernetes_api):
    kubernetes_api.list_namespaced_pod.side_effect = ApiException(403)
    with pytest.raises(UserError, match="list pods and services, and get jobs"):
        connect("k8s")


def test_an_unavailable_kubernetes_api_is_retried(connect, kubernetes_api):
    job = kubernetes_api.read_namespaced_job.return_value
    kubernetes_api.read_namespaced_job.side_effect = [ApiException(503), ApiException(429), job]
    assert connect("k8s").args[1] == 1


@pytest.fixture
def coordinator_pod_starts_after_20_minutes(connect, monkeypatch):
    def resolve_host(name):
        if name != "pod" and cluster.time.monotonic() < 1200:
            raise socket.gaierror("Name or service not known")
        return "127.0.0.1"

    monkeypatch.setattr(socket, "gethostbyname", resolve_host)


@pytest.mark.usefixtures("coordinator_pod_starts_after_20_minutes")
def test_kubernetes_waits_for_a_late_coordinator_until_the_timeout(connect):
    with pytest.raises(ConnectionError, match="HLGEN_JOIN_TIMEOUT=600 s: Name or service"):
        connect("k8s", CLUSTERS["k8s"][0] | {"HLGEN_JOIN_TIMEOUT": "600"})
    assert connect("k8s").args[0].startswith("hlgen-workers-0-0.hlgen:")


@pytest.mark.parametrize("value", ["0", "-1", "10m", "3601"])
def test_an_invalid_join_timeout_is_rejected(connect, value):
    with pytest.raises(UserError, match="HLGEN_JOIN_TIMEOUT must be"):
        connect("mpi4py", {"HLGEN_JOIN_TIMEOUT": value})
