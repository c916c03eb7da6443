"""What all throwaway servers share: a port, a folder, a log, and ways to stop or break them."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from tests.support.ports import Ports
from tests.support.warm import Fork

WAIT_S_MAX = 60


class Process(NamedTuple):
    pid: int
    parent: int
    command: str


def live_processes() -> list[Process]:
    listed = subprocess.check_output(
        ["ps", "-A", "-ww", "-o", "pid=,ppid=,stat=,args="], text=True, errors="replace"
    )
    rows = (line.split(maxsplit=3) for line in listed.splitlines())
    return [Process(int(row[0]), int(row[1]), row[-1]) for row in rows if not row[2].startswith("Z")]


def wait_until(
    condition: Callable[[], object], what: str, timeout_s: float = WAIT_S_MAX, every_s: float = 0.02
) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(every_s)


class Daemon(ABC):
    """A server in a process group of its own. `with` starts it, and afterwards leaves nothing behind."""

    stop_signal = signal.SIGTERM

    def __init__(self, port_count: int = 1) -> None:
        self._ports = Ports(port_count)
        self._process: subprocess.Popen[bytes] | Fork | None = None
        self.port = self._ports.first
        self.folder = Path(tempfile.mkdtemp(prefix="fairdraw-"))

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def is_ready(self) -> bool: ...

    def process_options(self) -> dict[str, Any]:
        """Further arguments for `subprocess.Popen`."""
        return {}

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Start, always on the same port and data, and wait until it answers."""
        if self.running:
            raise RuntimeError(f"{type(self).__name__} is already running")
        self._process = self.launch(self.folder / "log")
        with suppress(TimeoutError):
            wait_until(lambda: not self.running or self.is_ready(), "the start")
            if self.running:
                return
        raise RuntimeError(f"{type(self).__name__} did not start. Its log:\n{self.log()}")

    def launch(self, log: Path) -> subprocess.Popen[bytes] | Fork:
        with log.open("ab") as file:
            return subprocess.Popen(
                self.command(),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
                **self.process_options(),
            )

    def stop(self) -> int:
        """Ask for a clean shutdown and return the exit code."""
        if self._process is None:
            raise RuntimeError(f"{type(self).__name__} was never started")
        if self.running:
            self.thaw()
            _send(self.stop_signal, [self.main_pid()])
        try:
            return self._process.wait(WAIT_S_MAX)
        except subprocess.TimeoutExpired:
            self.crash()
            raise

    def crash(self) -> None:
        """SIGKILL every process, and wait until all are gone."""
        if self._process is None or not self.running:
            return
        # Stopped first, so that none can fork or react to the death of another.
        self._signal_group(signal.SIGSTOP)
        pids = {process.pid for process in self.processes()}
        self._signal_group(signal.SIGKILL)
        _send(signal.SIGKILL, pids)
        self._process.wait(WAIT_S_MAX)
        wait_until(lambda: pids.isdisjoint(p.pid for p in live_processes()), "killed processes to end")

    def restart(self) -> None:
        if self.running:
            self.stop()
        self.start()

    def freeze(self) -> None:
        """Keep connections open but answer nothing, as a hung machine does."""
        self._signal_group(signal.SIGSTOP)
        _send(signal.SIGSTOP, (process.pid for process in self.processes()))

    def thaw(self) -> None:
        _send(signal.SIGCONT, (process.pid for process in self.processes()))

    def close(self) -> None:
        try:
            self.shut_down()
        finally:
            self._ports.release()
            shutil.rmtree(self.folder, ignore_errors=True)

    def shut_down(self) -> None:
        """How `close` ends the server."""
        if self.running:
            self.stop()

    def log(self) -> str:
        """Everything written to stdout and stderr, over all starts."""
        return (self.folder / "log").read_text(errors="replace")

    def main_pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def processes(self) -> list[Process]:
        """The started process and its descendants, parents first. PostgreSQL's leave the group."""
        if self._process is None or not self.running:
            return []
        everyone = live_processes()
        family = [process for process in everyone if process.pid == self._process.pid]
        for member in family:
            family.extend(process for process in everyone if process.parent == member.pid)
        return family

    def _signal_group(self, number: signal.Signals) -> None:
        if self._process is not None and self.running:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)


def _send(number: signal.Signals, pids: Iterable[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
