"""Runs one worker process for each listening socket, and replaces any that dies or falls silent."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
RESTART_GAP_S = 1
START_WAIT_S = 60  # for the first heartbeat, which comes after the databases are opened
_POLL_S = 0.1

_context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Heartbeat:
    """A count in shared memory, which a worker raises for as long as its event loop turns."""

    def __init__(self) -> None:
        self._count = _context.RawValue("Q", 0)

    def beat(self) -> None:
        self._count.value += 1

    @property
    def count(self) -> int:
        return int(self._count.value)


WorkerMain = Callable[[socket.socket, Heartbeat], None]


class _Child:
    """A worker process, as its supervisor sees it."""

    def __init__(self, work: WorkerMain, sockets: Sequence[socket.socket], own: int) -> None:
        self._heartbeat = Heartbeat()
        self._last_count = 0
        self._silent_s = 0.0
        self.process = _context.Process(target=_run, args=(work, sockets, own, self._heartbeat))
        # A signal that comes before the worker has its own handlers must wait for them.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self.process.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self.started = time.monotonic()

    def kill_if_silent(self, timeout_s: float) -> None:
        """Kill a worker with no heartbeat. Silence counts in polls, so a paused machine is not held against it."""
        count = self._heartbeat.count
        if count != self._last_count:
            self._last_count = count
            self._silent_s = 0.0
            return
        self._silent_s += _POLL_S
        if count == 0:
            timeout_s = max(timeout_s, START_WAIT_S)
        if self._silent_s > timeout_s:
            facts = {"pid": self.process.pid, "seconds": int(self._silent_s)}
            log.error("a worker is silent; killing it", extra=facts)
            self._silent_s = 0.0
            self.process.kill()

    def ask_to_stop(self) -> None:
        if self.process.exitcode is None:
            self.process.terminate()
            os.kill(self.process.pid, signal.SIGCONT)  # a suspended worker still owes its answers


def supervise(
    work: WorkerMain, sockets: Sequence[socket.socket], timeout_s: float, stop_wait_s: float
) -> None:
    """Supervise until SIGTERM or SIGINT. A socket outlives its worker, so that connections wait for the next."""
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _frame: signals.append(received))

    children = [_Child(work, sockets, at) for at in range(len(sockets))]
    while not signals:
        time.sleep(_POLL_S)
        for at, child in enumerate(children):
            process = child.process
            if process.exitcode is None:
                child.kill_if_silent(timeout_s)
            elif not signals and time.monotonic() - child.started > RESTART_GAP_S:
                facts = {"pid": process.pid, "status": process.exitcode}
                log.error("a worker ended; starting another", extra=facts)
                children[at] = _Child(work, sockets, at)

    for bound in sockets:
        bound.close()
    for child in children:
        child.ask_to_stop()
    deadline = time.monotonic() + stop_wait_s
    for child in children:
        child.process.join(max(0, deadline - time.monotonic()))
        child.process.kill()
        child.process.join()


def _run(work: WorkerMain, sockets: Sequence[socket.socket], own: int, heartbeat: Heartbeat) -> None:
    for at, bound in enumerate(sockets):
        if at != own:
            bound.close()
    work(sockets[own], heartbeat)
