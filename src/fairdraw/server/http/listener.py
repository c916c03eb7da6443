"""One process's open connections: their number, their clock and their end."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import formatdate

from fairdraw.errors import Busy
from fairdraw.server.http.connection import Connection
from fairdraw.server.http.request import Request
from fairdraw.server.http.send_budget import UNSENT_BYTES_MAX, SendBudget

CONNECTIONS_MAX = 16_000
BACKLOG = 4_096
KERNEL_UNSENT_BYTES = 65_536
_TICK_S = 1
_DRAIN_POLL_S = 0.02


class Listener:
    """A timer for each request would cost as much as parsing it, so one sweep serves them all."""

    def __init__(
        self, serve: Callable[[Request], None], idle_wait_s: float, unsent_bytes_max: int = UNSENT_BYTES_MAX
    ) -> None:
        self.serve = serve
        self.idle_wait_s = idle_wait_s
        self.send_budget = SendBudget(unsent_bytes_max)
        self.connections: set[Connection] = set()
        self.closing = False
        self.now = 0.0
        self.date = b""

    async def open(self, bound: socket.socket) -> None:
        # The kernel would otherwise take megabytes for each client that reads nothing, outside the budget.
        with suppress(OSError):
            bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, KERNEL_UNSENT_BYTES)
        self._tick()
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: Connection(self), sock=bound, backlog=BACKLOG)

    def admit(self, connection: Connection) -> None:
        self.connections.add(connection)
        if len(self.connections) > CONNECTIONS_MAX:
            connection.refuse(
                Busy("this server has too many connections; retry with the same idempotency key")
            )

    async def close(self, wait_s: float) -> None:
        """Take no more, and answer what was accepted."""
        self.closing = True
        self._server.close()
        deadline = time.monotonic() + wait_s
        while self.connections and time.monotonic() < deadline:
            await asyncio.sleep(_DRAIN_POLL_S)
            for connection in list(self.connections):
                connection.close_if_idle()
        for connection in list(self.connections):
            connection.abort()
        self._timer.cancel()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_TICK_S, self._tick)
        self.now = time.monotonic()
        self.date = f"date: {formatdate(usegmt=True)}\r\n".encode()
        for connection in list(self.connections):
            connection.expire(self.now)
