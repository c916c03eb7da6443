"""Runs one worker process for each listening socket, and starts it again if it dies."""

import multiprocessing
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from typing import Any

from fairdraw.logs import get_logger

log = get_logger(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
RESTART_GAP_S = 1
_POLL_S = 0.1

Work = Callable[[socket.socket], None]


def supervise(work: Work, sockets: Sequence[socket.socket], stop_wait_s: float) -> None:
    """Until SIGTERM or SIGINT. A socket outlives its worker, so that connections wait for the next."""
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _frame: signals.append(received))

    def start(at: int) -> Any:
        process = context.Process(target=_run, args=(work, sockets, at))
        # A signal that comes before the worker has its own handlers must wait for them.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        process.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        return process, time.monotonic()

    workers = [start(at) for at in range(len(sockets))]
    while not signals:
        wait([process.sentinel for process, _ in workers if process.exitcode is None], _POLL_S)
        for at, (process, since) in enumerate(workers):
            if process.exitcode is not None and not signals and time.monotonic() - since > RESTART_GAP_S:
                log.error("a worker ended; starting another", pid=process.pid, status=process.exitcode)
                workers[at] = start(at)

    for bound in sockets:
        bound.close()
    for process, _ in workers:
        process.terminate()
    deadline = time.monotonic() + stop_wait_s
    for process, _ in workers:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()


def _run(work: Work, sockets: Sequence[socket.socket], own: int) -> None:
    for at, bound in enumerate(sockets):
        if at != own:
            bound.close()
    work(sockets[own])
