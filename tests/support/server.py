"""The real `fairdraw` program, as a command and as a server."""

import os
import ssl
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import httpx

from tests.support import warm
from tests.support.daemon import WAIT_S_MAX, Daemon

FAIRDRAW = (sys.executable, "-m", "fairdraw")
# Servers speak plain HTTP, and a default client spends 25 ms on loading certificates.
_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def environment(database_url: str, extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's environment, with no fairdraw settings but those given."""
    ambient = {name: value for name, value in os.environ.items() if not name.startswith("FAIRDRAW_")}
    return {**ambient, "FAIRDRAW_DATABASE_URL": database_url, **(extra or {})}


def run_cli(
    database_url: str,
    folder: Path,
    *args: object,
    check: bool = True,
    env: Mapping[str, str] | None = None,
    input: str | None = None,
) -> subprocess.CompletedProcess[str]:
    words = [str(arg) for arg in args]
    result = subprocess.run(
        [*FAIRDRAW, *words],
        cwd=folder,
        env=environment(database_url, env),
        input=input or "",
        capture_output=True,
        text=True,
        timeout=2 * WAIT_S_MAX,
    )
    if check and result.returncode != 0:
        raise RuntimeError(
            f"fairdraw {' '.join(words)} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
        )
    return result


class Server(Daemon):
    """`fairdraw serve`. A `prefix` is a command to run it under, such as strace."""

    may_fork = False  # the tests allow it; benchmarks measure a real start

    def __init__(
        self,
        database_url: str,
        *flags: object,
        env: Mapping[str, str] | None = None,
        prefix: Sequence[object] = (),
    ) -> None:
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [str(word) for word in (*prefix, *FAIRDRAW, "serve", "--port", self.port, *flags)]
        self._environment = environment(database_url, env)
        self._clients: list[httpx.Client] = []
        self._probe = self.client()

    def client(self, key: str | None = None) -> httpx.Client:
        """A client for this server, closed along with it."""
        client = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=30,
            trust_env=False,
            verify=_NO_AUTHORITIES,
        )
        self._clients.append(client)
        return client

    def kill(self) -> None:
        """SIGKILL to the whole process group."""
        self.crash()

    def terminate(self) -> int:
        """SIGTERM to the main process alone. Returns the exit code."""
        return self.stop()

    def command(self) -> list[str]:
        return self._command

    def process_options(self) -> dict[str, Any]:
        return {"env": self._environment}

    def launch(self, log: Path) -> subprocess.Popen[bytes] | warm.Fork:
        command, variables = self.command(), self.process_options()["env"]
        program, words = command[: len(FAIRDRAW)], command[len(FAIRDRAW) :]
        if self.may_fork and program == list(FAIRDRAW) and words[0] == "serve" and warm.suits(variables):
            return warm.Fork(words, variables, self.folder, log)
        return super().launch(log)

    def is_ready(self) -> bool:
        try:
            return self._probe.get("/readyz", headers={"Connection": "close"}).status_code == 200
        except httpx.TransportError:
            return False

    def main_pid(self) -> int:
        # Under a prefix, the first process may be the wrapper.
        pythons = (process.pid for process in self.processes() if process.command.startswith(sys.executable))
        return next(pythons, super().main_pid())

    def shut_down(self) -> None:
        for client in self._clients:
            client.close()
        self.crash()
