"""The limits that apply to every request before it reaches a route, and the request metrics."""

import asyncio
import json
import time
from collections.abc import Collection
from typing import Any

import prometheus_client as prometheus
from fastapi import Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hlgen_jax.serving.connections import BODY_TIMEOUT_SECONDS, Connection
from hlgen_jax.serving.messages import MAX_BODY_BYTES

_BODY_SIZE_MESSAGE = f"The body is over {MAX_BODY_BYTES // 2**20} MiB: send one article."
_BODY_TIMEOUT_MESSAGE = (
    f"The body did not arrive within {BODY_TIMEOUT_SECONDS:g} seconds: send it again."
)
_CLOSE_HEADER = {"Connection": "close"}
_STATUS_HEADERS = {408: _CLOSE_HEADER, 500: _CLOSE_HEADER, 503: {"Retry-After": "1"}}


def make_json_response(content: dict[str, Any], status: int = 200) -> Response:
    """Encode `content` as ASCII JSON, which can represent a lone surrogate."""
    return Response(json.dumps(content), status, _STATUS_HEADERS.get(status), "application/json")


class LimitMiddleware:
    """Rejects a body that is too large or too slow, and counts the responses.

    If `hosts` is not empty, it also rejects any other Host header, to prevent DNS rebinding.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str], registry: Any) -> None:
        self._app, self._hosts = app, hosts
        self._latency = prometheus.Histogram(
            "hlgen_request_seconds", "Latency of /headlines and /check.", registry=registry
        )
        self._responses = prometheus.Counter(
            "hlgen_requests", "Responses to /headlines and /check.", ["status"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        connection: Connection = scope["state"]["connection"]
        connection.mark_idle(timeout=None)
        body_deadline = asyncio.get_running_loop().time() + BODY_TIMEOUT_SECONDS
        start_time = time.perf_counter()
        byte_count = 0

        async def receive_within_limits() -> Message:
            nonlocal byte_count
            try:
                async with asyncio.timeout_at(body_deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, _BODY_TIMEOUT_MESSAGE) from None
            byte_count += len(message.get("body", b""))
            if byte_count > MAX_BODY_BYTES:
                raise HTTPException(413, _BODY_SIZE_MESSAGE)
            if not message.get("more_body"):
                connection.mark_busy()
            return message

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                # This lasts until the next request's headers are complete.
                connection.mark_idle(BODY_TIMEOUT_SECONDS)
                if scope["path"] in ("/headlines", "/check"):
                    self._responses.labels(message["status"]).inc()
                    self._latency.observe(time.perf_counter() - start_time)
            await send(message)

        app = self._check_headers(Request(scope)) or self._app
        await app(scope, receive_within_limits, send_and_count)

    def _check_headers(self, request: Request) -> Response | None:
        """Return the error response, if the headers are enough to reject `request`."""
        host = request.headers.get("host", "").lower()
        if self._hosts and host not in self._hosts and host.rpartition(":")[0] not in self._hosts:
            error_message = "The Host header is not allowed: start the server with --allow-host."
            return make_json_response({"error": error_message}, 400)
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return make_json_response({"error": _BODY_SIZE_MESSAGE}, 413)
        return None
