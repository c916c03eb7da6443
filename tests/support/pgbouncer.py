"""A throwaway PgBouncer in transaction mode."""

from typing import Any
from urllib.parse import urlsplit

import psycopg

from tests.support.daemon import Daemon
from tests.support.postgres import Postgres, without_root
from tests.support.programs import require


class PgBouncer(Daemon):
    """Pools every database of `server`. Keyword arguments are its settings."""

    def __init__(self, server: Postgres, **settings: str) -> None:
        self._program = require("pgbouncer", "apt-get install pgbouncer, or brew install pgbouncer")
        super().__init__()
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": str(self.port),
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            "server_login_retry": "1",
            **settings,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={server.port} user=postgres", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")

    def url_of(self, url: str) -> str:
        """The pooled way to a database of the server."""
        return f"postgresql://postgres@127.0.0.1:{self.port}{urlsplit(url).path}"

    def command(self) -> list[str]:
        return [self._program, "pgbouncer.ini"]

    def process_options(self) -> dict[str, Any]:
        return without_root(self.folder)

    def is_ready(self) -> bool:
        try:
            psycopg.connect(self.url_of("/postgres"), connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True

    def shut_down(self) -> None:
        self.crash()  # since 1.23, SIGTERM waits for every client to leave
