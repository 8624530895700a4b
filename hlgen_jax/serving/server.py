"""The server process: binds the port, compiles the model, serves and shuts down."""

import ipaddress
import logging
import os
import signal
import socket
import sys
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice

import uvicorn

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.programs import call_with_compilation
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.workers import count_usable_cores
from hlgen_jax.decoding.generator import HeadlineGenerator, find_run_directory
from hlgen_jax.serving.app import make_app
from hlgen_jax.serving.connections import Connection, reserve_descriptors
from hlgen_jax.serving.jobs import LANE_COUNT

log = logging.getLogger(__name__)

# Connections beyond `max_queue`. Past that, a new one displaces the one that has been idle longest.
_EXTRA_CONNECTIONS = 1024
_SHUTDOWN_TIMEOUT_SECONDS = 60
# A request reacquires the GIL dozens of times, and at the default of 5 ms it would wait that long
# each time for a thread that is tracing a program or reading a long article.
_GIL_SWITCH_INTERVAL_SECONDS = 0.0005
# Each lane runs up to three searches at once, and the first lane needs a thread beyond the others'.
_MIN_XLA_THREADS = 3 * (LANE_COUNT - 1) + 1


def _bind_socket(host: str, port: int) -> socket.socket:
    """Bind a socket without listening, so that a port in use fails before any compilation."""
    try:
        family, socket_type, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        server_socket = socket.socket(family, socket_type, protocol)
        server_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server_socket.bind(address)
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot use {host}:{port} ({error}): change --host or --port.") from None
    return server_socket


def enlarge_xla_thread_pool(model: str) -> None:
    """Give XLA's CPU backend enough threads for every lane. Call it before the backend starts.

    It has one thread for each core, and a search holds one until it ends. On a few cores, two
    searches of long articles would block every other request. A model that `is_matmul_bound`
    has no such searches, and is slower with more threads than cores.
    """
    run_directory = find_run_directory(model)
    if run_directory is None or count_usable_cores() >= _MIN_XLA_THREADS:
        return
    from hlgen_jax.storage.runs import Run

    if not Run.load(run_directory).config.model.is_matmul_bound:
        os.environ.setdefault("PJRT_NPROC", str(_MIN_XLA_THREADS))


def warm_up(generator: HeadlineGenerator) -> None:
    """Compile the search for every article length and batch size, at the default beam size."""
    words = " ".join(article.text for article in sample_articles(40)).split()
    for length, count in generator.backend.list_warm_up_shapes(generator.config.decode):
        text = " ".join(islice(cycle(words), length))
        if count == 1:
            call_with_compilation(partial(generator.explain, text))
        else:
            call_with_compilation(partial(generator.generate, [text] * count))


def run_server(
    model: str, host: str, port: int, max_queue: int, allowed_hosts: Sequence[str]
) -> None:
    """Serve until SIGINT or SIGTERM, then complete the pending requests."""
    with _bind_socket(host, port) as server_socket:
        enlarge_xla_thread_pool(model)
        generator = HeadlineGenerator.load(model)
        # Shapes depend on an article's content, so a request's options cannot predict a cache miss.
        generator.backend.programs.may_compile = False
        log.info("Compiling %s", model)
        warm_up(generator)
        address, port = server_socket.getsockname()[:2]
        url_host = f"[{address}]" if ":" in address else address
        hosts: set[str] = set()
        if ipaddress.ip_address(address).is_loopback:
            hosts = {name.lower() for name in (url_host, host, "localhost", *allowed_hosts)}
        else:
            log.warning(
                "Anyone who can reach %s can use this model: it has no authentication.", url_host
            )
        max_connections = reserve_descriptors(max_queue + _EXTRA_CONNECTIONS)
        if max_connections < max_queue + _EXTRA_CONNECTIONS:
            # Queued requests must leave connections on which to answer the others.
            max_queue = min(max_queue, max_connections // 2)
            log.warning(
                "ulimit -n allows only %d connections and --max-queue %d.",
                max_connections,
                max_queue,
            )
        sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)
        config = uvicorn.Config(
            make_app(generator, max_queue, hosts),
            log_config=None,
            access_log=False,
            http=partial(Connection, max_connections, {}),  # type: ignore[arg-type]
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        server = uvicorn.Server(config)
        # uvicorn re-raises the signal after shutdown, which by default would kill the process.
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, server.handle_exit)
        server_socket.listen(config.backlog)
        log.info("Ready at http://%s:%d/", url_host, port)
        server.run([server_socket])
