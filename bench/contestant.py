"""A running server under measurement, and how to start fairdraw as one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.wrk import Load
from tests.support.daemon import Daemon
from tests.support.server import Server, run_cli

CAMPAIGN = Path(__file__).with_name("campaign.toml")


@dataclass
class Contestant:
    name: str
    server: Daemon
    key: str = ""
    warm_up_s: int = 3
    warm_up: Load | None = None
    rounds: list[Load] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server.port}"

    @property
    def successes(self) -> int:
        """Every 200 that it has answered, with those of the warm-up."""
        return sum(load.successes for load in (self.warm_up, *self.rounds) if load)

    def peak_memory_mb(self) -> float | None:
        """The peak resident size of its largest process. Only Linux keeps this figure."""
        peaks_kib: list[int] = []
        for process in self.server.processes():
            try:
                status = Path(f"/proc/{process.pid}/status").read_text()
            except OSError:
                continue
            peaks_kib.extend(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
        return max(peaks_kib) * 1024 / 1e6 if peaks_kib else None


@contextmanager
def start_fairdraw(
    name: str,
    database_url: str,
    *flags: object,
    role: str = "draw",
    env: Mapping[str, str] | None = None,
) -> Iterator[Contestant]:
    """Serve the standard campaign, with default settings but for `flags` and `env`."""
    run_cli(database_url, CAMPAIGN.parent, "campaign", "apply", CAMPAIGN, env=env)
    key = create_key(database_url, role)
    with Server(database_url, *flags, env=env) as server:
        yield Contestant(name, server, key)


def create_key(database_url: str, role: str) -> str:
    return run_cli(database_url, CAMPAIGN.parent, "keys", "create", "--role", role).stdout.strip()
