"""Idle and slow connections to a server that the test starts on loopback."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import pytest

from tests.serving.server_process import (
    pause_on_call,
    resume_process,
    start_server,
    wait_until_paused,
)

ARTICLE = {"text": "Jorvane voted on Monday to build a new school."}
PARTIAL_HEADERS = b"POST /headlines HTTP/1.1\r\nHost: localhost\r\n"
PARTIAL_BODY = PARTIAL_HEADERS + b"Content-Type: application/json\r\nContent-Length: 999\r\n\r\n{"
PAUSE_ON_MAX_WORDS_7 = "from hlgen_jax.extractive.backend import ExtractiveBackend" + pause_on_call(
    "ExtractiveBackend.generate_candidates", "args[2].max_words == 7"
)


def set_timeouts(seconds):
    return f"""
from hlgen_jax.serving import connections
connections.HEADER_TIMEOUT_SECONDS = connections.BODY_TIMEOUT_SECONDS = {seconds}
"""


def open_connection(client, data):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)
    connection.sendall(data)
    return connection


def wait_until_closed(connection):
    with suppress(ConnectionResetError):
        while connection.recv(65536):
            pass


@pytest.mark.parametrize("descriptor_limit", [None, 256])
def test_idle_and_slow_connections_lock_no_client_out(descriptor_limit):
    before = set_timeouts(600) + PAUSE_ON_MAX_WORDS_7
    if descriptor_limit:
        before += f"import resource as r; r.setrlimit(r.RLIMIT_NOFILE, ({descriptor_limit},) * 2)"
    with (
        start_server("prefix", "--max-queue", 2, before=before) as (client, process),
        ThreadPoolExecutor(1) as pool,
        ExitStack() as stack,
    ):
        in_progress = pool.submit(client.post, "/headlines", json=ARTICLE | {"max_words": 7})
        wait_until_paused(process)
        connections = []
        for _ in range(10):
            for data in (b"", PARTIAL_HEADERS, PARTIAL_BODY) * 20:
                connections.append(stack.enter_context(open_connection(client, data)))
            assert client.get("/health", headers={"Connection": "close"}).status_code == 200
        resume_process(process)
        assert in_progress.result().status_code == 200
        assert client.post("/headlines", json=ARTICLE).status_code == 200
        if descriptor_limit:
            for oldest in connections[:3]:
                wait_until_closed(oldest)


def test_incomplete_requests_time_out_and_a_slow_response_does_not():
    with (
        start_server("prefix", before=set_timeouts(2) + PAUSE_ON_MAX_WORDS_7) as (client, process),
        ThreadPoolExecutor(1) as pool,
        ExitStack() as stack,
    ):
        in_progress = pool.submit(client.post, "/headlines", json=ARTICLE | {"max_words": 7})
        wait_until_paused(process)
        complete_request = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
        slow_body, reused, *_ = connections = [
            stack.enter_context(open_connection(client, data))
            for data in (PARTIAL_BODY, complete_request, b"", PARTIAL_HEADERS)
        ]
        assert reused.recv(12) == b"HTTP/1.1 200"
        reused.sendall(PARTIAL_HEADERS)  # This cancels uvicorn's keep-alive timeout.
        response = HTTPResponse(slow_body)
        response.begin()
        assert response.status == 408 and "2 seconds" in json.load(response)["error"]
        for connection in connections:
            wait_until_closed(connection)
        resume_process(process)
        assert in_progress.result().status_code == 200
