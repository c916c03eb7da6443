"""Loopback ports that stay ours while a server is down, so that it can restart on them."""

import random
import socket
from contextlib import ExitStack
from typing import Self

# Below the range from which the kernel numbers outgoing connections.
FIRST_PORT, LAST_PORT = 20_000, 32_000
TRIES_MAX = 200


class Ports:
    """Consecutive free TCP ports, starting at `first`.

    Holding the UDP ports of the same numbers keeps other test processes away, needs no lock
    file, and ends with this process.
    """

    def __init__(self, count: int = 1) -> None:
        for _ in range(TRIES_MAX):
            # Tests seed the global generator, which would send every process to the same port.
            self.first = random.SystemRandom().randrange(FIRST_PORT, LAST_PORT)
            try:
                self._claims = _claim(range(self.first, self.first + count))
            except OSError:
                continue
            return
        raise RuntimeError(f"found no free loopback port from {FIRST_PORT} to {LAST_PORT}")

    def release(self) -> None:
        self._claims.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def _claim(ports: range) -> ExitStack:
    with ExitStack() as claims:
        for port in ports:
            claims.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        return claims.pop_all()
