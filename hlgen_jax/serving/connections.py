"""Timeouts and a limit for connections. uvicorn has no timeout for a request that is incomplete."""

import asyncio
import resource
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

HEADER_TIMEOUT_SECONDS = 10.0
# The total time allowed to receive a request body, or to send a response.
BODY_TIMEOUT_SECONDS = 30.0
# For the model's files, and for connections that are accepted and not yet counted.
_RESERVED_DESCRIPTORS = 128


def reserve_descriptors(connection_count: int) -> int:
    """Raise the open-file limit for `connection_count` connections, and return how many fit."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    # The event loop accepts a burst of connections before any of them displaces another.
    limit = 4 * connection_count + _RESERVED_DESCRIPTORS
    if hard_limit != resource.RLIM_INFINITY:
        limit = min(limit, hard_limit)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard_limit))
    return min(connection_count, max(limit - _RESERVED_DESCRIPTORS, limit // 2))


class Connection(H11Protocol):
    """An HTTP connection that is aborted if its client is too slow, or to admit a newer one.

    A connection is idle whenever the server is waiting for its client. The application reports
    that through `scope["state"]["connection"]`. `idle_connections` is shared, oldest first.
    """

    def __init__(
        self, max_connections: int, idle_connections: dict["Connection", None], **arguments: Any
    ) -> None:
        super().__init__(**arguments)
        self.app_state = self.app_state | {"connection": self}
        self._max_connections = max_connections
        self._idle_connections = idle_connections
        self._abort_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.mark_idle(HEADER_TIMEOUT_SECONDS)
        if len(self.connections) > self._max_connections:
            next(iter(self._idle_connections)).abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self.mark_busy()
        super().connection_lost(exc)

    def mark_idle(self, timeout: float | None) -> None:
        """Let a new connection displace this one, and abort it after `timeout` seconds, if any."""
        self.mark_busy()
        if self.transport.is_closing():
            return
        self._idle_connections[self] = None
        if timeout is not None:
            self._abort_timer = self.loop.call_later(timeout, self.abort)

    def mark_busy(self) -> None:
        """Keep this connection open while its request is being answered."""
        self._idle_connections.pop(self, None)
        if self._abort_timer:
            self._abort_timer.cancel()

    def abort(self) -> None:
        """Close at once. `transport.close` would wait for the client to read what is buffered."""
        self.mark_busy()
        self.transport.abort()
