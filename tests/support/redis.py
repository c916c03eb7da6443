"""A throwaway Redis or Valkey server."""

import socket

from tests.support.daemon import Daemon
from tests.support.programs import require


class Redis(Daemon):
    """Keyword arguments are server settings. By default nothing is saved, so a restart empties it."""

    PROGRAMS = ("redis-server", "valkey-server")
    HOW_TO_GET = "apt-get install redis-server, or brew install redis"

    def __init__(self, **settings: str) -> None:
        self._program = require(self.PROGRAMS, self.HOW_TO_GET)
        super().__init__()
        self.password = settings.get("requirepass")
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._settings = {"bind": "127.0.0.1", "port": str(self.port), "save": "", **settings}

    def send(self, command: str, timeout_s: float = 5) -> str:
        """Send an inline command and return the first line of the reply, such as `+OK` or `:1`."""
        with socket.create_connection(("127.0.0.1", self.port), timeout_s) as connection:
            login = f"AUTH {self.password}\r\n" if self.password else ""
            connection.sendall(f"{login}{command}\r\n".encode())
            with connection.makefile() as reply:
                if login:
                    reply.readline()
                return reply.readline().strip()

    def flush(self) -> None:
        assert self.send("FLUSHALL") == "+OK"

    def command(self) -> list[str]:
        flags = [part for name, value in self._settings.items() for part in (f"--{name}", value)]
        return [self._program, *flags]

    def is_ready(self) -> bool:
        try:
            return self.send("PING") == "+PONG"
        except OSError:
            return False
